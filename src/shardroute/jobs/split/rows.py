"""Deal the rows of each insert to their nodes."""

from typing import Final

from shardroute.jobs.dump_places import NO_PLACE, Placer, is_copied
from shardroute.jobs.split.manifest import TableCounts
from shardroute.jobs.split.merging import CONFLICT, NEW, REPEAT, Merger
from shardroute.jobs.split.output import Output, ended
from shardroute.model.algorithm import ExtraColumn
from shardroute.model.layout import Table
from shardroute.readers.dump_rows import Rows
from shardroute.readers.dump_text import to_raw
from shardroute.sql.shapes import quoted


def extra_column(table: Table) -> ExtraColumn | None:
    """The column that the proxy adds to the table. It adds none to a child."""
    return table.rule.algorithm.extra_column() if table.rule and not table.parent else None


class RowWriter:
    def __init__(self, output: Output, placer: Placer, merger: Merger) -> None:
        self._output: Final = output
        self._placer: Final = placer
        self._merger: Final = merger

    def write(self, rows: Rows) -> None:
        insert = rows.insert
        table = insert.table
        counts = self._output.manifest.counts(table, insert.name)
        counts.read += rows.count
        if table is None:
            self._reject(rows, dict.fromkeys(range(rows.count), str(insert.refusal)), counts)
            return
        self._merger.claim(table, insert.source, insert.name)
        if is_copied(table):
            self._copy(rows, table, counts)
        else:
            self._deal(rows, table, counts)

    def _deal(self, rows: Rows, table: Table, counts: TableCounts) -> None:
        placement = self._placer.place(rows, table)
        extra = extra_column(table)
        added = extra.name if extra is not None and extra.name not in rows.insert.columns else ""
        groups: dict[int, list[str]] = {}
        for row, position in enumerate(placement.positions):
            if position != NO_PLACE:
                text = rows.text(row)
                if added:
                    text = f"{text[:-1]},{self._placer.extra_value(rows, table, row)})"
                group = groups.get(position)
                if group is None:
                    groups[position] = [text]
                else:
                    group.append(text)
        for position, texts in groups.items():
            sql = _statement(rows, _head(rows, table.name_at(position), added), texts)
            self._output.write_to(table.node_at(position).name, sql)
            counts.by_position[position] += len(texts)
            counts.placed += len(texts)
        if placement.reasons:
            self._reject(rows, placement.reasons, counts)

    def _copy(self, rows: Rows, table: Table, counts: TableCounts) -> None:
        verdicts = self._merger.judge_copies(rows, table)
        texts = [rows.text(row) for row, verdict in enumerate(verdicts) if verdict == NEW]
        if texts:
            for position in range(table.size):
                sql = _statement(rows, _head(rows, table.name_at(position), ""), texts)
                self._output.write_to(table.node_at(position).name, sql)
                counts.by_position[position] += len(texts)
        counts.merged += verdicts.count(REPEAT)
        counts.placed += len(texts) + verdicts.count(REPEAT)
        reason = f"an earlier copy of `{table.name}` has other values for this primary key"
        conflicts = {row: reason for row, verdict in enumerate(verdicts) if verdict == CONFLICT}
        self._reject(rows, conflicts, counts)

    def _reject(self, rows: Rows, reasons: dict[int, str], counts: TableCounts) -> None:
        counts.rejected += len(reasons)
        by_reason: dict[str, list[int]] = {}
        for row, reason in reasons.items():
            by_reason.setdefault(reason, []).append(row)
        head = rows.scan.text[: rows.scan.rows[0]]
        for reason, numbers in by_reason.items():
            sql = _statement(rows, head, [rows.text(row) for row in numbers])
            self._output.reject(rows.insert.source.file, rows.line_of(numbers[0]), reason, sql)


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


def _statement(rows: Rows, head: str, texts: list[str]) -> str:
    text, spans = rows.scan.text, rows.scan.rows
    separator = text[spans[1] : spans[2]] if len(texts) > 1 else ""
    tail = text[spans[-1] :]
    return head + separator.join(texts) + (ended(tail) if tail else ";\n")
