"""Find what is on the wrong node, on two nodes, or different between copies."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from shardroute.dumps.blocks import DumpPart
from shardroute.dumps.commands import Command
from shardroute.dumps.places import NO_PLACE
from shardroute.dumps.reading import Dumps, Progress
from shardroute.dumps.rows import Rows
from shardroute.dumps.store import digests, identity, written
from shardroute.jobs.passes import Done, Passes, open_passes
from shardroute.model.errors import ErrorCode, InputError
from shardroute.model.layout import DataNode, Table
from shardroute.readers.text import source_name
from shardroute.sql.statements import Verb

_REPEATED_KEYS = """SELECT name, identity, group_concat(DISTINCT place) FROM keys
    GROUP BY name, identity HAVING min(place) < max(place)"""


class FaultCode(StrEnum):
    MISPLACED = "misplaced"
    NO_NODE = "no-node"  # a bad key, or an orphan
    DUPLICATE_KEY = "duplicate-key"
    COPIES_DIFFER = "copies-differ"


class Fault(NamedTuple):
    code: FaultCode
    table: str
    message: str
    key: str | None = None
    nodes: tuple[str, ...] = ()  # where it was found
    right_node: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass
class Verdict:
    rows: dict[str, int]  # by node
    counts: Counter[tuple[FaultCode, str]] = field(default_factory=Counter)  # by code and table
    faults: list[Fault] = field(default_factory=list)  # the first few of each count
    notes: dict[str, None] = field(default_factory=dict)


class _Place(NamedTuple):
    node: DataNode
    table: str  # the physical name, in lower case

    def label(self, table: Table) -> str:
        is_plain = self.table == table.name.lower()
        return self.node.name if is_plain else f"{self.node.name}.{self.table}"


def verify(
    dumps: Dumps,
    nodes: Sequence[Sequence[DataNode]],
    limit: int = 10,
    on_progress: Callable[[int], None] | None = None,
) -> Verdict:
    """`nodes` has those of each file: several, if it holds several nodes' databases.

    `limit` is how many faults to list of each code and table, or 0 for all. Raises InputError.
    """
    with (
        open_passes(dumps, 1) as passes,
        closing(sqlite3.connect(passes.scratch / "keys")) as store,
    ):
        verifier = _Verifier(passes, nodes, limit, store)
        verifier.read(on_progress)
        verifier.compare_keys()
        verifier.compare_copies()
    verifier.verdict.notes.update(dumps.names.notes)
    return verifier.verdict


class _Verifier:
    def __init__(
        self,
        passes: Passes,
        nodes: Sequence[Sequence[DataNode]],
        limit: int,
        store: sqlite3.Connection,
    ) -> None:
        self.verdict = Verdict({node.name: 0 for some in nodes for node in some})
        self._passes = passes
        self._dumps = passes.dumps
        self._nodes = nodes
        self._limit = limit
        self._store = store
        self._placer = passes.placer
        self._places: dict[tuple[Table, _Place], int] = {}
        self._numbers: dict[Table, int] = {}
        self._copies: dict[Table, dict[DataNode, tuple[int, int]]] = {}  # rows, and their sum
        store.execute("CREATE TABLE keys (name, identity, place)")

    def read(self, on_progress: Progress) -> None:
        unseen = {node: number for number, some in enumerate(self._nodes) for node in some}
        skipped = set()
        for given in self._passes.run(lambda rows, _: rows, on_progress):
            entry = given.result if isinstance(given, Done) else given
            subject = entry.insert if isinstance(entry, Rows) else entry
            node = self._node_of(subject.source, self._nodes[subject.source.path_number])
            if node is None:
                if subject.name:
                    skipped.add(subject.source.path_number)
                    self._note("what is not in the named nodes' databases is not checked")
                continue
            if subject.name:
                unseen.pop(node, None)
            if subject.refusal is not None and subject.refusal.code is ErrorCode.SYNTAX:
                line = entry.block.line if isinstance(entry, Rows) else entry.statement.line
                raise InputError(subject.refusal.message, subject.source.file, line)
            if isinstance(entry, Command):
                self._take_command(entry, node)
            elif subject.table is None:
                self._note(f"`{subject.name}` is not checked: {subject.refusal}")
            else:
                self._take_rows(entry, subject.table, _Place(node, subject.name.lower()))
        for node, number in unseen.items():
            if number in skipped:
                fault = f"it has no tables of {node.name}, whose database is `{node.database}`"
                raise InputError(fault, source_name(self._dumps.paths[number]))

    def _node_of(self, source: DumpPart, nodes: Sequence[DataNode]) -> DataNode | None:
        database = source.database.lower()
        own = next((node for node in nodes if node.database.lower() == database), None)
        if own is None and len(nodes) == 1 and not self._dumps.names.is_of_a_node(database):
            return nodes[0]
        return own

    def _take_command(self, command: Command, node: DataNode) -> None:
        table = command.table
        if table and command.verb is Verb.CREATE_TABLE and table.is_copied:
            self._copies.setdefault(table, {}).setdefault(node, (0, 0))
        elif command.changes_rows or command.row_count:
            self._note(f"{command.source.file} is checked only for its INSERT … VALUES")

    def _take_rows(self, rows: Rows, table: Table, place: _Place) -> None:
        self.verdict.rows[place.node.name] += rows.count
        if not table.is_copied:
            self._check_places(rows, table, place)
            self._keep_keys(rows, table, place)
        elif place.node in table.nodes:
            copies = self._copies.setdefault(table, {})
            count, total = copies.get(place.node, (0, 0))
            copies[place.node] = count + rows.count, total + sum(map(int.from_bytes, digests(rows)))
        else:
            for row in range(rows.count):
                fault = f"is on {place.node.name}, which has no copy of the table"
                self._report_row(FaultCode.MISPLACED, rows, row, place, fault)

    def _check_places(self, rows: Rows, table: Table, place: _Place) -> None:
        placement = self._placer.place(rows)
        if self._placer.lacks_parents(table):
            self._note(f"`{table.name}` is not checked: the dumps lack the tables above it")
            return
        wrong = {at for at in set(placement.positions) if _place_at(table, at) != place}
        for row, position in enumerate(placement.positions) if wrong else ():
            if position == NO_PLACE:
                fault = f"on {place.label(table)} has no node: {placement.reasons[row]}"
                self._report_row(FaultCode.NO_NODE, rows, row, place, fault)
            elif position in wrong and (right := _place_at(table, position)):
                fault = f"is on {place.label(table)}, but belongs on {right.label(table)}"
                self._report_row(FaultCode.MISPLACED, rows, row, place, fault, right.node.name)

    def _report_row(
        self,
        code: FaultCode,
        rows: Rows,
        row: int,
        place: _Place,
        fault: str,
        right: str | None = None,
    ) -> None:
        insert = rows.insert
        if self._count(code, insert.heading.table_name):
            key = _row_key(rows, row)
            message = f"the row with {key} {fault}" if key else f"a row {fault}"
            where = insert.source.file, rows.line_of(row)
            self.verdict.faults.append(
                Fault(
                    code, insert.heading.table_name, message, key, (place.node.name,), right, *where
                )
            )

    def _keep_keys(self, rows: Rows, table: Table, place: _Place) -> None:
        key = rows.insert.primary_key()
        if not key:
            return
        name = self._numbers.setdefault(table, len(self._numbers))
        number = self._places.setdefault((table, place), len(self._places))
        self._store.executemany(
            f"INSERT INTO keys SELECT {name}, ?1, {number} WHERE ?1 IS NOT NULL",
            [(identity(rows, row, key),) for row in range(rows.count)],
        )

    def compare_keys(self) -> None:
        tables, places = list(self._numbers), [place for _, place in self._places]
        for name, stored, numbers in self._store.execute(_REPEATED_KEYS):
            table, key = tables[name], stored if isinstance(stored, str) else written(stored)
            if self._count(FaultCode.DUPLICATE_KEY, table.name):
                found = [places[number] for number in sorted(map(int, numbers.split(",")))]
                labels = " and ".join(place.label(table) for place in found)
                nodes = tuple(place.node.name for place in found)
                message = f"primary key {key} is on {labels}"
                self.verdict.faults.append(
                    Fault(FaultCode.DUPLICATE_KEY, table.name, message, key, nodes)
                )

    def compare_copies(self) -> None:
        for table, copies in self._copies.items():
            alike: dict[tuple[int, int], list[str]] = {}
            nodes = [node for node in table.nodes if node.name in self.verdict.rows]
            for node in nodes:
                alike.setdefault(copies.get(node, (0, 0)), []).append(node.name)
            if len(alike) > 1 and self._count(FaultCode.COPIES_DIFFER, table.name):
                versions = [
                    f"{', '.join(names)} ({rows:,} row{'s' * (rows != 1)})"
                    for (rows, _), names in alike.items()
                ]
                message = f"there are {len(alike)} versions: {'; '.join(versions)}"
                names = tuple(node.name for node in nodes)
                self.verdict.faults.append(
                    Fault(FaultCode.COPIES_DIFFER, table.name, message, None, names)
                )

    def _count(self, code: FaultCode, table: str) -> bool:
        """Count a fault, and say whether to list it."""
        self.verdict.counts[code, table] += 1
        return not self._limit or self.verdict.counts[code, table] <= self._limit

    def _note(self, text: str) -> None:
        self.verdict.notes[text] = None


def _place_at(table: Table, position: int) -> _Place | None:
    if position == NO_PLACE:
        return None
    return _Place(table.node_at(position), table.name_at(position).lower())


def _row_key(rows: Rows, row: int) -> str | None:
    """The columns that tell which row it is and where it goes."""
    insert = rows.insert
    assert insert.table is not None
    names = [field.name for field in insert.primary_key()]
    names += insert.table.placing_columns
    fields = [insert.field(name) for name in dict.fromkeys(names) if name in insert.columns]
    return ", ".join(f"{f.name} = {written(f.value(rows, row))}" for f in fields) or None
