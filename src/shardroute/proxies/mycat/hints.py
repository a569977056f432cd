"""Mycat's hints, which override a statement's own route."""

# mypyc: compile

from typing import Final

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.hints import Hint
from shardroute.sql import lexer
from shardroute.sql.scanner import Scan

DATA_NODE: Final = "datanode"
SQL: Final = "sql"
SCHEMA: Final = "schema"
DB_TYPE: Final = "db_type"


def read_hint(hint: str) -> tuple[str, str]:
    """A hint's type, in lower case, and its value."""
    kind, _, value = hint.partition("=")
    kind, value = kind.strip().lower(), value.strip()
    if len(value) > 1 and value[0] == value[-1] == "'":
        value = value[1:-1]
    if not value:
        raise RouteError(ErrorCode.SYNTAX, "a hint must read /*!mycat:type=value*/", 1, 1)
    if kind not in (DATA_NODE, SQL, SCHEMA, DB_TYPE):
        raise RouteError(ErrorCode.UNSUPPORTED, f"a `{kind}` hint cannot be followed offline")
    return kind, value


def find_hint(scan: Scan) -> Hint | None:
    """Mycat reads one hint, which must be the first comment."""
    start, end = scan.hints[0], scan.hints[1]
    name, _, body = scan.text[start + 3 : end - 2].partition(":")
    if name.strip().lower() != "mycat" or start != lexer.statement_start(scan.codes, 0):
        return None
    hint = Hint(lexer.spaces_end(scan.codes, end))
    kind, value = read_hint(body.strip())
    if kind == DATA_NODE:
        hint.node = value
    elif kind == SQL:
        hint.sql = value
    elif kind == SCHEMA:
        hint.schema = value
    return hint
