"""Where an inserted row's key comes from: a cell, a sequence, or other cells."""

# mypyc: compile

from typing import Final

from mypy_extensions import i64

from shardroute.planning.run.cells import CellPlanner, cell_value
from shardroute.planning.run.generated import GeneratedKey
from shardroute.sql import lexer
from shardroute.sql.bound import BoundStatement
from shardroute.sql.constants import Constant
from shardroute.sql.scanner import cell_start
from shardroute.sql.values import UNKNOWN, Unknown, asks_for_number

SEQUENCE: Final = Unknown("the next value of a sequence")


class KeySource:
    """As it stands, a value that is not known."""

    def value(self, bound: BoundStatement, row: i64) -> object:
        return UNKNOWN

    def is_default(self, bound: BoundStatement, row: i64) -> bool:
        """Whether the row leaves it to the server."""
        return False


class LeftOut(KeySource):
    def is_default(self, bound: BoundStatement, row: i64) -> bool:
        return True


class Assigned(KeySource):
    """In INSERT … SET."""

    def __init__(self, constant: Constant) -> None:
        self.constant: Final = constant

    def value(self, bound: BoundStatement, row: i64) -> object:
        return self.constant.value(bound)


class Cell(KeySource):
    def __init__(self, index: i64, plan_cell: CellPlanner, sequence_words: str) -> None:
        self.index: Final = index
        self._plan_cell: Final = plan_cell
        self._sequence_words: Final = sequence_words

    def value(self, bound: BoundStatement, row: i64) -> object:
        scan = bound.scan
        value = cell_value(
            bound, cell_start(scan.codes, scan.rows[2 * row], self.index), self._plan_cell
        )
        return SEQUENCE if isinstance(value, str) and self._names_sequence(value) else value

    def _names_sequence(self, text: str) -> bool:
        words = self._sequence_words
        starts_alike = lexer.char_at(text, 0) | lexer.LOWER_CASE == lexer.char_at(words, 0)
        return starts_alike and text.lower().startswith(words)

    def is_default(self, bound: BoundStatement, row: i64) -> bool:
        codes = bound.scan.codes
        start = cell_start(codes, bound.scan.rows[2 * row], self.index)
        return lexer.is_word(codes, start, lexer.word_end(codes, start), b"default")


class Numbered(KeySource):
    """A key that gets the next number when it is left out or DEFAULT, and perhaps NULL or 0."""

    def __init__(self, given: KeySource, replaces_zero: bool) -> None:
        self.given: Final = given
        self._replaces_zero: Final = replaces_zero

    def value(self, bound: BoundStatement, row: i64) -> object:
        value = self.given.value(bound, row)
        if isinstance(value, Unknown):
            return SEQUENCE if self.given.is_default(bound, row) else value
        return SEQUENCE if self._replaces_zero and asks_for_number(value) else value


class Generated(KeySource):
    def __init__(self, key: GeneratedKey, inputs: list[KeySource]) -> None:
        self.key: Final = key
        self.inputs: Final = inputs

    def value(self, bound: BoundStatement, row: i64) -> object:
        return self.key.value([source.value(bound, row) for source in self.inputs])
