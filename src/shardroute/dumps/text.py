"""A dump's statements as *raw* text, which has one character for each byte.

A dump mixes character sets and blobs, so no one decoding suits it. Only keys and names are
decoded, and rows go out as the bytes that came in.
"""

# mypyc: compile

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Final

from shardroute.model import limits
from shardroute.model.errors import InputError
from shardroute.readers.scripts import ScriptReader, Statement
from shardroute.readers.text import read_chunks
from shardroute.sql.lexer import codes_of, statement_start

SANDBOX: Final = r"/*M!999999\- enable the sandbox mode */"
CUT_OFF: Final = "the dump is cut off"

_RAW: Final = "latin-1"
_BOM: Final = "\xef\xbb\xbf"
# Several statements of mysqldump's usual size, since an unfinished one is scanned again.
_BLOCK: Final = 4 * 1024 * 1024
_HEADER: Final = 64 * 1024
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
} | {name: name for name in ("cp1250", "cp1251", "cp1256", "cp1257", "greek", "hebrew", "latin5")}
# The first bytes of the two-byte characters whose second byte can be a backslash.
_LEADS: Final = (
    dict.fromkeys(("gbk", "gb18030"), r"\x81-\xfe")
    | dict.fromkeys(("big5", "cp950"), r"\xa1-\xf9")
    | dict.fromkeys(("shift_jis", "cp932"), r"\x81-\x9f\xe0-\xfc")
)
_MASKED_BACKSLASH: Final = "\u015c"
_MAY_CONTINUE: Final = "".join(map(chr, range(0x40, 0x100)))
_NAMES: Final = re.compile(r"^(?:/\*!\d* *)?SET +NAMES +['\"`]?(\w+)", re.IGNORECASE | re.MULTILINE)
_BANNER: Final = re.compile(r"^-- (?:MySQL|MariaDB) dump ", re.MULTILINE)
_OPENING: Final = re.compile(r"/\*!\d+ SET @OLD_(SQL_MODE|CHARACTER_SET_CLIENT) ?=")
_CLOSING: Final = re.compile(r"/\*!\d+ SET \w+ ?= ?@OLD_(?:SQL_MODE|CHARACTER_SET_CLIENT)\b")


def codec_of(charset: str) -> str:
    """Python's name for a character set of MySQL's."""
    return _CODECS.get(charset.lower(), "utf-8")


def to_bytes(raw: str) -> bytes:
    return raw.replace(_MASKED_BACKSLASH, "\\").encode("latin-1")


def decoded(raw: str, codec: str) -> str:
    return raw if raw.isascii() else to_bytes(raw).decode(codec, "surrogateescape")


def to_raw(text: str, codec: str) -> str:
    return text if text.isascii() else text.encode(codec, "surrogateescape").decode(_RAW)


