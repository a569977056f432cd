"""Mycat's route for what it does not parse: DDL, metadata and session commands."""

import re

from shardroute.proxies.mycat.prediction.answers import (
    Answer,
    Cause,
    Reader,
    Settled,
    any_of,
    by_itself,
)
from shardroute.proxies.mycat.prediction.errors import RejectedError, no_node, not_parsed, unchecked
from shardroute.proxies.mycat.prediction.literals import ConstantTest, Literal
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.sql.constants import Fixed
from shardroute.sql.shapes import NAME, unquoted


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(" *" + pattern.replace(" ", " +").replace("~", " *"), re.IGNORECASE)


_TABLE = rf"~(?:(?P<schema>{NAME})\.)?(?P<table>{NAME})"
_SESSION = _words(r"(?:SET|USE|BEGIN|START|COMMIT|ROLLBACK|SAVEPOINT|KILL|UNLOCK|(EXPLAIN))\b")
_OWN_ANSWER = _words(
    r"(?:SHOW (?:DATABASES|SCHEMAS)$|SELECT (?:(?:DATABASE|USER|CURRENT_USER|VERSION)~\(~\)$"
    r"|(?:LAST_INSERT_ID~\(~\)|@@IDENTITY)(?: (?:AS )?\S+)?$|@@VERSION_COMMENT\b"
    r"|@@SESSION\.(?:TX_ISOLATION|TX_READ_ONLY|AUTO_INCREMENT_INCREMENT)$))"
)
_VARIABLES = re.compile(r"\s*SELECT\s* @@", re.IGNORECASE)
_DDL = _words(r"(CREATE|ALTER|DROP|TRUNCATE)\b")
_INDEX = re.compile(r"(?:CREATE (?:UNIQUE )?|DROP )INDEX ")
_METADATA = _words(
    r"(?:DESC\b|DESCRIBE\b|SHOW CREATE TABLE\b"
    rf"|SHOW (?:FULL )?(?:COLUMNS|FIELDS|INDEX|INDEXES|KEYS) (?:FROM|IN)\b)(?!~SELECT\b){_TABLE}"
)
_MAINTENANCE = _words(rf"(?:ANALYZE|OPTIMIZE|CHECK|CHECKSUM) TABLE\b{_TABLE}$")
_LOCK = _words(rf"LOCK TABLES?\b{_TABLE} (?:READ|WRITE)~(?P<more>,|$)")
_ANYWHERE = _words(r"(?:RENAME TABLE|CALL|FLUSH|RELEASE|SHOW(?!.*\b(?:FROM|IN|LIKE|CREATE)\b))\b")
_SHOW_STATE = _words(r"SHOW (?:GLOBAL |SESSION )?(?:VARIABLES|STATUS)\b")
_NOT_PARSED = _words(r"(XA|REPAIR|DO|TABLE|HANDLER)\b")
_NOT_RUN = Cause("it answers by itself, and runs nothing", "read the value with a SELECT")
_AT_RANDOM = Cause(
    "it does not look for tables in this statement",
    "send it to each node in turn, with a dataNode hint",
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
        ConstantTest("same", Literal(0), Fixed(1))
    )
    if is_heartbeat or _OWN_ANSWER.match(text):
        return Settled(by_itself(), _NOT_RUN)
    if _VARIABLES.match(shape):
        cause = "it sends whatever starts with `SELECT @@` to each table's first node"
        return Settled(Answer(view.first_nodes()), Cause(cause, "put another column first"))
    return None


def command_reader(view: SchemaView, shape: str, text: str) -> Reader:
    if _DDL.match(text):
        return _ddl(view, shape, text)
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


def _ddl(view: SchemaView, shape: str, text: str) -> Reader:
    start = len(text) - len(text.lstrip())
    if "#" in shape[:start] and ("\n" in shape[start:] or shape.count("#") + shape.count("/*") > 1):
        raise unchecked("DDL of several lines or comments, after a comment,")
    schema, _, name = _ddl_name(shape[start : len(text)].replace("\r\n", " ")).rpartition(".")
    view = view.switched_to(schema.strip("`"))
    name = name.removeprefix("`").removesuffix("`")
    placed = view.table(name.lower())
    shown = " ".join(name.split())
    fault = Cause(
        f"it takes `{shown}` for the one table's name" if name else "it finds no table's name",
        "name one table, with a plain space on each side; else use a dataNode hint for each node",
    )
    if placed is None and not view.default_node:
        raise RejectedError(f"op table not in schema----{name.upper()}", fault.fix)
    answer = Answer(view.default_node if placed is None else placed.all_nodes)
    answer.unrenamed = name if placed is not None and placed.has_sub_tables else ""
    return Settled(answer, fault)


def _ddl_name(statement: str) -> str:
    """Mycat finds the name between plain spaces."""
    upper = statement.encode("ascii", "replace").decode().upper()  # of the same length
    if _INDEX.match(upper):
        at = upper.find(" ON ")
    elif upper.startswith(("CREATE ", "DROP ")) and " EXISTS " in upper:
        at = upper.find(" EXISTS ")
    else:
        at = upper.find(" TABLE ")
    after = statement[statement.find(" ", at + 1) :]
    return after.partition("(")[0].strip().partition(" ")[0]
