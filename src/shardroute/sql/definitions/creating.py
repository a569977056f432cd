"""Read CREATE TABLE, and those of its parts that ALTER TABLE has too."""

import re
from itertools import count

from shardroute.sql.definitions.columns import read_column, whole_numbers, with_table_charset
from shardroute.sql.definitions.tables import (
    ForeignKey,
    Index,
    IndexKind,
    TableDefinition,
)
from shardroute.sql.definitions.tokens import GROUP, NotUnderstoodError, Tokens, tokens_of
from shardroute.sql.scanner import Scan
from shardroute.sql.shapes import QUOTED_NAME

UNNAMED_FOREIGN_KEY = "_ibfk_"
IGNORED_ITEMS = ("check", "partition", "period for", "system versioning")
INDEX_KINDS = {
    "primary": IndexKind.PRIMARY,
    "unique": IndexKind.UNIQUE,
    "key": IndexKind.PLAIN,
    "index": IndexKind.PLAIN,
    "fulltext": IndexKind.SPECIAL,
    "spatial": IndexKind.SPECIAL,
    "vector key": IndexKind.SPECIAL,
    "vector index": IndexKind.SPECIAL,
}

_QUERY = re.compile(rf"{QUOTED_NAME}|\b(SELECT)\b", re.IGNORECASE)
_ACTIONS = ("cascade", "set null", "set default", "restrict", "no action")


def read_definition(
    reading: str, start: int = 0, scan: Scan | None = None
) -> TableDefinition | None:
    """Read CREATE TABLE from `start`, just after the table's name, if it lists all its columns."""
    if any(found[1] for found in _QUERY.finditer(reading, start)):
        return None
    draft = Draft(TableDefinition(()))
    try:
        tokens = tokens_of(reading, start, scan)
        items = tokens.group().items()
        draft.read_options(tokens)
        for item in items:
            draft.add(item)
    except NotUnderstoodError:
        return None
    return draft.finished() if draft.columns else None


class Draft:
    """A definition while statements change it. Its methods raise NotUnderstoodError."""

    def __init__(self, definition: TableDefinition) -> None:
        self.columns = list(definition.columns)
        self.indexes = {index.name: index for index in definition.indexes}
        self.foreign_keys = list(definition.foreign_keys)
        self.charset, self.collation = definition.charset, definition.collation
        self._engine, self._next_id = definition.engine, definition.next_id

    def finished(self) -> TableDefinition:
        primary = self.indexes["primary"].columns if "primary" in self.indexes else ()
        columns = [c._replace(is_nullable=False) if c.name in primary else c for c in self.columns]
        indexes, foreign_keys = tuple(self.indexes.values()), tuple(self.foreign_keys)
        options = self.charset, self.collation, self._engine, self._next_id
        return TableDefinition(tuple(columns), indexes, foreign_keys, *options)

    def read_options(self, tokens: Tokens) -> None:
        charset = collation = ""
        while tokens and tokens.peek() != "partition":
            if tokens.accept("charset", "character set", "char set"):
                charset = tokens.setting()
            elif tokens.accept("collate"):
                collation = tokens.setting()
            elif tokens.accept("engine"):
                self._engine = tokens.setting()
            elif tokens.accept("auto_increment"):
                digits = tokens.setting()
                self._next_id = int(digits) if digits.isdecimal() and len(digits) < 30 else None
            else:
                tokens.take()
        if charset or collation:
            self.charset, self.collation = charset.replace("default", ""), collation

    def add(self, item: Tokens) -> None:
        """Add a column, an index or a constraint."""
        name = ""
        if item.accept("constraint"):
            item.accept("if not exists")
            if item.peek() not in ("primary", "unique", "foreign", "check"):
                name = item.name().lower()
        if kind := item.accept(*INDEX_KINDS):
            item.accept("key", "index")
            self.add_index(_index_name(item) or name, INDEX_KINDS[kind], item.group())
        elif item.accept("foreign key"):
            index_name = _index_name(item)
            self._add_foreign_key(name or index_name, _names(item.group()), item)
        elif item.peek() == "like":
            raise NotUnderstoodError
        elif not item.accept(*IGNORED_ITEMS):
            self.put_column(item, len(self.columns))

    def put_column(self, item: Tokens, position: int) -> None:
        """Put it at `position`, unless it says FIRST or AFTER."""
        column, kind = read_column(item, is_first_timestamp=lambda: not self._has_timestamp())
        if kind is not None:
            self._keep_index(Index("", kind, (column.name,), (0,)))
        if item.peek() == "references":
            self._add_foreign_key("", (column.name,), item)
        if item.accept("first"):
            position = 0
        elif item.accept("after"):
            position = self.position_of(item.name()) + 1
        self.columns.insert(position, with_table_charset(column, self.charset, self.collation))

    def position_of(self, name: str) -> int:
        for position, column in enumerate(self.columns):
            if column.name == name.lower():
                return position
        raise NotUnderstoodError

    def add_index(self, name: str, kind: IndexKind, parts: Tokens) -> None:
        columns, prefixes = [], []
        for part in parts.items():
            columns.append(part.take().name.lower())
            length = whole_numbers(part.group()) if part.peek() == GROUP else ()
            prefixes.append(-1 if length is None else sum(length))
        self._keep_index(Index(name, kind, tuple(columns), tuple(prefixes)))

    def _keep_index(self, index: Index) -> None:
        name = "primary" if index.kind is IndexKind.PRIMARY else index.name
        if not name:
            first = index.columns[0] or "functional_index"
            names = (f"{first}_{number}" if number > 1 else first for number in count(1))
            name = next(name for name in names if name not in self.indexes)
        self.indexes.setdefault(name, index._replace(name=name))

    def _add_foreign_key(self, name: str, columns: tuple[str, ...], item: Tokens) -> None:
        if not item.accept("references"):
            raise NotUnderstoodError
        database, table = "", item.name()
        if item.accept("."):
            database, table = table, item.name()
        referenced = _names(item.group()) if item.peek() == GROUP else ()
        item.accept("match full", "match partial", "match simple")
        actions = dict.fromkeys(("on delete", "on update"), "restrict")
        while event := item.accept(*actions):
            actions[event] = item.accept(*_ACTIONS).replace("no action", "restrict")
        if not name:
            ends = [key.name.rpartition(UNNAMED_FOREIGN_KEY)[2] for key in self.foreign_keys]
            last = max((int(end) for end in ends if end.isdecimal()), default=0)
            name = f"{UNNAMED_FOREIGN_KEY}{last + 1}"
        key = ForeignKey(name, columns, database, table, referenced, *actions.values())
        self.foreign_keys.append(key)

    def _has_timestamp(self) -> bool:
        return any(column.type == "timestamp" for column in self.columns)


def _index_name(item: Tokens) -> str:
    """Take all that comes before an index's columns."""
    item.accept("if not exists")
    name = "" if item.peek() in (GROUP, "using") else item.name().lower()
    if item.accept("using", "type"):
        item.take()
    return name


def _names(listed: Tokens) -> tuple[str, ...]:
    return tuple(item.name().lower() for item in listed.items())
