"""A shard key that is a generated column, worked out from the columns that it reads."""

# mypyc: compile

from typing import Final

from shardroute.model.errors import RouteError
from shardroute.model.layout import Table
from shardroute.model.wallclock import SECOND, to_datetime
from shardroute.planning.catalog import Catalog
from shardroute.planning.expressions import with_placeholders
from shardroute.planning.run.cells import CellPlanner
from shardroute.sql.bound import BoundStatement
from shardroute.sql.clocks import Clock
from shardroute.sql.dates import read_date
from shardroute.sql.definitions import ColumnDefinition, Holds
from shardroute.sql.scanner import scan_cell
from shardroute.sql.values import UNKNOWN, Unknown

_NO_CLOCK: Final = Clock(None, None)  # a generated column may not read one


class GeneratedKey:
    def __init__(self, template: str, read: list[ColumnDefinition], plan_cell: CellPlanner) -> None:
        self.columns: Final = [column.name for column in read]  # one for each placeholder
        self._read: Final = read
        self._scan: Final = scan_cell(template)
        try:
            self._constant = plan_cell(self._scan).constant
        except RouteError:
            self._constant = None

    def value(self, values: list[object]) -> object:
        """The key's SQL value, given those of `columns`; an Unknown where it is not certain."""
        stored: list[object] = []
        for column, value in zip(self._read, values, strict=True):
            kept = (
                value if value is None or isinstance(value, Unknown) else _as_stored(column, value)
            )
            if isinstance(kept, Unknown):
                return kept
            stored.append(kept)
        if self._constant is None:
            return UNKNOWN
        return self._constant.value(BoundStatement(self._scan, stored, _NO_CLOCK))


def generated_key(
    catalog: Catalog, table: Table, name: str, plan_cell: CellPlanner
) -> GeneratedKey | None:
    """None unless the column is declared as generated."""
    definition = catalog.definition(table)
    column = definition.column(name) if definition else None
    if definition is None or column is None or not column.is_generated:
        return None
    template, read = with_placeholders(column.expression, definition)
    return GeneratedKey(template, read, plan_cell)


def _as_stored(column: ColumnDefinition, value: object) -> object:
    """As a parameter, if the column keeps it just as it is."""
    if column.holds is Holds.NUMBER:
        return (
            value
            if isinstance(value, int) and column.scale == 0 and column.type != "year"
            else UNKNOWN
        )
    if column.holds is Holds.TEXT:
        is_kept = isinstance(value, str) and column.has_charset and not value.endswith(" ")
        return value if is_kept and column.type not in ("enum", "set") else UNKNOWN
    moment = read_date(value)
    if moment is None or moment.time % SECOND or column.scale or column.type == "timestamp":
        return UNKNOWN
    when = to_datetime(moment.time)
    return when.date() if column.holds is Holds.DATE else when
