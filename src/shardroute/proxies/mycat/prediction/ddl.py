"""Mycat's route for DDL, which it does not parse, and what the nodes then get."""

import re

from shardroute.model.findings import Finding
from shardroute.placement.tables import PlacedTable
from shardroute.proxies.mycat.prediction import history
from shardroute.proxies.mycat.prediction.answers import Answer, Reader, Settled
from shardroute.proxies.mycat.prediction.errors import RejectedError, unchecked
from shardroute.proxies.mycat.prediction.faults import Cause, fails, wrong
from shardroute.proxies.mycat.prediction.literals import HasSmallLetters
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.sql.scanner import COMMENT_MARK, STRING_MARK

_INDEX = re.compile(r"(?:CREATE (?:UNIQUE )?|DROP )INDEX ")
_HINT_FIX = "put a `sql=` hint in front that reaches all of the table's nodes"
_ONE_BY_ONE = "name one table, and send the statement to each of its nodes with a dataNode hint"
_IN_CAPITALS = "it sends DDL to the nodes in capitals"


def ddl_reader(view: SchemaView, premises: Premises, shape: str, text: str) -> Reader:
    start = len(text) - len(text.lstrip())
    comments = shape.count(COMMENT_MARK) + shape.count("/*")
    is_after_comment = COMMENT_MARK in shape[:start]
    if is_after_comment and ("\n" in shape[start:] or comments > 1):
        raise unchecked("DDL of several lines or comments, after a comment,")
    statement = shape[start : len(text)].replace("\r\n", " ")
    upper = statement.encode("ascii", "replace").decode().upper()  # of the same length
    unseen = _unseen_by_release(view, upper, shape[:start] if is_after_comment else "")
    schema, _, name = ("" if unseen else _table_name(statement, upper)).rpartition(".")
    view = view.switched_to(schema.strip("`"))
    name = name.removeprefix("`").removesuffix("`")
    placed = view.table(name.lower())
    shown = " ".join(name.split())
    cause = f"it takes `{shown}` for the one table's name" if name else "it finds no table's name"
    if placed is None and not view.default_node:
        raise RejectedError(f"op table not in schema----{name.upper()}", _ONE_BY_ONE)
    answer = Answer(view.default_node if placed is None else placed.all_nodes)
    answer.unrenamed = name if placed is not None and placed.has_sub_tables else ""
    reader = Settled(answer, Cause(f"{cause} {unseen}".rstrip(), _ONE_BY_ONE))
    if placed is not None and not answer.unrenamed and view.release >= history.DDL_IN_CAPITALS:
        reader.faults += _garbling(placed, premises, name, upper)
    return reader


def _unseen_by_release(view: SchemaView, upper: str, lead: str) -> str:
    if lead and view.release < history.DDL_AFTER_COMMENT:
        return "after a comment"
    if "\n" in lead and view.release < history.NEW_PARSER:
        return "after a comment on a line of its own"
    if upper.startswith("CREATE UNIQUE INDEX ") and view.release < history.UNIQUE_INDEX:
        return "in CREATE UNIQUE INDEX"
    is_guarded = upper.startswith("CREATE ") and " EXISTS " in upper
    return "after IF NOT EXISTS" if is_guarded and view.release < history.IF_NOT_EXISTS else ""


def _table_name(statement: str, upper: str) -> str:
    """Mycat finds the name between plain spaces."""
    if _INDEX.match(upper):
        at = upper.find(" ON ")
    elif upper.startswith(("CREATE ", "DROP ")) and " EXISTS " in upper:
        at = upper.find(" EXISTS ")
    else:
        at = upper.find(" TABLE ")
    after = statement[statement.find(" ", at + 1) :]
    return after.partition("(")[0].strip().partition(" ")[0]


def _garbling(placed: PlacedTable, premises: Premises, name: str, upper: str) -> list[Finding]:
    if upper.startswith("CREATE") and _INDEX.match(upper):
        return [fails(_hinted(placed, "it cuts CREATE INDEX off at the first `ON`"))]
    faults = []
    if name != name.upper():
        cause = _hinted(placed, f"{_IN_CAPITALS}, so they get `{name.upper()}`")
        faults.append(fails(cause, "unless the nodes set lower_case_table_names"))
    if STRING_MARK in upper and premises.decide(HasSmallLetters()):
        cause = _hinted(placed, f"{_IN_CAPITALS}, defaults and comments included")
        faults.append(wrong(cause))
    return faults


def _hinted(placed: PlacedTable, cause: str) -> Cause:
    """A hint's own statement is only routed, and the nodes get the real one unchanged."""
    if placed.table.rule_required:
        return Cause(cause, _ONE_BY_ONE)
    guide = "DELETE" if placed.is_global else "SELECT *"  # a SELECT would go to one copy
    hint = f"/*!mycat:sql={guide} FROM {placed.table.name}*/"
    return Cause(cause, _HINT_FIX, f"put `{hint}` in front, which Mycat only routes by")
