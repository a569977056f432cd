"""Refuse the rows that a node would not store as one database does."""

# mypyc: compile

from typing import Final

from mypy_extensions import i64

from shardroute.dumps.fields import Field
from shardroute.dumps.places import NO_PLACE, Placement
from shardroute.dumps.rows import Rows
from shardroute.dumps.steadiness import unsteadiness
from shardroute.model.errors import RouteError
from shardroute.model.layout import Table
from shardroute.sql import lexer
from shardroute.sql.definitions import ColumnDefinition
from shardroute.sql.scanner import CELL_PREFIX, cell_start, scan_cell
from shardroute.sql.shapes import ShapeSyntaxError, full_reading

_ONE: Final = 49


def numbering_fault(table: Table, column: str) -> str:
    return f"each node would number `{table.name}`.`{column}` by itself: give its value"


def default_fault(table: Table, column: ColumnDefinition) -> str:
    return f"each copy of `{table.name}` would get its own value for `{column.name}`: give one"


def refuse_unsteady_rows(rows: Rows, table: Table, placement: Placement) -> None:
    if rows.scan.computed_cells:
        _check_computed_cells(rows, table, placement)
    definition = rows.heading.definition
    numbered = definition.auto_increment_column if definition else None
    if numbered is not None and table.size > 1 and rows.insert.has(numbered.name):
        _check_numbers(rows, table, rows.insert.field(numbered.name), placement)


def _check_numbers(rows: Rows, table: Table, field: Field, placement: Placement) -> None:
    codes, spans = rows.scan.codes, rows.scan.rows
    count: i64 = rows.count
    row: i64 = 0
    while row < count:
        start = cell_start(codes, spans[2 * row], field.index)
        first = lexer.code_at(codes, start)
        if rows.scan.computed_cells or first < _ONE or not lexer.is_digit(first):
            value = field.value_at(rows, start)
            is_given = isinstance(value, int) and (value != 0 or rows.heading.settings.keeps_zero)
            if not is_given and placement.positions[row] != NO_PLACE:
                placement.refuse(row, numbering_fault(table, field.name))
        row += 1


def _check_computed_cells(rows: Rows, table: Table, placement: Placement) -> None:
    scan, cells = rows.scan, rows.scan.computed_cells
    faults: dict[str, str] = {}  # by shape
    row = 0
    for at in range(0, len(cells), 2):
        while scan.rows[2 * row + 1] < cells[at]:
            row += 1
        try:
            shape = scan_cell(scan.text[cells[at] : cells[at + 1]]).shape
            if shape not in faults:
                faults[shape] = _cell_fault(rows, table, full_reading(shape)[len(CELL_PREFIX) :])
            fault = faults[shape]
        except (RouteError, ShapeSyntaxError):
            fault = "one of its values is not valid MySQL"
        if fault and placement.positions[row] != NO_PLACE:
            placement.refuse(row, fault)


def _cell_fault(rows: Rows, table: Table, words: str) -> str:
    is_stored_once = not table.is_copied or table.size == 1
    definition = rows.heading.definition
    if words.strip().upper() == "DEFAULT" and definition and not is_stored_once:
        for column in definition.columns:
            if column.has_volatile_default:
                return default_fault(table, column)
    return unsteadiness(words, rows.heading.settings.variables, is_stored_once)
