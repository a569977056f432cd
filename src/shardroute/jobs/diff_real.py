"""Comparing two configs by the user's own keys."""

from collections.abc import Callable

from shardroute.dumps.reading import Dumps, require_columns
from shardroute.dumps.rows import Field, Rows
from shardroute.jobs.diff import Change, Differ, TableDiff
from shardroute.jobs.diff_keys import NO_NODE, KeyCounts, Method
from shardroute.jobs.diff_places import Place
from shardroute.model import wallclock
from shardroute.model.errors import InputError, RouteError, UnreadableKeyError
from shardroute.model.layout import Layout, Table
from shardroute.placement.keys.columns import KeyColumn
from shardroute.planning.catalog import definition_key
from shardroute.readers.text import read_line_batches, source_name
from shardroute.router import Router
from shardroute.sql.clocks import Clock
from shardroute.sql.values import ENCODING_ADVICE, as_text, is_undecoded

MovedKey = tuple[str, Place, Place | None]


class _Side:
    """One table under one config."""

    def __init__(self, table: Table | None, column: KeyColumn | None) -> None:
        self.size = table.size if table else 0
        self.column = column

    def position(self, value: object) -> int:
        """Where an insert would put the row."""
        if self.column is None:
            return 0 if self.size else NO_NODE
        key = self.column.stored(value)
        try:
            if isinstance(key, int):
                position = self.column.token_of_value(key)
            else:
                position = self.column.token_of_text(key) if isinstance(key, str) else NO_NODE
        except UnreadableKeyError:
            return NO_NODE
        return position if 0 <= position < self.size else NO_NODE


class _Counted:
    def __init__(self, old: _Side, new: _Side) -> None:
        self.old, self.new = old, new
        self.tally = KeyCounts(Method.REAL, "")
        self.keys: dict[str, tuple[int, int]] = {}  # those that move, if they are wanted
        self.moves: dict[tuple[int, int], list[tuple[Place, Place | None]]] = {}


class RealKeys:
    """Counts keys for the tables that hold one. Their children follow them."""

    def __init__(
        self, differ: Differ, old: Layout, new: Layout, chosen: list[Change], lists_keys: bool
    ) -> None:
        self._differ = differ
        self._lists_keys = lists_keys
        self._clock = Clock(wallclock.to_datetime(differ.now), None)
        self._old, self._new = (
            Router(layout, next(iter(layout.schemas))).session().catalog for layout in (old, new)
        )
        self._counted = {change: self._sides(change) for change in chosen if _has_keys(change)}

    def _sides(self, change: Change) -> _Counted:
        sides = []
        for table, catalog in ((change.old, self._old), (change.new, self._new)):
            column = catalog.placed(table).column if table else None
            sides.append(_Side(table, column and column.at(self._clock)))
        return _Counted(*sides)

    def read_keys(self, path: str, encoding: str) -> None:
        """Count a file of keys, one a line, for every table. Raises InputError."""
        tables = [change for change in self._counted if not change.key_changes]
        lines_read = keys_read = 0
        for lines in read_line_batches(path, encoding):
            for number, line in enumerate(lines, lines_read + 1):
                if is_undecoded(line):
                    message = f"the key is not valid text: {ENCODING_ADVICE}"
                    raise InputError(message, source_name(path), number)
            keys = [key for line in lines if (key := line.strip(" \t"))]
            lines_read, keys_read = lines_read + len(lines), keys_read + len(keys)
            for change in tables:
                for key in keys:
                    self._add(change, key, key, key)
        if not keys_read:
            raise InputError("it holds no keys", source_name(path))

    def read_dumps(self, dumps: Dumps, on_progress: Callable[[int], None] | None = None) -> None:
        """Count the rows of dumps that were taken under the old config. Raises InputError."""
        by_name = {(each.schema.lower(), each.name.lower()): each for each in self._counted}
        fault = "there are no rows of a sharded table to compare"
        has_rows = False
        for rows in dumps.reading(on_progress).entries():
            if not isinstance(rows, Rows):
                continue
            table = rows.insert.table
            if table is None:
                fault = str(rows.insert.refusal)
            elif change := by_name.get(definition_key(table)):
                self._add_rows(change, rows)
                has_rows = True
        if not has_rows:
            raise InputError(fault, ", ".join(map(source_name, dumps.paths)))

    def _add_rows(self, change: Change, rows: Rows) -> None:
        require_columns(rows)
        fields = [
            _key_field(table, rows) for table in (change.old, change.new) if table and table.rule
        ]
        for row in range(rows.count):
            old = fields[0].value(rows.scan, row)
            if fields[0].name == fields[-1].name:
                self._add(change, old, old, _shown(old, rows))
            else:
                new = fields[-1].value(rows.scan, row)
                self._add(change, old, new, f"{_shown(old, rows)}, {_shown(new, rows)}")

    def _add(self, change: Change, old_value: object, new_value: object, key: str) -> None:
        counted = self._counted[change]
        pair = counted.old.position(old_value), counted.new.position(new_value)
        counted.tally.add_key(*pair, key)
        if self._lists_keys and pair[0] != NO_NODE:
            if pair not in counted.moves:
                old, new = self._differ.places_of(change.old), self._differ.places_of(change.new)
                counted.moves[pair] = old.moves_to(new, *pair)
            if counted.moves[pair]:
                counted.keys[key] = pair

    def compare(self, change: Change) -> TableDiff:
        """By the table's own keys or its root's, or by the functions alone if none were given."""
        owner = change if change in self._counted else self._root_of(change)
        tally = self._counted[owner].tally if owner else None
        if owner is None or tally is None or not tally.pairs:
            result = self._differ.compare(change)
            unplaced = tally and tally.unplaced and not result.note
            return result._replace(note="none of the given keys has a node") if unplaced else result
        whose = "" if owner is change else f", taken from its root {owner.name}"
        tally.basis = f"{tally.pairs.total():,} of your keys"
        left_out = f"{tally.unplaced:,} more had no node to begin with" if tally.unplaced else ""
        return self._differ.measure(change, tally, (left_out + whose).lstrip(", "))

    def moved_keys(self, change: Change) -> list[MovedKey]:
        counted = self._counted.get(change)
        if counted is None:
            return []
        return [(key, *ends) for key, pair in counted.keys.items() for ends in counted.moves[pair]]

    def _root_of(self, change: Change) -> Change | None:
        if change.fault or change.key_changes or not (change.old and change.new):
            return None
        root = Change(change.schema, change.new.root.name, change.old.root, change.new.root)
        return root if root in self._counted else None


def _key_field(table: Table, rows: Rows) -> Field:
    assert table.key is not None
    assert table.rule is not None
    try:
        field = rows.insert.field(table.key)
    except RouteError as error:
        raise InputError(error.message, rows.insert.source.file, rows.line) from None
    field.read_as_key(table.rule.algorithm.key_format is not None)
    return field


def _shown(value: object, rows: Rows) -> str:
    text = as_text(value)
    if text is not None and is_undecoded(text):
        raise InputError(
            f"a key is not valid text: {ENCODING_ADVICE}", rows.insert.source.file, rows.line
        )
    return "NULL" if text is None else text


def _has_keys(change: Change) -> bool:
    ruled = [table for table in (change.old, change.new) if table and table.rule]
    return bool(change.old and ruled and not change.fault and all(table.key for table in ruled))
