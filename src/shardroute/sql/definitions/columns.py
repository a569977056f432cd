"""Read one column's declaration."""

import re
from collections.abc import Callable

from shardroute.sql.definitions.tables import ColumnDefinition, IndexKind
from shardroute.sql.definitions.tokens import GROUP, Token, Tokens

_SYNONYMS = {
    "character varying": "varchar",
    "char varying": "varchar",
    "nchar varying": "nvarchar",
    "nchar varchar": "nvarchar",
    "character": "char",
    "long varbinary": "mediumblob",
    "long varchar": "mediumtext",
    "long": "mediumtext",
}
_CHARSET_WORDS = {"ascii": "latin1", "unicode": "ucs2", "byte": "binary"}
_VOLATILE_WORD = re.compile(r"current_\w+|localtime\w*|utc_\w+|next|previous|sysdate|@")
_STEADY_FUNCTIONS = frozenset({"concat", "json_array", "json_object", "point", "repeat"})
_ENDS = ("", "references", "first", "after")


def read_column(
    item: Tokens, is_first_timestamp: Callable[[], bool]
) -> tuple[ColumnDefinition, IndexKind | None]:
    """Read up to REFERENCES, FIRST or AFTER. The kind is that of an index on the column alone."""
    column = _read_type(item)
    kind = IndexKind.UNIQUE if column.type == "serial" else None
    is_binary = says_null = False
    while item.peek() not in _ENDS:
        if item.accept("not null"):
            column = column._replace(is_nullable=False)
        elif item.accept("null"):
            says_null = True
        elif item.accept("serial default value"):
            column, kind = _counting(column), kind or IndexKind.UNIQUE
        elif item.accept("primary key", "key"):
            kind = IndexKind.PRIMARY
        elif item.accept("unique key", "unique"):
            kind = kind or IndexKind.UNIQUE
        elif item.accept("binary"):
            is_binary = True
        else:
            column = _with_attribute(column, item)
    if is_binary and not column.collation:
        column = column._replace(collation="_bin")
    is_bare = column.default is None and not (says_null or column.changes_on_update)
    if column.type == "timestamp" and is_bare and not column.is_generated and is_first_timestamp():
        # As servers have it while explicit_defaults_for_timestamp is off.
        column = column._replace(has_volatile_default=True, changes_on_update=True)
    return column, kind


def with_table_charset(column: ColumnDefinition, charset: str, collation: str) -> ColumnDefinition:
    """Fill in what the column leaves to its table, and what a collation implies."""
    if column.type.endswith(("binary", "blob")):
        charset = collation = "binary"
    elif not column.has_charset:
        charset = collation = ""
    elif column.collation == "_bin":
        charset = column.charset or charset or _charset_of(collation)
        collation = f"{charset or 'utf8mb4'}_bin"
    else:
        if column.charset or column.collation:
            charset, collation = column.charset, column.collation
        charset = charset or _charset_of(collation)
    collation = "binary" if charset == "binary" else collation
    return column._replace(charset=charset, collation=collation)


def with_default(column: ColumnDefinition, item: Tokens) -> ColumnDefinition:
    """Read the value that follows DEFAULT."""
    value = [item.take()]
    while value[-1].word in ("-", "+", "next", "previous", "value", "for"):
        value.append(item.take())
    if item.peek() in (GROUP, "'"):
        value.append(item.take())
    default = item.text(value[0], value[-1])
    return column._replace(default=default, has_volatile_default=_is_volatile(value))


def whole_numbers(listed: Tokens) -> tuple[int, ...] | None:
    texts = [item.setting() for item in listed.items()]
    return tuple(map(int, texts)) if all(t.isdecimal() and len(t) < 12 for t in texts) else None


def _read_type(item: Tokens) -> ColumnDefinition:
    name = item.name().lower()
    is_national = bool(item.accept("national"))
    kind = _SYNONYMS.get(item.accept(*_SYNONYMS)) or item.name().lower()
    column = ColumnDefinition(name, kind)
    item.accept("precision")
    if item.peek() == GROUP:
        listed = item.group()
        column = column._replace(arguments=() if kind in ("enum", "set") else whole_numbers(listed))
    if is_national or kind in ("nchar", "nvarchar"):
        return column._replace(type=kind.removeprefix("n"), charset="utf8mb3")
    return _counting(column)._replace(is_unsigned=True) if kind == "serial" else column


def _with_attribute(column: ColumnDefinition, item: Tokens) -> ColumnDefinition:
    if item.accept("charset", "character set", "char set"):
        return column._replace(charset=item.setting())
    if item.accept("on update"):
        return column._replace(changes_on_update=True)
    match item.take().word:
        case "collate":
            return column._replace(collation=item.setting())
        case "unsigned" | "zerofill":
            return column._replace(is_unsigned=True)
        case "auto_increment":
            return _counting(column)
        case "invisible":
            return column._replace(is_invisible=True)
        case "default":
            return with_default(column, item)
        case "as":
            # AS ROW START is no expression, but the server fills that column in too.
            token = item.take()
            first, last = (token.inside or [token])[0], (token.inside or [token])[-1]
            return column._replace(expression=item.text(first, last))
        case "column_format" | "storage":
            item.take()
        case word if word in _CHARSET_WORDS:
            return column._replace(charset=_CHARSET_WORDS[word])
    return column


def _counting(column: ColumnDefinition) -> ColumnDefinition:
    return column._replace(is_auto_increment=True, is_nullable=False)


def _charset_of(collation: str) -> str:
    return "" if collation.startswith("uca") else collation.partition("_")[0]


def _is_volatile(tokens: list[Token]) -> bool:
    """Any function is taken to be, but for a few that are known."""
    called = ""
    for token in tokens:
        if _VOLATILE_WORD.fullmatch(token.word) or _is_volatile(token.inside):
            return True
        if token.word == GROUP and called and called not in _STEADY_FUNCTIONS:
            return True
        called = token.name.lower()
    return False
