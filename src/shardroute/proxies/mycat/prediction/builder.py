"""From a shape to its reader. This is the way into sqlglot, and is imported on first use."""

import re

from sqlglot import exp

from shardroute.model.errors import RouteError
from shardroute.planning.catalog import Catalog
from shardroute.proxies.mycat.prediction.answers import (
    Answer,
    Cause,
    Reader,
    Rejecting,
    Settled,
    Unsure,
)
from shardroute.proxies.mycat.prediction.commands import command_reader, own_answer
from shardroute.proxies.mycat.prediction.errors import (
    RejectedError,
    UnsureError,
    not_parsed,
    unchecked,
)
from shardroute.proxies.mycat.prediction.expressions import parse
from shardroute.proxies.mycat.prediction.inserts import insert_reader
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.queries import QueryBuilder
from shardroute.proxies.mycat.prediction.query_reader import QueryReader
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.sql.bound import BoundStatement
from shardroute.sql.parser import MALFORMED_TREE
from shardroute.sql.shapes import NAME, QUOTED_NAME, ShapeSyntaxError, readings

_FIRST_WORD = re.compile(r"[ (]*(\w*)")
_QUOTED_NAMES = re.compile(QUOTED_NAME)
_NOT_PARSED = re.compile(
    r"\b(?:RETURNING(?= +[\w*`])|FOR +(?:UPDATE|SHARE) +OF\b|MEMBER +OF\b|FETCH +(?:FIRST|NEXT)\b)",
    re.IGNORECASE,
)
_INTO_VARIABLE = re.compile(rf"\bINTO *(@{NAME})", re.IGNORECASE)
_REPLACE = (
    " ReplaceStatement can't be supported,use insert into ...on duplicate key update... instead "
)
_CODE_IGNORED = Cause(
    "it routes without the code in `/*! … */`, which the nodes still run",
    "take the code out of its comment",
)


def build_reader(catalog: Catalog, bound: BoundStatement) -> Reader:
    premises = Premises(bound)
    reader: Reader
    try:
        reader = _read(SchemaView(catalog, catalog.schema_named("")), premises, bound)
    except RejectedError as error:
        reader = Rejecting(error.message, error.fix)
    except UnsureError as error:
        reader = Unsure(error.reason)
    except RouteError as error:
        reader = Unsure(error.message)
    except (ShapeSyntaxError, RecursionError, *MALFORMED_TREE):
        reader = Unsure(unchecked("this syntax").reason)
    reader.premises = premises.made
    return reader


def _read(view: SchemaView, premises: Premises, bound: BoundStatement) -> Reader:
    shape = bound.scan.shape
    text = readings(shape)[-1]  # Mycat does not read the code in comments
    if reader := own_answer(view, premises, shape, text):
        return reader
    if not view.schema.tables:
        return Settled(Answer(view.default_node), Cause("the schema lists no tables"))
    first = _FIRST_WORD.match(text)
    verb = first[1].upper() if first else ""
    if verb == "REPLACE":
        raise RejectedError(_REPLACE, "use INSERT … ON DUPLICATE KEY UPDATE")
    if verb not in ("SELECT", "WITH", "UPDATE", "DELETE", "INSERT"):
        return command_reader(view, shape, text)
    words = _QUOTED_NAMES.sub("``", text)
    if found := _NOT_PARSED.search(words):
        raise not_parsed(" ".join(found[0].upper().split()))
    _check_names_survive(view.stripped, text)
    if verb == "INSERT":
        return insert_reader(view, shape, text)
    if "mycatseq_" in words.lower():
        raise UnsureError("Mycat first fetches the next value of a sequence")
    tree = parse(shape, text)
    if not isinstance(tree, exp.Query) and verb == "WITH":
        raise not_parsed("WITH before a write")
    into = found[1].lower() if (found := _INTO_VARIABLE.search(words)) else ""
    builder = QueryBuilder(view, premises, tree, into)
    if (other := view.switched_to(builder.last_schema)) is not view:
        builder = QueryBuilder(other, premises, tree, into)
    reader = builder.reader(bound)
    if isinstance(reader, QueryReader) and "/*" in shape:
        reader.suspects.likely = reader.suspects.widening = _CODE_IGNORED
    return reader


def _check_names_survive(schema: str, text: str) -> None:
    """Mycat deletes `schema.` as text, even at the end of a longer name."""
    name = re.escape(schema)
    if schema and (found := re.search(rf"\b\w+{name}\.|\b{name}`? +\.", text, re.IGNORECASE)):
        raise UnsureError(f"Mycat deletes `{schema}.` as text, and so misreads `{found[0]}`")
