"""The few changes that a statement needs before a node can run it."""

# mypyc: compile

from typing import Final

from shardroute.sql.scanner import Scan
from shardroute.sql.shapes import quoted

SCHEMA_PREFIX: Final = -1


class NameEdit:
    """A span of a shape: a schema prefix to drop, or the name of the plan's `table`-th table."""

    def __init__(self, start: int, end: int, table: int) -> None:
        self.start: Final = start
        self.end: Final = end
        self.table: Final = table


def rewritten(scan: Scan, edits: list[NameEdit], names: list[str], start: int, end: int) -> str:
    """A stretch of the user's text without its hint, and with physical `names`.

    The edits are in order. A table whose name is "" keeps its own.
    """
    text = scan.text
    start = max(start, scan.hint_end)
    if not edits:
        return text[start:end]
    pieces: list[str] = []
    offsets = scan.offsets_in_text([offset for edit in edits for offset in (edit.start, edit.end)])
    for index, edit in enumerate(edits):
        first, last = offsets[2 * index], offsets[2 * index + 1]
        if first < start or last > end:
            continue
        pieces.append(text[start:first])
        if edit.table != SCHEMA_PREFIX:
            pieces.append(_spelt(names[edit.table], text[first:last]))
        start = last
    pieces.append(text[start:end])
    return "".join(pieces)


def _spelt(name: str, written: str) -> str:
    if not name:
        return written
    return name if name.isidentifier() and not written.startswith("`") else quoted(name)
