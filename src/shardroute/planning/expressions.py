"""The columns that a generated column's expression reads."""

import re

from shardroute.sql.definitions import ColumnDefinition, TableDefinition
from shardroute.sql.scanner import CELL_PREFIX, scan_cell
from shardroute.sql.shapes import NAME, unquoted

_NAME = re.compile(rf"({NAME})(?!\s*\()")


def with_placeholders(
    expression: str, table: TableDefinition
) -> tuple[str, list[ColumnDefinition]]:
    """`DATE(at)` as `DATE(?)`, and the column of each placeholder."""
    scan = scan_cell(expression)
    pieces, read, copied = [], [], len(CELL_PREFIX)
    for found in _NAME.finditer(scan.shape, copied):
        if column := table.column(unquoted(found[1]).lower()):
            start, end = scan.offsets_in_text([*found.span(1)])
            pieces += [scan.text[copied:start], " ? "]
            read.append(column)
            copied = end
    return "".join(pieces) + scan.text[copied:], read


def inputs_of(name: str, table: TableDefinition) -> set[str]:
    """The columns on which a column depends, through any number of generated ones."""
    inputs: set[str] = set()
    pending = [table.column(name)]
    while pending:
        column = pending.pop()
        if column is not None and column.is_generated:
            read = with_placeholders(column.expression, table)[1]
            pending += [each for each in read if each.name not in inputs]
            inputs.update(each.name for each in read)
    return inputs
