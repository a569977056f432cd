"""CREATE TABLE, changed as far as the nodes need."""

import re
from collections.abc import Iterator

from shardroute.dumps.reading import TABLE_NAME, Command, Reading
from shardroute.jobs.split.rows import extra_column
from shardroute.model.errors import RouteError
from shardroute.model.layout import Table
from shardroute.sql.definitions import list_items
from shardroute.sql.scanner import COMMENT_MARK
from shardroute.sql.shapes import NAME, quoted, unquoted

Edit = tuple[int, int, str]

_CONSTRAINT = rf"(?:CONSTRAINT\b *(?P<constraint>{NAME})?? *)"
_FOREIGN_KEY = re.compile(
    rf" *{_CONSTRAINT}?FOREIGN +KEY\b *{NAME}? *\((?P<own>[^)]*)\) *"
    rf"REFERENCES\b *{TABLE_NAME} *\((?P<other>[^)]*)\)",
    re.IGNORECASE,
)
_NAMED_RULE = re.compile(rf" *({_CONSTRAINT})(?:FOREIGN +KEY|CHECK)\b", re.IGNORECASE)


def column_names(table: Table, reading: Reading) -> list[str]:
    """As the nodes will have them; empty if they are not known."""
    definition, extra = reading.session.catalog.definition(table), extra_column(table)
    names = [column.name for column in definition.columns] if definition else []
    return [*names, extra.name] if names and extra and extra.name not in names else names


def body_edits(command: Command, table: Table, reading: Reading) -> tuple[list[Edit], list[str]]:
    """The edits after the table's name, and a note on each foreign key that they remove."""
    definition, extra = reading.session.catalog.definition(table), extra_column(table)
    opening = command.words.find("(", command.name_span[1])
    edits: list[Edit] = []
    notes: list[str] = []
    if definition is None or opening < 0:
        return edits, notes
    end = opening
    for start, end in _items(command.words, opening + 1):
        key = _FOREIGN_KEY.match(command.words, start, end)
        if key and not _holds_on_each_node(table, key, reading):
            edits.append((start - 1, _trimmed(command, end), ""))
            link = f"`{table.name}` ({key['own']}) to `{unquoted(key['name'])}`"
            notes.append(f"the foreign key from {link} is left out: it would span nodes or tables")
        elif table.sub_tables and (named := _NAMED_RULE.match(command.words, start, end)):
            edits.append((*named.span(1), ""))  # a database has each such name only once
    if extra and definition.column(extra.name) is None:
        end = _trimmed(command, end)
        edits.append((end, end, f",\n  {quoted(extra.name)} {extra.sql_type}"))
    return edits, notes


def _items(words: str, start: int) -> Iterator[tuple[int, int]]:
    for item in list_items(words, start)[0]:
        yield start, start + len(item)
        start += len(item) + 1


def _trimmed(command: Command, end: int) -> int:
    """`end`, less the spaces and comments before it. `words` would blank the `*/` of code too."""
    return len(command.scan.shape[:end].rstrip(" \t\r\n" + COMMENT_MARK))


def _holds_on_each_node(table: Table, key: re.Match[str], reading: Reading) -> bool:
    try:
        other = reading.table(unquoted(key["name"]))
    except RouteError:
        return False
    if key["database"] or other.sub_tables or not set(table.nodes) <= set(other.nodes):
        return False
    if other.size == 1 or other.is_copied:
        return True
    pairs = list(zip(_columns(key["own"]), _columns(key["other"]), strict=False))
    if table.parent is other and (table.join_key, table.parent_key) in pairs:
        return True
    if table.rule is None or other.rule is None or table.nodes != other.nodes:
        return False
    return table.rule.function == other.rule.function and (table.key, other.key) in pairs


def _columns(listed: str) -> list[str]:
    return [unquoted(name).lower() for name in re.findall(NAME, listed)]
