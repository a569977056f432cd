"""What CREATE TABLE and ALTER TABLE say about columns and keys.

Dumps hold far more table options than sqlglot reads, and only the column list matters here, so
it is read from the statement's shape.
"""

import re
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from shardroute.sql.lexer import CLOSE, UNCLOSED, char_at, codes_of, item_end
from shardroute.sql.shapes import NAME, QUOTED_NAME, unquoted


class Holds(Enum):
    NUMBER = "number"
    TEXT = "text"
    DATE = "date"
    DATETIME = "date and time"


_TYPES = {
    Holds.NUMBER: "bigint bit bool boolean dec decimal double fixed float int int1 int2 int3 int4 "
    "int8 integer mediumint numeric real serial smallint tinyint year",
    Holds.DATE: "date",
    Holds.DATETIME: "datetime timestamp",
}
_HOLDS = {name: holds for holds, names in _TYPES.items() for name in names.split()}
_FLAGS = re.IGNORECASE | re.DOTALL
_NOT_A_COLUMN = (
    r"(?:PRIMARY|UNIQUE|KEY|INDEX|FULLTEXT|SPATIAL|CONSTRAINT|FOREIGN|CHECK|PARTITION|LIKE"
    r"|PERIOD +FOR|SYSTEM +VERSIONING|VECTOR +(?:KEY|INDEX))\b"
)
_COLUMN = re.compile(rf" *(?!{_NOT_A_COLUMN})({NAME}) *(\w+)(.*)", _FLAGS)
_UNIQUE_KEY = re.compile(
    rf" *(?:CONSTRAINT +(?:{NAME} +)??)?(PRIMARY|UNIQUE)\b(?:{QUOTED_NAME}|[^(`])*\(", _FLAGS
)
_COLUMN_CHANGE = re.compile(
    rf" *(ADD|DROP|MODIFY|CHANGE|RENAME(?= +COLUMN))\b *+(?!{_NOT_A_COLUMN})"
    r"(?:COLUMN\b *)?(?:IF +(?:NOT +)?EXISTS +)?(.*)",
    _FLAGS,
)
_PLACE = re.compile(rf"\b(?:FIRST|AFTER +({NAME})) *$", _FLAGS)
_FIRST_NAME = re.compile(rf" *({NAME})(?: +TO\b)?(.*)", _FLAGS)


class ColumnDefinition(NamedTuple):
    name: str  # in lower case
    type: str  # in lower case, without its size
    charset: str  # "" unless the column or its table names one
    collation: str  # likewise; "binary" for the BINARY attribute
    is_generated: bool
    is_invisible: bool

    @property
    def holds(self) -> Holds:
        return _HOLDS.get(self.type, Holds.TEXT)


@dataclass(frozen=True)
class TableDefinition:
    columns: tuple[ColumnDefinition, ...]
    primary_key: tuple[str, ...] = ()
    unique_keys: tuple[tuple[str, ...], ...] = ()  # the primary key aside

    def column(self, name: str) -> ColumnDefinition | None:
        return next((column for column in self.columns if column.name == name), None)

    @property
    def inserted_columns(self) -> list[str]:
        """The columns of an INSERT that lists none."""
        return [column.name for column in self.columns if not column.is_invisible]


def list_items(text: str, start: int) -> tuple[list[str], int]:
    """The comma-separated items from `start` up to a `)` or the end, and where that is."""
    items = []
    # In a shape, quote characters are marks and open nothing.
    text = re.sub(rf"({QUOTED_NAME})|['\"]", lambda found: found[1] or "?", text)
    codes = codes_of(text)
    while True:
        end = item_end(codes, start)
        end = len(text) if end == UNCLOSED else end
        items.append(text[start:end])
        if end >= len(text) or char_at(text, end) == CLOSE:
            return items, end
        start = end + 1


def read_definition(body: str) -> TableDefinition | None:
    """Read what follows the table's name in a reading of CREATE TABLE, if it lists all columns."""
    body = body.lstrip()
    if not body.startswith("(") or re.search(r"\bSELECT\b", _without_names(body), _FLAGS):
        return None
    items, end = list_items(body, 1)
    columns = []
    keys: dict[str, list[tuple[str, ...]]] = {"PRIMARY": [], "UNIQUE": []}
    for item in items:
        if key := _UNIQUE_KEY.match(item):
            parts = [_FIRST_NAME.match(part) for part in list_items(item, key.end())[0]]
            keys[key[1].upper()].append(tuple(_name(part[1]) for part in parts if part))
        elif column := _read_column(item, body[end:]):
            columns.append(column)
            if inline := re.search(r"\b(PRIMARY|UNIQUE)\b", _without_names(item), _FLAGS):
                keys[inline[1].upper()].append((column.name,))
    if not columns:
        return None
    return TableDefinition(tuple(columns), next(iter(keys["PRIMARY"]), ()), tuple(keys["UNIQUE"]))


def altered(definition: TableDefinition, changes: str) -> TableDefinition | None:
    """The definition after what follows the name in ALTER TABLE; None if that is not understood."""
    columns = list(definition.columns)
    for item in list_items(changes, 0)[0]:
        change = _COLUMN_CHANGE.match(item)
        if change and not _change_column(columns, change[1].upper(), change[2]):
            return None
    return replace(definition, columns=tuple(columns))


def _change_column(columns: list[ColumnDefinition], action: str, text: str) -> bool:
    subject = _FIRST_NAME.match(text)
    names = [column.name for column in columns]
    if subject is None or (_name(subject[1]) in names) == (action == "ADD"):
        return False
    index = len(names) if action == "ADD" else names.index(_name(subject[1]))
    if action == "RENAME":
        columns[index] = columns[index]._replace(name=_name(subject[2].strip()))
        return True
    del columns[index : index + 1]
    if action == "DROP":
        return True
    column = _read_column(subject[2] if action == "CHANGE" else text, "")
    names = [column.name for column in columns]
    place = _PLACE.search(text)
    if column is None or (place and place[1] and _name(place[1]) not in names):
        return False
    if place:
        index = names.index(_name(place[1])) + 1 if place[1] else 0
    columns.insert(index, column)
    return True


def _read_column(item: str, table_options: str) -> ColumnDefinition | None:
    found = _COLUMN.match(item)
    if found is None:
        return None
    options = _without_names(found[3]).lower()
    charset, collation = _text_options(options)
    if re.search(r"\bbinary\b", options):
        collation = "binary"
    if not charset and not collation:
        charset, collation = _text_options(table_options.lower())
    is_generated = bool(re.search(r"\bas *\(", options))
    is_invisible = bool(re.search(r"\binvisible\b", options))
    name, kind = _name(found[1]), found[2].lower()
    return ColumnDefinition(name, kind, charset, collation, is_generated, is_invisible)


def _text_options(options: str) -> tuple[str, str]:
    charset = re.search(r"\b(?:charset|character +set)[ =]+(\w+)", options)
    collation = re.search(r"\bcollate[ =]+(\w+)", options)
    return charset[1] if charset else "", collation[1] if collation else ""


def _without_names(text: str) -> str:
    return re.sub(QUOTED_NAME, "``", text)


def _name(text: str) -> str:
    return unquoted(text).lower()
