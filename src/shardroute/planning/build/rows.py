"""Find where the rows of an insert have each key."""

from sqlglot import exp

from shardroute.model.layout import Table
from shardroute.planning.catalog import Catalog
from shardroute.planning.run.cells import CellPlanner
from shardroute.planning.run.generated import generated_key
from shardroute.planning.run.key_sources import (
    Assigned,
    Cell,
    Generated,
    KeySource,
    LeftOut,
    Numbered,
)
from shardroute.sql.folding import fold


class RowReader:
    def __init__(
        self,
        catalog: Catalog,
        table: Table,
        columns: list[str],
        assigned: list[exp.Expr] | None,
        plan_cell: CellPlanner,
    ) -> None:
        """`assigned` has the values of INSERT … SET, which has no rows."""
        self._catalog = catalog
        self._table = table
        self._columns = columns
        self._assigned = assigned
        self._plan_cell = plan_cell

    def source_of(self, name: str) -> KeySource:
        if key := generated_key(self._catalog, self._table, name, self._plan_cell):
            return Generated(key, [self.source_of(column) for column in key.columns])
        definition = self._catalog.definition(self._table)
        declared = definition.column(name) if definition else None
        if declared is not None and declared.is_auto_increment:
            return Numbered(self._given(name), True)
        if name == self._table.sequence_column:
            return Numbered(self._given(name), self._catalog.layout.proxy.numbers_null_keys)
        return self._given(name)

    def _given(self, name: str) -> KeySource:
        if name not in self._columns:
            return LeftOut()
        index = self._columns.index(name)
        if self._assigned is None:
            return Cell(index, self._plan_cell, self._catalog.layout.proxy.sequence_words)
        value = self._assigned[index]
        if constant := fold(value):
            return Assigned(constant)
        return LeftOut() if value.name.lower() == "default" else KeySource()
