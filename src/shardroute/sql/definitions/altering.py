"""Follow ALTER TABLE, CREATE INDEX and DROP INDEX."""

from shardroute.sql.definitions.columns import with_default, with_table_charset
from shardroute.sql.definitions.creating import (
    IGNORED_ITEMS,
    INDEX_KINDS,
    UNNAMED_FOREIGN_KEY,
    Draft,
)
from shardroute.sql.definitions.tables import IndexKind, TableDefinition
from shardroute.sql.definitions.tokens import GROUP, NotUnderstoodError, Tokens, tokens_of
from shardroute.sql.scanner import Scan

_TURNS = {"drop": 1, "add": 2, "modify": 2, "change": 2, "rename": 2, "alter": 2}


def altered(
    definition: TableDefinition, reading: str, start: int = 0, scan: Scan | None = None
) -> TableDefinition | None:
    """After ALTER TABLE, read from just after the table's name; None if it is not understood."""
    draft = Draft(definition)
    try:
        changes = tokens_of(reading, start, scan).items()
        # As on a server, options hold for the new columns, and what is dropped goes first.
        for change in sorted(changes, key=lambda item: _TURNS.get(item.peek(), 0)):
            _change(draft, change)
    except NotUnderstoodError:
        return None
    return draft.finished()


def indexed(
    definition: TableDefinition, reading: str, scan: Scan | None = None
) -> TableDefinition | None:
    """After CREATE INDEX or DROP INDEX, read from its start; None if it is not understood."""
    draft = Draft(definition)
    try:
        tokens = tokens_of(reading, 0, scan)
        verb = tokens.accept("create or replace", "create", "drop")
        kind = INDEX_KINDS.get(tokens.accept(*INDEX_KINDS), IndexKind.PLAIN)
        tokens.accept("index")
        tokens.accept("if not exists", "if exists")
        name = tokens.name().lower()
        if verb != "create":
            draft.indexes.pop(name, None)
        if verb != "drop":
            while tokens.peek() != GROUP:
                tokens.take()
            draft.add_index(name, kind, tokens.group())
    except NotUnderstoodError:
        return None
    return draft.finished()


def _change(draft: Draft, item: Tokens) -> None:
    match item.accept(*_TURNS, "convert to"):
        case "add":
            _add(draft, item)
        case "drop":
            _drop(draft, item)
        case "modify" | "change" as verb:
            item.accept("column")
            _replace_column(draft, item, is_renamed=verb == "change")
        case "rename":
            _rename(draft, item)
        case "alter" if not item.accept("index", "key", "check", "constraint"):
            item.accept("column")
            _alter_column(draft, item)
        case "convert to":
            draft.read_options(item)
            for at, column in enumerate(draft.columns):
                if not column.is_bytes:
                    bare = column._replace(charset="", collation="")
                    draft.columns[at] = with_table_charset(bare, draft.charset, draft.collation)
        case "":
            draft.read_options(item)


def _add(draft: Draft, item: Tokens) -> None:
    item.accept("column")
    may_exist = item.accept("if not exists")
    for part in item.group().items() if item.peek() == GROUP else [item]:
        is_keyword = part.peek() in (*INDEX_KINDS, "check", "constraint", "foreign", "partition")
        if is_keyword or not _has_column(draft, part):
            draft.add(part)
        elif not may_exist:
            raise NotUnderstoodError


def _drop(draft: Draft, item: Tokens) -> None:
    what = item.accept("primary key", "index", "key", "foreign key", "constraint", *IGNORED_ITEMS)
    item.accept("column")
    may_be_absent = item.accept("if exists")
    if not what and (_has_column(draft, item) or not may_be_absent):
        _rename_in_keys(draft, draft.columns.pop(draft.position_of(item.name())).name, None)
    elif what and what not in IGNORED_ITEMS:
        name = "primary" if what == "primary key" else item.name().lower()
        keys = draft.foreign_keys
        if what in ("foreign key", "constraint"):
            draft.foreign_keys = [key for key in keys if not _is_named(key.name, name)]
        if what != "foreign key" and len(keys) == len(draft.foreign_keys):
            draft.indexes.pop(name, None)


def _is_named(key: str, name: str) -> bool:
    return key == name or (key.startswith(UNNAMED_FOREIGN_KEY) and name.endswith(key))


def _replace_column(draft: Draft, item: Tokens, is_renamed: bool) -> None:
    if item.accept("if exists") and not _has_column(draft, item):
        return
    position = draft.position_of(item.name() if is_renamed else item.peek_name())
    old = draft.columns.pop(position)
    _rename_in_keys(draft, old.name, item.peek_name())
    draft.put_column(item, position)


def _rename(draft: Draft, item: Tokens) -> None:
    what = item.accept("column", "index", "key")
    if not what:
        return  # the table itself
    old = item.name().lower()
    item.accept("to")
    new = item.name().lower()
    if what == "column":
        position = draft.position_of(old)
        draft.columns[position] = draft.columns[position]._replace(name=new)
        _rename_in_keys(draft, old, new)
    else:
        indexes = [i._replace(name=new) if i.name == old else i for i in draft.indexes.values()]
        draft.indexes = {index.name: index for index in indexes}


def _alter_column(draft: Draft, item: Tokens) -> None:
    position = draft.position_of(item.name())
    column = draft.columns[position]
    if item.accept("set default"):
        column = with_default(column, item)
    elif item.accept("drop default"):
        column = column._replace(default=None, has_volatile_default=False)
    elif shown := item.accept("set visible", "set invisible"):
        column = column._replace(is_invisible=shown == "set invisible")
    draft.columns[position] = column


def _has_column(draft: Draft, item: Tokens) -> bool:
    name = item.peek_name()
    return any(column.name == name for column in draft.columns)


def _rename_in_keys(draft: Draft, old: str, new: str | None) -> None:
    """With None for the new name, the column is dropped."""
    if old == new:
        return
    if new and any(old in column.expression.lower() for column in draft.columns):
        raise NotUnderstoodError  # MariaDB would rewrite the expression
    for index in [index for index in draft.indexes.values() if old in index.columns]:
        names = [new if name == old else name for name in index.columns]
        parts = [(n, p) for n, p in zip(names, index.prefixes, strict=True) if n is not None]
        if parts:
            columns, prefixes = zip(*parts, strict=True)
            draft.indexes[index.name] = index._replace(columns=columns, prefixes=prefixes)
        else:
            del draft.indexes[index.name]
    draft.foreign_keys = [
        key._replace(columns=tuple(new if new and name == old else name for name in key.columns))
        for key in draft.foreign_keys
        if new or old not in key.columns
    ]