class DumpText:
    """One file. `encoding` is for a file that does not name its own with SET NAMES."""

    def __init__(self, path: str, name: str, encoding: str) -> None:
        self.name: Final = name
        self._path: Final = path
        self._encoding: Final = encoding
        self._is_wide: Final = encoding.startswith(("utf-16", "utf-32"))
        self.codec = "utf-8" if self._is_wide or encoding == "utf-8-sig" else encoding
        self.is_dump = False  # as against a script
        self.has_sandbox = False
        self.headers = 0  # grows as each dump starts, where several were joined with cat
        self._leads = ""
        self._lacks_footer = False
        self._saved: set[str] = set()

    def can_read(self, codec: str) -> bool:
        """Whether strings in that encoding end where this file's were taken to."""
        return _LEADS.get(codec, "") == self._leads

    def statements(self, on_progress: Callable[[int], None] | None) -> Iterator[Statement]:
        """Raises InputError, at the latest after the last statement if the dump is cut off."""
        reader = ScriptReader(self.name, scans_inserts=True)
        is_empty = True
        for block in self._named_blocks(on_progress):
            for statement in reader.feed(block) if block else reader.finish():
                if statement.sql.startswith(("/*", _BOM)):
                    statement = self._read_marks(statement)
                if not statement.sql:
                    continue
                if self.is_dump and not statement.delimiter:
                    raise InputError(f"{CUT_OFF} in this statement", self.name, statement.line)
                is_empty = False
                yield statement
        if self._lacks_footer and "-- Dump completed" not in reader.rest:
            message = f"{CUT_OFF}: it has a dump's header, but not its last lines"
            raise InputError(message, self.name, reader.line)
        if is_empty:
            raise InputError("there are no statements in it", self.name)

    def _named_blocks(self, on_progress: Callable[[int], None] | None) -> Iterator[str]:
        """A fault is cited under the name that the user gave, even if a copy is being read."""
        try:
            yield from self._blocks(on_progress)
        except InputError as error:
            raise InputError(error.message, self.name) from None

    def _blocks(self, on_progress: Callable[[int], None] | None) -> Iterator[str]:
        """Only the last is empty."""
        encoding = self._encoding if self._is_wide else _RAW
        chunks = read_chunks(self._path, encoding, True, on_progress)
        if self._is_wide:
            chunks = (to_raw(chunk, "utf-8") for chunk in chunks)
        blocks = _gathered(chunks)
        first = next(blocks, "").removeprefix(_BOM)
        self.is_dump = self._lacks_footer = _BANNER.search(first, 0, _HEADER) is not None
        names = _NAMES.search(first, 0, _HEADER)
        self._leads = _LEADS.get(codec_of(names[1]) if names else self.codec, "")
        blocks = chain([first], blocks)
        yield from filter(None, _masked(blocks, self._leads) if self._leads else blocks)
        yield ""

    def _read_marks(self, statement: Statement) -> Statement:
        """Follow headers and footers, and drop what stands before a statement with no semicolon."""
        sql, start = statement.sql, 0
        for mark in (_BOM, SANDBOX):
            if sql.startswith(mark, start):
                start = statement_start(codes_of(sql), start + len(mark))
                if mark == SANDBOX:
                    self.is_dump = self.has_sandbox = True
                    self.headers += 1
        line = statement.line + sql.count("\n", 0, start)
        if opening := _OPENING.match(sql, start):
            if opening[1] in self._saved:
                raise InputError(f"{CUT_OFF}: another starts here", self.name, line)
            self.headers += not self._saved
            self._saved.add(opening[1])
            self.is_dump = self._lacks_footer = True
        elif _CLOSING.match(sql, start):
            self._saved.clear()
            self._lacks_footer = False
        return Statement(sql[start:], line, statement.delimiter)


def _gathered(chunks: Iterable[str]) -> Iterator[str]:
    pieces: list[str] = []
    size = 0
    for chunk in chunks:
        pieces.append(chunk)
        size += len(chunk)
        if size >= _BLOCK:
            block, pieces, size = "".join(pieces), [], 0
            yield block
    yield "".join(pieces)


def _masked(blocks: Iterable[str], leads: str) -> Iterator[str]:
    """Hide each backslash that is half of a character, pairing bytes as the server does.

    A decoder would pair them otherwise in a blob, where a backslash escapes one byte.
    """
    plain = rf"[^\\{leads}]++|\\.?|[{leads}](?!\\)[\x40-\x7e\x80-\xfe]?"
    run = re.compile(rf"((?:{plain})*+)([{leads}]\\)?", re.DOTALL)

    def mask(found: re.Match[str]) -> str:
        return found[1] + found[2][0] + _MASKED_BACKSLASH if found[2] else found[0]

    rest = ""
    for block in blocks:
        text = rest + block
        whole = text if len(rest) > limits.STATEMENT_CHARACTERS else text.rstrip(_MAY_CONTINUE)
        rest = text[len(whole) :]
        yield run.sub(mask, whole)
    yield run.sub(mask, rest)
