"""What a split did."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from shardroute.model.errors import InputError
from shardroute.model.layout import DataNode, Table, TableKind

FORMAT = "shardroute-split"
VERSION = 1

_SHOWN_REJECTS = 5


@dataclass
class TableCounts:
    table: Table | None  # None for a name that has no nodes
    read: int = 0
    placed: int = 0
    merged: int = 0  # of those placed, the copies of a row that another dump had given
    rejected: int = 0
    is_exact: bool = True  # whether the nodes end up with just the rows that are counted
    by_position: Counter[int] = field(default_factory=Counter)

    @property
    def skew(self) -> float | None:
        """The fullest node or sub-table against the mean, if a rule spreads the rows."""
        if self.table is None or self.table.kind not in (TableKind.SHARDED, TableKind.CHILD):
            return None
        total = self.by_position.total()
        return max(self.by_position.values()) * self.table.size / total if total else None


@dataclass
class Manifest:
    schema: str
    sources: list[str]
    files: dict[DataNode, str]
    tables: dict[str, TableCounts] = field(default_factory=dict)
    objects: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # the nodes of each
    statements: Counter[str] = field(default_factory=Counter)  # that write rows, by node
    changes: int = 0  # statements that write rows and do not list them
    statements_rejected: int = 0  # those without rows
    first_rejects: list[str] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)

    def counts(self, table: Table | None, written_name: str = "") -> TableCounts:
        name = table.name if table else written_name
        if name not in self.tables:
            self.tables[name] = TableCounts(table)
        counts = self.tables[name]
        counts.table = counts.table or table
        return counts

    def note(self, text: str) -> None:
        self.notes[text] = None

    def note_reject(self, text: str) -> None:
        if len(self.first_rejects) < _SHOWN_REJECTS:
            self.first_rejects.append(text)

    @property
    def has_rejects(self) -> bool:
        return bool(self.first_rejects)

    def as_json(self) -> dict[str, Any]:
        nodes = self._nodes()
        rows = [node["rows"] for node in nodes]
        tables = self.tables.values()
        return {
            "format": FORMAT,
            "version": VERSION,
            "schema": self.schema,
            "sources": self.sources,
            **_row_counts(list(tables)),
            "other_writes": self.changes,
            "statements_rejected": self.statements_rejected,
            "skew": _rounded(max(rows) * len(rows) / sum(rows) if any(rows) else None),
            "nodes": nodes,
            "tables": [
                {"name": name, **_row_counts([counts]), "skew": _rounded(counts.skew)}
                | {"counts_are_final": counts.is_exact}
                for name, counts in self.tables.items()
            ],
            "objects": [
                {"kind": kind, "name": name, "nodes": names}
                for (kind, name), names in self.objects.items()
            ],
            "notes": list(self.notes),
        }

    def _nodes(self) -> list[dict[str, Any]]:
        held: dict[DataNode, Counter[str]] = {node: Counter() for node in self.files}
        for counts in self.tables.values():
            if table := counts.table:
                for position, rows in sorted(counts.by_position.items()):
                    held[table.node_at(position)][table.name_at(position)] += rows
        return [
            {
                "name": node.name,
                "host": node.host,
                "database": node.database,
                "file": self.files[node],
                "rows": tables.total(),
                "statements": self.statements[node.name],
                "tables": dict(tables),
            }
            for node, tables in held.items()
        ]


class StoredManifest(NamedTuple):
    schema: str
    rows: dict[str, dict[str, int]]  # by node and physical table
    files: list[str]
    has_rejects: bool
    changed_tables: set[str]  # logical ones, whose rows other statements add to or remove


def read_manifest(path: str) -> StoredManifest:
    """Raises InputError."""
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["format"] == FORMAT and stored["version"] <= VERSION:
            nodes = stored["nodes"]
            return StoredManifest(
                str(stored["schema"]),
                {n["name"]: {name: int(rows) for name, rows in n["tables"].items()} for n in nodes},
                [str(node["file"]) for node in nodes],
                bool(stored["rows_rejected"] or stored["statements_rejected"]),
                {t["name"] for t in stored["tables"] if not t.get("counts_are_final", True)},
            )
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        pass
    raise InputError("another program or a newer shardroute wrote it, or it is damaged", path)


def _row_counts(tables: list[TableCounts]) -> dict[str, int]:
    return {
        "rows_in": sum(counts.read for counts in tables),
        "rows_placed": sum(counts.placed for counts in tables),
        "rows_merged": sum(counts.merged for counts in tables),
        "rows_rejected": sum(counts.rejected for counts in tables),
    }


def _rounded(skew: float | None) -> float | None:
    return None if skew is None else round(skew, 2)
