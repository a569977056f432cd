"""Deal the rows of each insert to their nodes."""

# mypyc: compile

from typing import Final

from shardroute.dumps.places import NO_PLACE, Placer
from shardroute.dumps.rows import Insert, Rows
from shardroute.dumps.text import to_bytes, to_raw
from shardroute.jobs.split.manifest import TableCounts
from shardroute.jobs.split.merging import CONFLICT, NEW, REPEAT, Merger
from shardroute.jobs.split.output import Output, ended
from shardroute.model.layout import Table
from shardroute.placement.abilities import (
    ExtraColumn,
    extra_column_of,
)
from shardroute.sql.shapes import quoted


def extra_column(table: Table) -> ExtraColumn | None:
    """The column that the proxy adds to the table. It adds none to a child."""
    return extra_column_of(table.rule.algorithm) if table.rule and not table.parent else None


class _Destination:
    """A table, with what each of its inserts needs at hand."""

    def __init__(self, table: Table, counts: TableCounts) -> None:
        extra = extra_column(table)
        self.table: Final = table
        self.counts: Final = counts
        self.is_copied: Final = table.is_copied
        self.extra: Final[str] = extra.name if extra else ""
        self.added = ""  # `extra`, unless the rows in hand have it
        self.insert: Insert | None = None  # theirs
        self.nodes: Final[list[str]] = [table.node_at(at).name for at in range(table.size)]
        self.names: Final[list[str]] = [table.name_at(at) for at in range(table.size)]
        self.batches: Final[list[list[bytes]]] = [[] for _ in range(table.size)]


class RowWriter:
    def __init__(self, output: Output, placer: Placer, merger: Merger) -> None:
        self._output: Final = output
        self._placer: Final = placer
        self._merger: Final = merger
        self._destinations: Final[dict[Table, _Destination]] = {}

    def write(self, rows: Rows) -> None:
        insert = rows.insert
        if insert.table is None:
            counts = self._output.manifest.counts(None, insert.name)
            counts.read += rows.count
            self._reject(rows, dict.fromkeys(range(rows.count), str(insert.refusal)), counts)
            return
        to = self._destination(insert, insert.table)
        to.counts.read += rows.count
        reasons = self._copy(rows, to) if to.is_copied else self._deal(rows, to)
        if reasons:
            self._reject(rows, reasons, to.counts)

    def _destination(self, insert: Insert, table: Table) -> _Destination:
        to = self._destinations.get(table)
        if to is None:
            to = _Destination(table, self._output.manifest.counts(table))
            self._destinations[table] = to
        if to.insert is not insert:
            self._merger.claim(table, insert.source, insert.name)
            to.insert, to.added = insert, "" if to.extra in insert.columns else to.extra
        return to

    def _deal(self, rows: Rows, to: _Destination) -> dict[int, str]:
        """Write the rows that have a place, and give the reasons for the rest."""
        placement = self._placer.place(rows, to.table)
        batches = to.batches
        used: list[int] = []
        for row, position in enumerate(placement.positions):
            if position == NO_PLACE:
                continue
            data = rows.data(row)
            if to.added:
                data = data[:-1] + f",{self._placer.extra_value(rows, to.table, row)})".encode()
            batch = batches[position]
            if not batch:
                used.append(position)
            batch.append(data)
        for position in used:
            to.counts.placed += len(batches[position])
            self._send(rows, to, position, batches[position])
            batches[position] = []
        return placement.reasons

    def _copy(self, rows: Rows, to: _Destination) -> dict[int, str]:
        verdicts = self._merger.judge_copies(rows, to.table)
        batch = [rows.data(row) for row, verdict in enumerate(verdicts) if verdict == NEW]
        for position in range(len(to.nodes) if batch else 0):
            self._send(rows, to, position, batch)
        to.counts.merged += verdicts.count(REPEAT)
        to.counts.placed += len(batch) + verdicts.count(REPEAT)
        reason = f"an earlier copy of `{to.table.name}` has other values for this primary key"
        return {row: reason for row, verdict in enumerate(verdicts) if verdict == CONFLICT}

    def _send(self, rows: Rows, to: _Destination, position: int, batch: list[bytes]) -> None:
        head = _head(rows, to.names[position], to.added)
        self._output.write_data(to.nodes[position], _statement(rows, head, batch))
        to.counts.by_position[position] += len(batch)

    def _reject(self, rows: Rows, reasons: dict[int, str], counts: TableCounts) -> None:
        counts.rejected += len(reasons)
        by_reason: dict[str, list[int]] = {}
        for row, reason in reasons.items():
            by_reason.setdefault(reason, []).append(row)
        head = rows.scan.text[: rows.scan.rows[0]]
        for reason, numbers in by_reason.items():
            data = _statement(rows, head, [rows.data(row) for row in numbers])
            self._output.reject(rows.insert.source.file, rows.line_of(numbers[0]), reason, data)


def _head(rows: Rows, name: str, added: str) -> str:
    """What stands before the rows, with the physical name and perhaps one more column."""
    insert, scan = rows.insert, rows.scan
    head = scan.text[: scan.rows[0]]
    if not added and not insert.is_qualified and name.lower() == insert.name.lower():
        return head
    start, end, columns_end = scan.offsets_in_text([*insert.name_span, insert.columns_end])
    name = quoted(name)
    if added and insert.columns_end >= 0:
        head = f"{head[:columns_end]}, {quoted(added)}{head[columns_end:]}"
    elif added:
        name += f" ({', '.join([quoted(column) for column in [*insert.columns, added]])})"
    return head[:start] + to_raw(name, insert.codec) + head[end:]


def _statement(rows: Rows, head: str, batch: list[bytes]) -> bytes:
    text, spans = rows.scan.text, rows.scan.rows
    separator = to_bytes(text[spans[1] : spans[2]]) if len(batch) > 1 else b""
    tail = text[spans[-1] :]
    end = to_bytes(ended(tail)) if tail else b";\n"
    return b"".join([to_bytes(head), separator.join(batch), end])
