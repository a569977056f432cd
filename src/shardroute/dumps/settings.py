"""The session variables that decide how a dump's statements are read."""

import re

from shardroute.dumps.text import codec_of
from shardroute.sql.lexer import UNCLOSED, codes_of, item_end

_FOLLOWED = ("character_set_client", "collation_connection", "sql_mode", "time_zone")
_SET = re.compile(r"\bSET\b", re.IGNORECASE)
_SESSION = r"(?:@@(?:SESSION\.)?|SESSION\s+)?"
_ASSIGNMENT = re.compile(
    rf"\s*(?:NAMES|CHARSET|CHARACTER\s+SET|{_SESSION}(@?\w+)\s*:?=)"
    rf"\s*{_SESSION}('[^']*'|\"[^\"]*\"|@?\w+)",
    re.IGNORECASE,
)


class Settings:
    """Values are SQL literals. A variable that has the server's own value is absent."""

    def __init__(self, codec: str) -> None:
        self._default_codec = codec
        self._values: dict[str, str] = {}

    @property
    def codec(self) -> str:
        charset = self._text("character_set_client")
        return codec_of(charset) if charset else self._default_codec

    @property
    def time_zone(self) -> str:
        """The zone in which TIMESTAMP values are written, or "" for the server's."""
        zone = self._text("time_zone")
        return "" if zone.upper() == "SYSTEM" else zone

    @property
    def has_escapes(self) -> bool:
        return "NO_BACKSLASH_ESCAPES" not in self._text("sql_mode").upper()

    def in_force(self) -> dict[str, str]:
        return {name: self._values[name] for name in _FOLLOWED if name in self._values}

    def follow(self, sql: str) -> None:
        """Take in a SET statement, which may save a variable or restore it."""
        found, codes = _SET.search(sql), codes_of(sql)
        start = found.end() if found else len(sql)
        while assignment := _ASSIGNMENT.match(sql, start):
            name, value = (assignment[1] or "character_set_client").lower(), assignment[2]
            source = value.lower()
            if source.startswith("@") or source in _FOLLOWED or source == "default":
                value = self._values.get(source, "")
            if value:
                self._values[name] = value
            else:
                self._values.pop(name, None)
            end = item_end(codes, assignment.end())
            start = len(sql) if end == UNCLOSED else end + 1

    def _text(self, name: str) -> str:
        return self._values.get(name, "").strip("'\"")
