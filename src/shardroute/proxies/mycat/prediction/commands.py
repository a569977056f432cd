"""Mycat's route for what it does not parse. It tells these by first words of its own choosing."""

import re

from shardroute.proxies.mycat.prediction import history
from shardroute.proxies.mycat.prediction.answers import (
    Answer,
    Reader,
    Settled,
    any_of,
    by_itself,
)
from shardroute.proxies.mycat.prediction.ddl import ddl_reader
from shardroute.proxies.mycat.prediction.errors import RejectedError, no_node, not_parsed, unchecked
from shardroute.proxies.mycat.prediction.faults import Cause
from shardroute.proxies.mycat.prediction.literals import ComparedSlot, ConstantTest
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.sql.constants import Fixed
from shardroute.sql.shapes import NAME, unquoted
from shardroute.sql.statements import words

_TABLE = rf"~(?:(?P<schema>{NAME})\.)?(?P<table>{NAME})"
_SESSION = words(r"(?:SET|USE|BEGIN|START|COMMIT|ROLLBACK|SAVEPOINT|KILL|UNLOCK|(EXPLAIN))\b")
_OWN_ANSWER = words(
    r"(?:SHOW (?:DATABASES|SCHEMAS)$|SELECT (?:(?:DATABASE|USER|CURRENT_USER|VERSION)~\(~\)$"
    r"|(?:LAST_INSERT_ID~\(~\)|@@IDENTITY)(?: (?:AS )?\S+)?$|@@VERSION_COMMENT\b"
    r"|@@SESSION\.(?:TX_ISOLATION|TX_READ_ONLY|AUTO_INCREMENT_INCREMENT)$))"
)
_VARIABLES = re.compile(r"\s*SELECT\s* @@", re.IGNORECASE)
_DDL = words(r"(CREATE|ALTER|DROP|TRUNCATE)\b")
_METADATA = words(
    r"(?:DESC\b|DESCRIBE\b|SHOW CREATE TABLE\b"
    rf"|SHOW (?:FULL )?(?:COLUMNS|FIELDS|INDEX|INDEXES|KEYS) (?:FROM|IN)\b)(?!~SELECT\b){_TABLE}"
)
_MAINTENANCE = words(rf"(?:ANALYZE|OPTIMIZE|CHECK|CHECKSUM) TABLE\b{_TABLE}$")
_LOCK = words(rf"LOCK TABLES?\b{_TABLE} (?:READ|WRITE)~(?P<more>,|$)")
_ANYWHERE = words(
    r"(?:RENAME TABLE|(?:\{~)?CALL|FLUSH|RELEASE|SHOW(?!.*\b(?:FROM|IN|LIKE|CREATE)\b))\b"
)
_SHOW_STATE = words(r"SHOW (?:GLOBAL |SESSION )?(?:VARIABLES|STATUS)\b")
_NOT_PARSED = words(r"(XA|REPAIR|DO|TABLE|HANDLER)\b")
_ONCE_REFUSED = words(r"(RENAME|CHECK)\b")
_NOT_RUN = Cause("it answers by itself, and runs nothing", "read the value with a SELECT")
_AT_RANDOM = Cause(
    "it does not look for tables in this statement",
    "put a hint in front: `sql=SELECT * FROM` the table, or each dataNode in turn",
)
_HEARTBEAT = re.compile(r"SELECT \?(?: FROM DUAL)?;?", re.IGNORECASE)


def own_answer(view: SchemaView, premises: Premises, shape: str, text: str) -> Reader | None:
    """The reader of a statement that Mycat tells by its first words, before any routing."""
    if found := _SESSION.match(text):
        answer = by_itself()
        answer.is_comparable = not found[1]
        reader = Settled(answer, _NOT_RUN)
        reader.is_session_command = True
        return reader
    is_heartbeat = _HEARTBEAT.fullmatch(shape) and premises.decide(
        ConstantTest("same", ComparedSlot(0), Fixed(1))
    )
    if is_heartbeat or _OWN_ANSWER.match(text):
        return Settled(by_itself(), _NOT_RUN)
    if _VARIABLES.match(shape):
        cause = "it sends whatever starts with `SELECT @@` to each table's first node"
        return Settled(Answer(view.first_nodes()), Cause(cause, "put another column first"))
    return None


def command_reader(view: SchemaView, premises: Premises, shape: str, text: str) -> Reader:
    if _DDL.match(text):
        return ddl_reader(view, premises, shape, text)
    if view.release < history.NEW_PARSER and (found := _ONCE_REFUSED.match(text)):
        raise view.unchecked(found[1].upper())
    if found := _METADATA.match(text):
        nodes = _nodes(view, found)
        return Settled(any_of(nodes), Cause("it looks the table up in the current schema"))
    if found := _LOCK.match(text) or _MAINTENANCE.match(text):
        if found.groupdict().get("more"):
            raise RejectedError("can't lock multi-table", "lock one table at a time")
        if found["schema"] and unquoted(found["schema"]).lower() != view.stripped:
            raise unchecked("this statement on another schema's table")
        return Settled(Answer(_nodes(view, found)), _AT_RANDOM)
    if _ANYWHERE.match(text) or _SHOW_STATE.match(text):
        return Settled(any_of(view.all_nodes()), _AT_RANDOM)
    if found := _NOT_PARSED.match(text):
        raise not_parsed(found[1].upper())
    raise unchecked(f"this form of {text.split()[0].upper()}" if text.strip() else "a comment")


def _nodes(view: SchemaView, found: re.Match[str]) -> int:
    placed = view.table(unquoted(found["table"]).lower())
    if placed is None and not view.default_node:
        raise RejectedError(no_node(view.name))
    return view.default_node if placed is None else placed.all_nodes
