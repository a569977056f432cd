"""What a change of config moves: for each table, from which physical place to which."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from shardroute.jobs.diff_keys import NO_NODE, PROBE_SIZE, SAMPLE_SIZE, Comparison, Method, Tally
from shardroute.model.algorithm import Algorithm
from shardroute.model.layout import DataNode, Layout, Schema, Table, TableKind

_COPIED = (TableKind.GLOBAL, TableKind.UNRULED)


class Status(StrEnum):
    SAME = "same"
    MOVES = "moves"
    ADDED = "added"
    REMOVED = "removed"
    UNKNOWN = "unknown"  # one of the two configs cannot route the table


class Place(NamedTuple):
    node: DataNode
    table: str

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.node.address or self.node.host, self.node.database, self.table.lower()


class Move(NamedTuple):
    source: Place
    target: Place | None  # None for rows that lose their node
    share: float
    rows: int | None  # known only from real keys


class Balance(NamedTuple):
    place: Place
    before: float
    after: float


class Change(NamedTuple):
    """One table under both configs. An unlisted table stands on its schema's default node."""

    schema: str
    name: str
    old: Table | None
    new: Table | None

    @property
    def fault(self) -> str | None:
        return (self.old and self.old.fault) or (self.new and self.new.fault) or None

    def moves_of(self, old: int, new: int) -> list[tuple[Place, Place | None]]:
        """What must be copied for a row with these two positions."""
        sources, targets = _places(self.old, old), _places(self.new, new)
        held = {place.identity for place in sources}
        if not targets:
            return [(sources[0], None)]
        return [(sources[0], place) for place in targets if place.identity not in held]


@dataclass(frozen=True)
class TableDiff:
    change: Change
    status: Status
    moved_share: float | None = 0.0  # rows that lose their node included; None if unknown
    lost_share: float = 0.0
    tally: Tally | None = None
    moves: list[Move] = field(default_factory=list)
    note: str = ""

    @property
    def may_move(self) -> bool:
        return self.moved_share != 0

    def balance(self) -> list[Balance]:
        """Each place's share of the rows, before and after."""
        if self.tally is None or not self.tally.pairs:
            return []
        places: dict[tuple[str, str, str], Place] = {}
        counts: list[Counter[tuple[str, str, str]]] = [Counter(), Counter()]
        for side, table in enumerate((self.change.old, self.change.new)):
            for position in range(table.size if table else 0):
                place = _place(table, position)
                places.setdefault(place.identity, place)
            for positions, count in self.tally.pairs.items():
                for place in _places(table, positions[side]):
                    counts[side][place.identity] += count
        total = self.tally.pairs.total()
        return [
            Balance(place, counts[0][identity] / total, counts[1][identity] / total)
            for identity, place in places.items()
        ]


def changes(old: Layout, new: Layout) -> Iterator[Change]:
    for key in {**old.schemas, **new.schemas}:
        schemas = [old.schemas.get(key), new.schemas.get(key)]
        tables = {name: table for each in schemas if each for name, table in each.tables.items()}
        for table in tables.values():
            before, after = (_table(schema, table.name) for schema in schemas)
            yield Change(table.schema, table.name, before, after)
        before, after = (_table(schema, "*") for schema in schemas)
        if before:
            yield Change(before.schema, "*", before, after)


def diff(
    chosen: list[Change], now: int, real: Mapping[Change, Tally] | None = None
) -> list[TableDiff]:
    """Compare tables at the wall-clock time `now`, by the `real` keys of those that have any."""

    @cache
    def comparison(
        old: Algorithm | None, size: int, new: Algorithm | None, new_size: int
    ) -> Comparison:
        return Comparison(old, size, new, new_size, now)

    def compare(change: Change) -> TableDiff:
        if change.fault:
            return TableDiff(change, Status.UNKNOWN, None, note=change.fault)
        if real and change in real:
            return _measured(change, real[change])
        if change.old is None or (change.old.source is None and change.name != "*"):
            return _added(change)
        if _key_changes(change):
            before = comparison(*_function(change.old), None, 1).tally
            after = comparison(None, 1, *_function(change.new)).tally
            note = "its key changes, and the two keys are taken to be unrelated"
            return replace(_measured(change, _unrelated(before, after)), note=note)
        return _first_that_moves(change, comparison(*_function(change.old), *_function(change.new)))

    return [compare(change) for change in chosen]


