"""SQL scripts, cut into statements as the mysql client cuts them."""

# mypyc: compile

import re
from collections.abc import Iterable, Iterator
from typing import Final

from shardroute.model import limits
from shardroute.model.errors import InputError, RouteError
from shardroute.sql import lexer
from shardroute.sql.scanner import ROWS_MARK, Scan, scan

_DELIMITER: Final = re.compile(r"delimiter[ \t]+(\S+)[^\n]*\n", re.IGNORECASE)
_BOM: Final = 0xFEFF
# An unfinished statement longer than this is scanned again only when as much again has arrived.
_SHORT_STATEMENT: Final = 64 * 1024
_SHORT_INSERT: Final = 4096


class Statement:
    def __init__(self, sql: str, line: int, delimiter: str) -> None:
        self.sql: Final = sql  # without its delimiter, or the comments before it
        self.line: Final = line
        self.delimiter: Final = delimiter  # "" if the input ended first
        self.scan: Scan | None = None  # if it was scanned to find its end


class ScriptReader:
    """Takes a script in pieces of any size.

    With `scans_inserts`, for a caller that would scan them anyway, long inserts are read only once.
    """

    def __init__(self, name: str, scans_inserts: bool = False) -> None:
        self.name: Final = name
        self._scans_inserts: Final = scans_inserts
        self.line = 1  # on which `rest` starts
        self.rest = ""  # the text after the last whole statement
        self._delimiter = ";"
        self._arrived: list[str] = []
        self._arrived_length = 0
        self._guessed = 0  # no text is guessed at twice, so wrong guesses cost one pass at most

    def feed(self, chunk: str) -> list[Statement]:
        """The statements that `chunk` completes."""
        self._arrived.append(chunk)
        self._arrived_length += len(chunk)
        waiting = len(self.rest)
        is_too_long = waiting + self._arrived_length > limits.STATEMENT_CHARACTERS
        if waiting > _SHORT_STATEMENT and self._arrived_length < waiting and not is_too_long:
            return []
        statements = self._cut("")
        if len(self.rest) > limits.STATEMENT_CHARACTERS:
            size = f"{limits.STATEMENT_CHARACTERS:,} characters"
            message = f"a statement is longer than {size}: is a semicolon or a quote missing?"
            raise InputError(message, self.name, self.line)
        return statements

    def finish(self) -> list[Statement]:
        """The statements that are left when the input ends."""
        statements = self._cut("\n")
        start = _statement_start(self.rest, lexer.codes_of(self.rest), 0)
        if start < len(self.rest):
            line = self.line + self.rest.count("\n", 0, start)
            statements.append(Statement(self.rest[start:].rstrip(" \t\r\n"), line, ""))
        return statements

    def _cut(self, ending: str) -> list[Statement]:
        text = "".join([self.rest, *self._arrived, ending])
        self._arrived, self._arrived_length = [], 0
        codes, delimiter = lexer.codes_of(text), lexer.codes_of(self._delimiter)
        statements: list[Statement] = []
        done = counted = self._guessed = 0
        while True:
            start = _statement_start(text, codes, done)
            if lexer.is_word(codes, start, lexer.word_end(codes, start), b"delimiter"):
                found = _DELIMITER.match(text, start)
                if found is not None:
                    self._delimiter, done = found[1], found.end()
                    delimiter = lexer.codes_of(self._delimiter)
                    continue
                if text.find("\n", start) < 0:
                    break
            soon = min(start + _SHORT_INSERT, len(codes))
            end = int(lexer.find_delimiter(codes, start, soon, delimiter))
            scanned = self._long_insert(text, codes, start) if end == lexer.UNCLOSED else None
            if scanned is not None:
                end = start + len(scanned.text)
            elif end == lexer.UNCLOSED and codes.find(delimiter, start) >= 0:
                end = lexer.find_delimiter(codes, start, len(codes), delimiter)
            if end == lexer.UNCLOSED:
                break
            self.line += text.count("\n", counted, start)
            counted, done = start, end + len(self._delimiter)
            if end > start:
                sql = text[start:end].rstrip(" \t\r\n") if scanned is None else scanned.text
                statements.append(Statement(sql, self.line, self._delimiter))
                statements[-1].scan = scanned
        self.line += text.count("\n", counted, done)
        self.rest = text[done:]
        return statements

    def _long_insert(self, text: str, codes: bytes, start: int) -> Scan | None:
        """Guess that the next `;` at a line's end closes an insert, and let its scan prove that."""
        if not self._scans_inserts or self._delimiter != ";" or start < self._guessed:
            return None
        end = codes.find(b";", start)
        while end >= 0 and not codes.startswith((b"\n", b"\r"), end + 1):
            end = codes.find(b";", end + 1)
        self._guessed = len(codes) if end < 0 else end
        try:
            scanned = scan(text[start : max(start, end)])
        except RouteError:
            return None
        is_one = ";" not in scanned.shape and not scanned.computed_cells
        return scanned if is_one and scanned.shape.endswith(ROWS_MARK) else None


def _statement_start(text: str, codes: bytes, index: int) -> int:
    start = lexer.statement_start(codes, index)
    # Files joined with cat keep their BOMs.
    return int(
        lexer.statement_start(codes, start + 1) if lexer.char_at(text, start) == _BOM else start
    )


def read_batches(chunks: Iterable[str], name: str) -> Iterator[list[Statement]]:
    """The statements, in the batches in which they arrive."""
    reader = ScriptReader(name)
    for chunk in chunks:
        yield reader.feed(chunk)
    yield reader.finish()


def read_statements(chunks: Iterable[str], name: str) -> Iterator[Statement]:
    for batch in read_batches(chunks, name):
        yield from batch
