"""What a change of config moves: for each table, from which physical place to which."""

from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from shardroute.jobs.diff_keys import (
    NO_NODE,
    PROBE_SIZE,
    SAMPLE_SIZE,
    Comparison,
    KeyCounts,
    Method,
)
from shardroute.jobs.diff_places import Flow, Places
from shardroute.model.algorithm import Algorithm
from shardroute.model.layout import Layout, Schema, Shard, Table, TableKind

UNLISTED = "*"  # stands for all the tables that a schema leaves to its default node


class Status(StrEnum):
    SAME = "same"
    MOVES = "moves"
    ADDED = "added"
    REMOVED = "removed"
    UNKNOWN = "unknown"  # one of the two configs cannot route the table


class Change(NamedTuple):
    """One table under both configs. An unlisted table stands on its schema's default node."""

    schema: str
    name: str
    old: Table | None
    new: Table | None

    @property
    def fault(self) -> str | None:
        return next((each.fault for each in (self.old, self.new) if each and each.fault), None)

    @property
    def key_changes(self) -> bool:
        old, new = self.old, self.new
        return bool(old and new and old.rule and new.rule and _lineage(old) != _lineage(new))


class TableDiff(NamedTuple):
    change: Change
    status: Status
    flow: Flow | None = None
    note: str = ""

    @property
    def moved_share(self) -> float | None:
        if self.flow:
            return self.flow.moved_share
        return None if self.status is Status.UNKNOWN else 0.0

    @property
    def may_move(self) -> bool:
        return self.moved_share != 0


def changes(old: Layout, new: Layout) -> Iterator[Change]:
    for key in {**old.schemas, **new.schemas}:
        schemas = [old.schemas.get(key), new.schemas.get(key)]
        tables = {name: table for each in schemas if each for name, table in each.tables.items()}
        for table in tables.values():
            before, after = (_table(schema, table.name) for schema in schemas)
            yield Change(table.schema, table.name, before, after)
        before, after = (_table(schema, UNLISTED) for schema in schemas)
        if before:
            yield Change(before.schema, UNLISTED, before, after)


class Differ:
    """Compares tables at the wall-clock time `now`. Tables that are alike share the work."""

    def __init__(self, now: int) -> None:
        self.now = now
        self._comparison = cache(Comparison)
        self._flow = cache(Flow)
        # Each entry keeps its table alive, since a signature can hold an object's id.
        self._places: dict[object, tuple[Places, Table | None]] = {}

    def compare(self, change: Change) -> TableDiff:
        """Compare by the functions alone."""
        if change.fault:
            return TableDiff(change, Status.UNKNOWN, note=change.fault)
        if change.old is None:
            return TableDiff(change, Status.ADDED)
        if change.old.source is None and change.name != UNLISTED:
            return self._newly_listed(change, change.old)
        old, new = _function(change.old), _function(change.new)
        if change.key_changes:
            before = self._comparison(*old, None, 1, self.now).tally
            after = self._comparison(None, 1, *new, self.now).tally
            note = "its key changes, and the two keys are taken to be unrelated"
            return self.measure(change, _unrelated(before, after), note)
        return self._first_that_moves(change, self._comparison(*old, *new, self.now))

    def measure(self, change: Change, tally: KeyCounts, note: str = "") -> TableDiff:
        flow = self._flow(tally, self.places_of(change.old), self.places_of(change.new))
        status = Status.MOVES if flow.moved_share else Status.SAME
        return TableDiff(change, status if change.new else Status.REMOVED, flow, note)

    def places_of(self, table: Table | None) -> Places:
        signature = Places.signature(table)
        if signature not in self._places:
            self._places[signature] = (Places(table), table)
        return self._places[signature][0]

    def _newly_listed(self, change: Change, unlisted: Table) -> TableDiff:
        note = ""
        if self.places_of(unlisted).identities != self.places_of(change.new).identities:
            note = f"any rows it already has on the default node {unlisted.nodes[0].name} must move"
        return TableDiff(change, Status.ADDED, note=note)

    def _first_that_moves(self, change: Change, comparison: Comparison) -> TableDiff:
        """Before saying that nothing moves, try the kinds of key that the comparison left out."""
        result = self.measure(change, comparison.tally)
        for keys in [] if result.may_move else comparison.other_keys:
            probe = self.measure(change, comparison.sample(keys, PROBE_SIZE))
            if probe.may_move and keys.is_rare and not comparison.sample(keys, PROBE_SIZE).lost:
                return result._replace(note=f"any rows with {keys.description} can move")
            if probe.may_move:
                note = f"nothing moves among {comparison.tally.basis}"
                return self.measure(change, comparison.sample(keys, SAMPLE_SIZE), note)
        return result


def _table(schema: Schema | None, name: str) -> Table | None:
    if schema is None:
        return None
    if name.lower() in schema.tables or schema.default_node is None:
        return schema.tables.get(name.lower())
    return Table(name, schema.name, TableKind.SINGLE, (Shard(schema.default_node),))


def _function(table: Table | None) -> tuple[Algorithm | None, int]:
    return (table.rule.algorithm if table and table.rule else None), (table.size if table else 0)


def _lineage(table: Table) -> tuple[str | None, ...]:
    """The columns and parents through which a row comes by its place."""
    if table.key or table.parent is None:
        return (table.key,)
    return (table.join_key, table.parent_key, table.parent.name.lower(), *_lineage(table.parent))


def _unrelated(before: KeyCounts, after: KeyCounts) -> KeyCounts:
    tally = KeyCounts(Method.SAMPLE, f"{before.basis}, against {after.basis}")
    for (old, _), old_count in before.pairs.items():
        for (_, new), new_count in after.pairs.items():
            if new != NO_NODE:
                tally.add(old, new, old_count * new_count)
    return tally
