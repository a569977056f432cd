"""Statements as a program gives them to JDBC, and as the driver sends them on."""

import re

from shardroute.sql.shapes import QUOTED_NAME

STRING = r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+\""""
COMMENT = r"/\*.*?\*/|--\s[^\n]*+"

_MAY_JOIN = re.compile(r"""['"]\s*\?|\?\s*['"]""")
_PIECES = re.compile(
    rf"{QUOTED_NAME}|{COMMENT}|((?:{STRING}|\?)(?:\s*+(?:{STRING}|\?))*+)", re.DOTALL
)
_STRINGS = re.compile(STRING, re.DOTALL)
_CALL = re.compile(r"\s*\{\s*(\?\s*=\s*)?call\b(.*)\}\s*", re.IGNORECASE | re.DOTALL)


def with_joined_parameters(sql: str) -> str:
    """`"%"?"%"` is one value: the driver writes a string for `?`, and MySQL joins the three."""

    def joined(found: re.Match[str]) -> str:
        rest, strings = _STRINGS.subn("", found[1] or "")
        return "?" if strings and "?" in rest else found[0]

    return _PIECES.sub(joined, sql) if _MAY_JOIN.search(sql) else sql


def without_call_escape(sql: str) -> str:
    """`{call p(?)}` is a CALL, and `{? = call f(?)}` a SELECT."""
    call = _CALL.fullmatch(sql)
    return sql if call is None else f"{'SELECT' if call[1] else 'CALL'} {call[2].strip()}"