def _table(schema: Schema | None, name: str) -> Table | None:
    if schema is None or name.lower() in schema.tables or schema.default_node is None:
        return schema.tables.get(name.lower()) if schema else None
    return Table(name, schema.name, TableKind.SINGLE, (schema.default_node,))


def _place(table: Table | None, position: int) -> Place:
    assert table is not None
    return Place(table.node_at(position), table.name_at(position))


def _places(table: Table | None, position: int) -> list[Place]:
    if table is None or position == NO_NODE:
        return []
    positions = range(table.size) if table.root.kind in _COPIED else [position]
    return [_place(table, each) for each in positions]


def _function(table: Table | None) -> tuple[Algorithm | None, int]:
    return (table.rule.algorithm if table and table.rule else None), (table.size if table else 0)


def _lineage(table: Table) -> tuple[str | None, ...]:
    """The columns and parents through which a row comes by its place."""
    if table.key or table.parent is None:
        return (table.key,)
    return (table.join_key, table.parent_key, table.parent.name.lower(), *_lineage(table.parent))


def _key_changes(change: Change) -> bool:
    old, new = change.old, change.new
    return bool(old and new and old.rule and new.rule and _lineage(old) != _lineage(new))


def _unrelated(before: Tally, after: Tally) -> Tally:
    tally = Tally(Method.SAMPLE, f"{before.basis}, against {after.basis}")
    for (old, _), old_count in before.pairs.items():
        for (_, new), new_count in after.pairs.items():
            if new != NO_NODE:
                tally.add(old, new, old_count * new_count)
    return tally


def _added(change: Change) -> TableDiff:
    if change.old is None or not any(
        change.moves_of(0, n) for n in range(_function(change.new)[1])
    ):
        return TableDiff(change, Status.ADDED)
    node = change.old.nodes[0].name
    note = f"if it already has rows on the default node {node}, they must be split"
    return TableDiff(change, Status.ADDED, note=note)


def _first_that_moves(change: Change, comparison: Comparison) -> TableDiff:
    """Before saying that nothing moves, try the kinds of key that the comparison left out."""
    result = _measured(change, comparison.tally)
    for population in [] if result.moves else comparison.other_keys:
        probe = _measured(change, comparison.sample(population, PROBE_SIZE))
        if probe.moves and population.is_rare and not probe.lost_share:
            return replace(result, note=f"any rows with {population.description} can move")
        if probe.moves:
            note = f"nothing moves among {comparison.tally.basis}"
            return replace(_measured(change, comparison.sample(population, SAMPLE_SIZE)), note=note)
    return result


def _measured(change: Change, tally: Tally) -> TableDiff:
    total = tally.pairs.total() or 1
    counts: Counter[tuple[Place, Place | None]] = Counter()
    moved = lost = 0
    stays = _keeps_its_places(change)
    for (old, new), count in sorted(tally.pairs.items()):
        moves = [] if stays and old == new else change.moves_of(old, new)
        for move in moves:
            counts[move] += count
        moved += count if moves else 0
        lost += count if new == NO_NODE else 0
    is_real = tally.method is Method.REAL
    listed = [
        Move(*ends, count / total, count if is_real else None) for ends, count in counts.items()
    ]
    status = Status.REMOVED if change.new is None else Status.MOVES if moved else Status.SAME
    return TableDiff(change, status, moved / total, lost / total, tally, listed)


def _keeps_its_places(change: Change) -> bool:
    old, new = change.old, change.new
    if old is None or new is None or old.root.kind in _COPIED or new.root.kind in _COPIED:
        return False
    return old.sub_tables == new.sub_tables and old.nodes == new.nodes[: len(old.nodes)]
