"""*Raw* text, which has one character for each byte of a dump.

A dump mixes character sets and blobs, so no one decoding suits it. Only keys and names are
decoded, and rows go out as the bytes that came in.
"""

import functools
import re
from typing import Final

_CODECS: Final = {
    "big5": "cp950",
    "cp932": "cp932",
    "euckr": "cp949",
    "gb18030": "gb18030",
    "gb2312": "gb2312",
    "gbk": "gbk",
    "latin1": "cp1252",
    "latin2": "iso8859-2",
    "sjis": "cp932",
    "ujis": "euc_jp",
    "koi8r": "koi8_r",
} | {name: name for name in ("cp1250", "cp1251", "cp1256", "cp1257", "greek", "hebrew", "latin5")}
# The first bytes of the two-byte characters whose second byte can be a backslash.
_LEADS: Final = (
    dict.fromkeys(("gbk", "gb18030"), r"\x81-\xfe")
    | dict.fromkeys(("big5", "cp950"), r"\xa1-\xf9")
    | dict.fromkeys(("shift_jis", "cp932"), r"\x81-\x9f\xe0-\xfc")
)
_MASKED_BACKSLASH: Final = "\u015c"


def codec_of(charset: str) -> str:
    """Python's name for a character set of MySQL's."""
    return _CODECS.get(charset.lower(), "utf-8")


def charset_of(codec: str) -> str:
    """MySQL's name for a codec, as SET NAMES takes it."""
    if codec == "utf-8":
        return "utf8mb4"
    return next((name for name, each in _CODECS.items() if codec in (name, each)), "DEFAULT")


def leads_of(codec: str) -> str:
    """What `raw_text` needs to know of an encoding; "" for most."""
    return _LEADS.get(codec, "")


def raw_text(data: bytes, leads: str) -> str:
    """Each backslash that is half of a character is hidden, by pairing bytes as the server does.

    A decoder would pair them otherwise in a blob, where a backslash escapes one byte.
    """
    text = data.decode("latin-1")
    return _runs(leads).sub(_masked, text) if _may_hide_backslash(data, leads) else text


def raw_codes(data: bytes, leads: str) -> bytes:
    """The same as the lexer reads it."""
    if not _may_hide_backslash(data, leads):
        return data
    return raw_text(data, leads).encode("latin-1", "replace")


def is_masked(raw: str) -> bool:
    return _MASKED_BACKSLASH in raw


def to_bytes(raw: str) -> bytes:
    return raw.replace(_MASKED_BACKSLASH, "\\").encode("latin-1")


def decoded(raw: str, codec: str) -> str:
    return raw if raw.isascii() else to_bytes(raw).decode(codec, "surrogateescape")


def to_raw(text: str, codec: str) -> str:
    return text if text.isascii() else text.encode(codec, "surrogateescape").decode("latin-1")


def _may_hide_backslash(data: bytes, leads: str) -> bool:
    return bool(leads and re.search(rf"\\(?<=[{leads}]\\)".encode(), data))


@functools.cache
def _runs(leads: str) -> re.Pattern[str]:
    plain = rf"[^\\{leads}]++|\\.?|[{leads}](?!\\)[\x40-\x7e\x80-\xfe]?"
    return re.compile(rf"((?:{plain})*+)([{leads}]\\)?", re.DOTALL)


def _masked(run: re.Match[str]) -> str:
    return run[1] + run[2][0] + _MASKED_BACKSLASH if run[2] else run[0]
