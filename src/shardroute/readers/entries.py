"""Statements of logs and scripts, in batches that can be sent to another process.

Where a batch ends depends on its statements alone, so what is computed from batches is the same
however the input arrives and whoever works on it.
"""

# mypyc: compile

from typing import Final

from shardroute.model.errors import RouteError
from shardroute.sql import lexer

# A connection's database ("" if unknown), seconds since 1970, and the clock's seconds east of UTC.
Context = tuple[str, int, int]
NO_TIME: Final = -1
WALL_CLOCK: Final = 1_000_000  # as an offset: the time was read off a clock in an unknown zone

_BATCH_STATEMENTS: Final = 16_384
_BATCH_CHARACTERS: Final = 2 * 1024 * 1024
_MAX_NOTICES: Final = 100


def first_word(sql: str) -> int:
    """Where a statement starts, after any comments."""
    is_bare = lexer.char_at(sql, 0) > lexer.SLASH
    return 0 if is_bare else int(lexer.statement_start(lexer.codes_of(sql), 0))


class EntryBatch:
    """Lists side by side, which pickle many times faster than an object for each statement."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.lines: list[int] = []
        self.microseconds: list[int] = []
        self.contexts: list[object] = []  # a Context each, or None where the session decides
        self.faults: dict[int, RouteError] = {}  # by index: why a text must not be routed
        self.repeats: dict[int, int] = {}  # by index: how many statements one text stands for
        self.characters = 0

    def fullness(self) -> float:
        return max(len(self.texts) / _BATCH_STATEMENTS, self.characters / _BATCH_CHARACTERS)


class Batcher:
    """Gathers what is read from one file."""

    def __init__(self, name: str) -> None:
        self.name: Final = name
        self.notices: Final[list[str]] = []
        self.own_entries = 0  # that a server wrote in place of statements
        self._open = EntryBatch()
        self._full: list[EntryBatch] = []

    def add(self, text: str, line: int, microseconds: int = 0, context: object = None) -> None:
        batch = self._open
        batch.texts.append(text)
        batch.lines.append(line)
        batch.microseconds.append(microseconds)
        batch.contexts.append(context)
        batch.characters += len(text)
        if len(batch.texts) >= _BATCH_STATEMENTS or batch.characters >= _BATCH_CHARACTERS:
            self._close()

    def add_fault(self, text: str, line: int, error: RouteError, microseconds: int = 0) -> None:
        self._open.faults[len(self._open.texts)] = error
        self.add(text, line, microseconds)

    def repeat_next(self, times: int) -> None:
        self._open.repeats[len(self._open.texts)] = times

    def notice(self, line: int, message: str) -> None:
        if len(self.notices) < _MAX_NOTICES:
            self.notices.append(f"{self.name}:{line}: {message}")
        elif len(self.notices) == _MAX_NOTICES:
            self.notices.append(f"{self.name}: further notices are left out")

    def take(self, is_last: bool = False) -> list[EntryBatch]:
        if is_last and self._open.texts:
            self._close()
        full, self._full = self._full, []
        return full

    def _close(self) -> None:
        self._full.append(self._open)
        self._open = EntryBatch()
