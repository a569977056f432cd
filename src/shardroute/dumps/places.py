"""Where each row of a dump belongs. Both `split` and `verify` ask here."""

# mypyc: compile

import sqlite3
from typing import Final

from mypy_extensions import i64

from shardroute.dumps.reading import Dumps, require_columns
from shardroute.dumps.rows import Field, Rows
from shardroute.dumps.store import exact_form, loose_form
from shardroute.model.errors import RouteError
from shardroute.model.layout import Table
from shardroute.placement.abilities import AddsColumn
from shardroute.placement.keys.columns import KeyColumn
from shardroute.sql.values import Unknown

NO_PLACE: Final = -1


class Placement:
    def __init__(self) -> None:
        self.positions: list[int] = []  # one for each row
        self.reasons: Final[dict[int, str]] = {}  # by row, for those with NO_PLACE

    def refuse(self, reason: str) -> None:
        self.reasons[len(self.positions)] = reason
        self.positions.append(NO_PLACE)


class Parents:
    """The positions of one table's rows, on disk, by the column that its children name."""

    def __init__(self, store: sqlite3.Connection, number: int, by_number: bool) -> None:
        self._store: Final = store
        self._name: Final = f"parents_{number}"
        self._find: Final = f"SELECT position, source, exact FROM {self._name} WHERE loose = ?"
        self._by_number = by_number
        self._ignores_case = False
        store.execute(f"CREATE TABLE {self._name} (loose, exact, source, position)")

    def add(self, rows: Rows, field: Field, positions: list[int]) -> None:
        self._by_number = self._by_number or field.is_number
        self._ignores_case = self._ignores_case or field.ignores_case
        records = []
        for row in range(rows.count):
            value = field.value(rows.scan, row)
            if value is not None and not isinstance(value, Unknown):
                loose = loose_form(value, self._by_number, self._ignores_case)
                records.append(
                    (loose, exact_form(value), rows.insert.source.number, positions[row])
                )
        self._store.executemany(f"INSERT INTO {self._name} VALUES (?, ?, ?, ?)", records)

    def close(self) -> None:
        columns = "loose, exact, source, position"
        self._store.execute(f"CREATE INDEX {self._name}_by_key ON {self._name} ({columns})")

    def positions(self, value: object, source: int) -> set[int]:
        """Of rows that equal `value`, those from the same dump, then spelt alike, come first."""
        loose = loose_form(value, self._by_number, self._ignores_case)
        found = self._store.execute(self._find, (loose,)).fetchall()
        if len(found) > 1:
            found = [record for record in found if record[1] == source] or found
            found = [record for record in found if record[2] == exact_form(value)] or found
        return {record[0] for record in found}


class Placer:
    """When a child row needs its parent, the input is read once more for that parent table.

    So children may come first, and every statement keeps its place in the order.
    """

    def __init__(self, dumps: Dumps, store: sqlite3.Connection) -> None:
        self._dumps: Final = dumps
        self._store: Final = store
        self._parents: Final[dict[tuple[Table, str, bool], Parents]] = {}
        self._absent: Final[set[Table]] = set()
        self._time: Final = dumps.session.clock.stopped()  # one for the whole job

    def place(self, rows: Rows, table: Table) -> Placement:
        """For a table whose rows each have one place. Raises InputError."""
        placement = Placement()
        if table.rule is None or (table.parent is not None and table.size == 1):
            placement.positions = [0] * rows.count
            return placement
        require_columns(rows)
        try:
            if table.key is None:
                self._follow_parents(rows, table, placement)
            else:
                self._place_by_key(rows, table, placement)
        except RouteError as error:
            for _ in range(rows.count):
                placement.refuse(error.message)
        return placement

    def extra_value(self, rows: Rows, table: Table, row: int) -> str:
        """What the proxy would store in its own column, for a row that has a place."""
        column = self._column(rows, table)
        key = column.stored(rows.insert.key_field(table).value(rows.scan, row))
        assert isinstance(column.algorithm, AddsColumn)
        return column.algorithm.extra_value(column.spelt(key))

    def lacks_parents(self, table: Table) -> bool:
        """Whether a table that its rows were to be traced through proved not to be in the input."""
        parent = table.parent
        if parent is None or table.key is not None:
            return False
        return parent in self._absent or self.lacks_parents(parent)

    def _parents_of(self, rows: Rows, table: Table) -> Parents:
        """Raises RouteError if the rows lack their join key."""
        assert table.parent is not None
        by_number = rows.insert.field(table.join_key or "").is_number
        link = table.parent, table.parent_key or "", by_number
        if link not in self._parents:
            parents = self._parents[link] = Parents(self._store, len(self._parents), by_number)
            self._gather(parents, link[0], link[1])
        return self._parents[link]

    def _column(self, rows: Rows, table: Table) -> KeyColumn:
        column = rows.insert.catalog.placed(table).column
        assert column is not None
        return column.at(self._time)

    def _place_by_key(self, rows: Rows, table: Table, placement: Placement) -> None:
        field, placed = rows.insert.key_field(table), rows.insert.catalog.placed(table)
        scan, positions = rows.scan, placement.positions
        count: i64 = rows.count
        row: i64 = 0
        while row < count:
            value = field.value(scan, row)
            row += 1
            try:
                positions.append(placed.position_of_row([value], self._time, placed.everywhere))
            except RouteError as error:
                placement.refuse(error.message)

    def _follow_parents(self, rows: Rows, table: Table, placement: Placement) -> None:
        assert table.parent is not None
        parents, field = self._parents_of(rows, table), rows.insert.field(table.join_key or "")
        last: object = None
        found: set[int] = set()
        for row in range(rows.count):
            value = field.value(rows.scan, row)
            if value is None or isinstance(value, Unknown):
                fault = "NULL" if value is None else "not a constant"
                placement.refuse(f"orphan: `{table.name}`.`{field.name}` is {fault}")
                continue
            if value != last:
                last, found = value, parents.positions(value, rows.insert.source.number)
            if len(found) == 1 and NO_PLACE not in found:
                placement.positions.extend(found)
            else:
                parent = f"`{table.parent.name}` row with `{table.parent_key}` = {value}"
                placement.refuse(_why_no_parent(parent, len(found)))

    def _gather(self, parents: Parents, table: Table, column: str) -> None:
        self._absent.add(table)
        for entry in self._dumps.reading().entries():
            if (entry.insert.table if isinstance(entry, Rows) else entry.table) is not table:
                continue
            self._absent.discard(table)
            if isinstance(entry, Rows):
                positions = self.place(entry, table).positions
                if column in entry.insert.columns:
                    parents.add(entry, entry.insert.field(column), positions)
        parents.close()


def _why_no_parent(parent: str, places: int) -> str:
    if places == 0:
        return f"orphan: the input has no {parent}"
    if places == 1:
        return f"its parent, the {parent}, has no node"
    return f"there is a {parent} in {places} places"
