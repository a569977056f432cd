"""Whether a table's columns, as its CREATE TABLE gives them, suit its rule."""

from collections.abc import Callable, Iterator

from shardroute.jobs.diff_keys import position_of
from shardroute.model import wallclock
from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.model.findings import Severity
from shardroute.model.layout import Problem, Rule, Table
from shardroute.placement.abilities import at_time, listed_keys_of
from shardroute.sql.definitions import ColumnDefinition, Holds, TableDefinition

_TIME = wallclock.midnight(2019, 11, 25)
_WORDS = [f"{letter}{word}" for letter in "abcdefgh" for word in ("", "x", "pq", "shardroute")]
_FRACTIONAL = ("float", "double", "real")


def column_problems(
    table: Table, definition_of: Callable[[Table], TableDefinition | None], now: int
) -> Iterator[Problem]:
    if table.parent and table.parent_key:
        yield from _missing(table, table.parent, definition_of(table.parent), table.parent_key)
    definition, name = definition_of(table), table.join_key or table.key
    if definition is None or name is None:
        return
    yield from _missing(table, table, definition, name)
    column = definition.column(name)
    if column and table.rule and table.key:
        algorithm = at_time(table.rule.algorithm, now)
        yield from _type_problems(table, table.rule, column)
        if _ignores_case(column) and _minds_case(algorithm, table.size):
            yield table.problem(
                "key-collation",
                Severity.WARNING,
                f"{table.name}.{name} ignores letter case but {table.rule.class_name} does not, "
                "so keys that MySQL holds equal can be on different nodes",
                "Give the column a _bin collation, or write its keys in one case.",
            )
        yield from _unique_key_problems(table, definition, name)


def _missing(
    table: Table, owner: Table, definition: TableDefinition | None, name: str
) -> Iterator[Problem]:
    if definition and definition.column(name) is None:
        message = f"{owner.name} has no column {name}, by which {table.name} is placed"
        fix = "Add the column, or correct its name in the config."
        yield table.problem("key-column-missing", Severity.ERROR, message, fix)


def _type_problems(table: Table, rule: Rule, column: ColumnDefinition) -> Iterator[Problem]:
    key_format = rule.algorithm.key_format
    severity = None
    if key_format:
        reads = f"dates written as {key_format.pattern}"
        spellings = {Holds.DATE: wallclock.iso_date, Holds.DATETIME: wallclock.iso_datetime}
        if column.holds in spellings:
            if key_format.read(spellings[column.holds](_TIME)) != key_format.truncate(_TIME):
                # The column takes the pattern's spelling too, but hands back another.
                severity = Severity.WARNING
        elif column.holds is Holds.NUMBER and not key_format.write(_TIME).isdigit():
            severity = Severity.ERROR
    else:
        reads = "whole numbers only"
        if rule.algorithm.key_type is KeyType.NUMBER:
            if column.holds in (Holds.DATE, Holds.DATETIME):
                severity = Severity.ERROR
            elif column.holds is Holds.TEXT or column.type in _FRACTIONAL:
                severity = Severity.WARNING
    if severity:
        message = (
            f"{table.name}.{column.name} is {column.type}, but {rule.class_name} reads {reads}"
        )
        yield table.problem("key-type", severity, message, "Change the column's type, or the rule.")


def _ignores_case(column: ColumnDefinition) -> bool:
    is_text = column.type.endswith(("char", "text")) or column.type in ("enum", "set")
    exact = column.charset == "binary" or column.collation.endswith(("_bin", "_cs", "binary"))
    return is_text and not exact


def _minds_case(algorithm: Algorithm, size: int) -> bool:
    return any(
        position_of(algorithm, key, size) != position_of(algorithm, key.swapcase(), size)
        for key in listed_keys_of(algorithm) + _WORDS
    )


def _unique_key_problems(table: Table, definition: TableDefinition, key: str) -> Iterator[Problem]:
    for columns in (definition.primary_key, *definition.unique_keys):
        if columns and key not in columns and table.size > 1:
            yield table.problem(
                "unique-without-key",
                Severity.WARNING,
                f"({', '.join(columns)}) of {table.name} is unique only within each node",
                f"Add {key} to it, or make sure of uniqueness before inserting.",
            )
