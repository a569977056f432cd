"""When the plan of a statement with stand-ins for its columns is also the real statement's."""

import re
from functools import cache

from sqlglot import exp
from sqlglot.dialects.mysql import MySQL

from shardroute.model.errors import RouteError
from shardroute.placement.abilities import extra_column_of
from shardroute.planning.catalog import Catalog, ViewDefinition
from shardroute.planning.run.stand_ins import BEFORE_TABLE, KEYWORD, KNOWN_NAME, STAND_IN
from shardroute.sql.parser import parse
from shardroute.sql.shapes import NAME, ShapeSyntaxError, full_reading, unquoted
from shardroute.sql.statements import Verb, classify

_BEFORE_TABLES = ("from", "join", "straight_join", "update", "into", "table", "insert", "replace")
# MySQL gives these a meaning where a column could stand, and sqlglot has no keyword for them.
_OTHER_KEYWORDS = (
    "sql_no_cache sql_cache sql_buffer_result quick sysdate "
    "rownum value unknown _rowid nextval currval"
)
_SHARING = (Verb.QUERY, Verb.INSERT, Verb.UPDATE, Verb.DELETE)


def vocabulary_of(catalog: Catalog) -> dict[str, int]:
    """Every word that is not an ordinary name, in lower case."""
    layout = catalog.layout
    names = {*layout.schemas, *(node.database for node in layout.nodes)}
    for table in layout.tables():
        names.update([table.name, *table.placing_columns, table.parent_key or ""])
        names.update([table.primary_key or "", table.sequence_column or ""])
        names.update(
            column.name for rule in table.rules if (column := extra_column_of(rule.algorithm))
        )
    for (_, name), definition in catalog.definitions.items():
        names.add(name)
        if isinstance(definition, ViewDefinition):
            names.update(map(unquoted, re.findall(NAME, definition.shape)))
        else:
            names.update(column.name for column in definition.columns)
    return dict.fromkeys(map(str.lower, names), KNOWN_NAME) | _keywords()


@cache
def _keywords() -> dict[str, int]:
    phrases = [*MySQL.Tokenizer.KEYWORDS, *MySQL.Generator.RESERVED_KEYWORDS, _OTHER_KEYWORDS]
    phrases += MySQL.Parser.NO_PAREN_FUNCTION_PARSERS
    words = " ".join(phrases).lower().split()
    return dict.fromkeys(words, KEYWORD) | dict.fromkeys(_BEFORE_TABLES, BEFORE_TABLE)


def can_share(shape: str) -> bool:
    """Whether each stand-in in a shape is a column or its alias, and no part of a key's value."""
    try:
        reading = full_reading(shape)
        if "/*" in shape or classify(reading).verb not in _SHARING:
            return False
        tree = parse(shape, reading).tree
    except (ShapeSyntaxError, RouteError, RecursionError):
        return False
    stand_ins = [name for name in tree.find_all(exp.Identifier) if STAND_IN in name.name]
    return len(stand_ins) == shape.count(STAND_IN) and all(map(_is_ordinary, stand_ins))


def _is_ordinary(name: exp.Identifier) -> bool:
    holder = name.parent
    if isinstance(holder, exp.Alias | exp.Schema):
        return name.arg_key in ("alias", "expressions")
    if not isinstance(holder, exp.Column) or name.arg_key != "this":
        return False
    # A proxy may take the very text of an expression for the key that it is compared with.
    test = holder.find_ancestor(exp.Predicate, exp.Values, exp.Select)
    if isinstance(test, exp.Values):
        return False
    if (
        test is None
        or isinstance(test, exp.Select)
        or (holder.parent is test and isinstance(test, exp.EQ))
    ):
        return True
    return all(STAND_IN in column.name for column in test.find_all(exp.Column))
