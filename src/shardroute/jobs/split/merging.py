"""Several old nodes' dumps hold the same table. Its definition and copied rows must land once."""

import sqlite3

from shardroute.dumps.rows import DumpPart, Rows
from shardroute.dumps.store import digests, identity
from shardroute.model.layout import Table

NEW, REPEAT, CONFLICT = range(3)

_MATCH = """UPDATE copies SET source = :source WHERE rowid = (SELECT rowid FROM copies
    WHERE name = :name AND digest = :digest AND source < :source LIMIT 1)"""
_CLASH = "SELECT 1 FROM copies WHERE name = :name AND identity = :identity AND first < :source"
_ADD = "INSERT INTO copies VALUES (:name, :identity, :digest, :source, :source)"
_INDEXES = (
    "CREATE INDEX IF NOT EXISTS copies_by_digest ON copies (name, digest, source)",
    "CREATE INDEX IF NOT EXISTS copies_by_identity ON copies (name, identity)",
)


class Merger:
    """A table's *first part* is the dump and physical name that created or filled it first."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store
        self._first_parts: dict[Table, tuple[int, str]] = {}
        self._first_copies: dict[Table, int] = {}
        self._changed: set[Table] = set()
        store.execute("CREATE TABLE copies (name, identity, digest, first, source)")

    def claim(self, table: Table, source: DumpPart, name: str) -> None:
        self._first_parts.setdefault(table, (source.number, name.lower()))

    def is_later_part(self, table: Table, source: DumpPart, name: str) -> bool:
        part = source.number, name.lower()
        return self._first_parts.get(table, part) != part

    def has_seen(self, table: Table) -> bool:
        return table in self._first_parts

    def mark_changed(self, table: Table) -> None:
        """After an UPDATE or DELETE, a row like an earlier one is no repeat of it."""
        self._changed.add(table)

    def judge_copies(self, rows: Rows, table: Table) -> list[int]:
        """For each row of a copied table: NEW, a REPEAT from another dump, or a CONFLICT with one.

        Equal rows within one dump are all kept, since a table with no primary key may hold them.
        """
        if rows.insert.overwrites or table in self._changed:
            return [NEW] * rows.count
        source, key = rows.insert.source.number, rows.insert.primary_key()
        records: list[dict[str, object]] = [
            {
                "name": table.name,
                "identity": identity(rows, row, key),
                "digest": digest,
                "source": source,
            }
            for row, digest in enumerate(digests(rows))
        ]
        if self._first_copies.setdefault(table, source) == source:
            self._store.executemany(_ADD, records)
            return [NEW] * rows.count
        for index in _INDEXES:
            self._store.execute(index)
        return [self._judge(record) for record in records]

    def _judge(self, record: dict[str, object]) -> int:
        if self._store.execute(_MATCH, record).rowcount:
            return REPEAT
        if self._store.execute(_CLASH, record).fetchone():
            return CONFLICT
        self._store.execute(_ADD, record)
        return NEW
