"""A scanned statement with its parameters and its time: all that a plan needs to give a route."""

# mypyc: compile

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Final

from mypy_extensions import i64

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.findings import Finding
from shardroute.model.hints import Hint
from shardroute.sql import lexer
from shardroute.sql.clocks import Clock, TimeSource, Zones
from shardroute.sql.scanner import Scan
from shardroute.sql.values import UNKNOWN, Moment, Unknown, from_python, read_literal


class BoundStatement(TimeSource):
    def __init__(self, scan: Scan, params: object, clock: Clock) -> None:
        self.scan: Final = scan
        self.params: Final = params  # None, a list or a dict: see `checked_params`
        self.clock: Final = clock
        self.notes: list[Finding] | None = None
        self.hint: Hint | None = None
        self._now: Moment | Unknown | None = None

    def now(self) -> Moment | Unknown:
        """The same throughout the statement."""
        if self._now is None:
            self._now = self.clock.now()
        return self._now

    def zones(self) -> Zones:
        return self.clock.zones()

    def note(self, finding: Finding) -> None:
        if self.notes is None:
            self.notes = []
        self.notes.append(finding)

    def part(self, scan: Scan, start: int, end: int) -> "BoundStatement":
        """The resolution of `scan`, which was cut from this statement's `start` to `end`."""
        part = BoundStatement(scan, self.params_between([start, end]), self.clock)
        part._now = self.now()
        return part

    def params_between(self, spans: list[int]) -> object:
        """The parameters that go with some spans of the text."""
        params = self.params
        if not isinstance(params, list):
            return params
        starts = self.scan.parameters
        chosen: list[object] = []
        for index in range(0, len(spans), 2):
            first = bisect_left(starts, spans[index])
            chosen += params[first : bisect_left(starts, spans[index + 1])]
        return chosen

    def slot(self, slot: i64) -> object:
        slots = self.scan.slots
        start: i64 = slots[2 * slot]
        end: i64 = slots[2 * slot + 1]
        # In broken SQL, sqlglot may take a whole list for a function's argument.
        return (
            self.value(start, end) if lexer.literal_end(self.scan.codes, start) == end else UNKNOWN
        )

    def value(self, start: i64, end: i64) -> object:
        if not self._is_parameter(start):
            return read_literal(self.scan, start, end)
        if self.params is None:
            return self._unbound(start, end)
        return from_python(self._parameter(start, end))

    def list_values(self, slot: i64) -> list[object]:
        """The values of an IN list. A parameter in it may be bound to several."""
        codes = self.scan.codes
        index: i64 = self.scan.slots[2 * slot]
        stop: i64 = self.scan.slots[2 * slot + 1]
        values: list[object] = []
        while index < stop:
            start = lexer.blank_end(codes, index)
            end = lexer.literal_end(codes, start)
            index = lexer.blank_end(codes, end) + 1
            if self.params is not None and self._is_parameter(start):
                given = self._parameter(start, end)
                if isinstance(given, (list, tuple, set, frozenset)):
                    values += [from_python(item) for item in given]
                    continue
            values.append(self.value(start, end))
        return values

    def _is_parameter(self, start: i64) -> bool:
        char = lexer.code_at(self.scan.codes, start)
        return char == lexer.QUESTION or char == lexer.PERCENT or char == lexer.COLON

    def _parameter(self, start: i64, end: i64) -> object:
        params = self.params
        if isinstance(params, list):
            return params[bisect_left(self.scan.parameters, start)]
        assert isinstance(params, dict)
        return params[_parameter_name(self.scan, start)]

    def _unbound(self, start: i64, end: i64) -> Unknown:
        name = _parameter_name(self.scan, start)
        return Unknown(f"parameter {name or bisect_left(self.scan.parameters, start) + 1}")


def checked_params(scan: Scan, params: object) -> object:
    """The parameters as a list or a dict of their own, with one for each placeholder."""
    starts = scan.parameters
    if isinstance(params, (list, tuple)) or (
        isinstance(params, Sequence) and not isinstance(params, (str, bytes))
    ):
        given = list(params)
        if not given:
            return None
        if len(given) != len(starts):
            counts = f"{len(starts)} placeholder(s), but {len(given)} parameter(s) were given"
            raise RouteError(ErrorCode.SYNTAX, f"the statement has {counts}")
        return given
    if not isinstance(params, Mapping):
        raise TypeError("params must be a sequence or a mapping")
    named = dict(params)
    if not named:
        return None
    for start in starts:
        name = _parameter_name(scan, start)
        if name not in named:
            wanted = f"parameter `{name}`" if name else "this placeholder, which has no name"
            raise scan.syntax_error(f"no value was given for {wanted}", start)
    return named


def _parameter_name(scan: Scan, start: i64) -> str:
    text, codes = scan.text, scan.codes
    if lexer.code_at(codes, start) == lexer.COLON:
        return text[start + 1 : lexer.word_end(codes, start + 1)]
    if (
        lexer.code_at(codes, start) == lexer.PERCENT
        and lexer.code_at(codes, start + 1) == lexer.OPEN
    ):
        return text[start + 2 : lexer.word_end(codes, start + 2)]
    return ""


def has_named_parameters(scan: Scan) -> bool:
    return bool(scan.parameters) and _parameter_name(scan, scan.parameters[0]) != ""
