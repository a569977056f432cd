"""A scanned statement with its parameters and its time: all that a plan needs to give a route."""

# mypyc: compile

from bisect import bisect_left
from typing import Final

from mypy_extensions import i64, mypyc_attr

from shardroute.model.findings import Finding
from shardroute.model.hints import Hint
from shardroute.sql import lexer
from shardroute.sql.clocks import Clock, TimeSource, Zones
from shardroute.sql.parameters import (
    Expansion,
    checked_params,
    has_lists,
    in_order,
    members,
    parameter_name,
)
from shardroute.sql.scanner import Scan, scan
from shardroute.sql.values import (
    UNKNOWN,
    Moment,
    Unknown,
    from_python,
    read_bare_item,
    read_literal,
)


@mypyc_attr(acyclic=True, free_list_len=1)
class BoundStatement(TimeSource):
    def __init__(self, scan: Scan, params: object, clock: Clock) -> None:
        self.scan: Final = scan
        self.sql = scan.text
        self.params: Final = params  # None, a list or a dict: see `checked_params`
        # Drivers that take %s pass the text through Python's % operator, which halves each %%.
        starts = scan.parameters
        self.is_formatted = scan.text[starts[0]] == "%" if starts else params is not None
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
        part._now, part.is_formatted = self.now(), self.is_formatted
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
        mark = lexer.placeholder_in(self.scan.codes, start)
        if mark >= 0:
            return (
                self._unbound(mark) if self.params is None else from_python(self._parameter(mark))
            )
        value = read_literal(self.scan, start, end)
        return value.replace("%%", "%") if self.is_formatted and isinstance(value, str) else value

    def list_values(self, slot: i64) -> list[object]:
        """The values of an IN list. A parameter in it may be bound to several."""
        codes = self.scan.codes
        index: i64 = self.scan.slots[2 * slot]
        stop: i64 = self.scan.slots[2 * slot + 1]
        values: list[object] = []
        while index < stop:
            start = lexer.blank_end(codes, index)
            bare = read_bare_item(self.scan, start)
            if bare is not None:
                values.append(bare)
                index = lexer.bare_item_end(codes, start) + 1
                continue
            end = lexer.literal_end(codes, start)
            index = lexer.blank_end(codes, end) + 1
            mark = -1 if self.params is None else lexer.placeholder_in(codes, start)
            given = members(self._parameter(mark)) if mark >= 0 else None
            if given is None:
                values.append(self.value(start, end))
            else:
                values += [from_python(item) for item in given]
        return values

    def _parameter(self, start: i64) -> object:
        params = self.params
        if isinstance(params, list):
            return params[bisect_left(self.scan.parameters, start)]
        assert isinstance(params, dict)
        return params[parameter_name(self.scan, start)]

    def _unbound(self, start: i64) -> Unknown:
        name = parameter_name(self.scan, start)
        return Unknown(f"parameter {name or bisect_left(self.scan.parameters, start) + 1}")


def bind(scanned: Scan, params: object, clock: Clock) -> BoundStatement:
    """The statement with the parameters that a caller gave. Raises RouteError.

    If a list among them is spelt out, it has another scan, and `sql` is the caller's text.
    """
    given = None if params is None else checked_params(scanned, params)
    if given is None or not has_lists(in_order(scanned, given)):
        return BoundStatement(scanned, given, clock)
    expansion = Expansion(scanned, given)
    if expansion.text == scanned.text:
        return BoundStatement(scanned, given, clock)
    bound = BoundStatement(scan(expansion.text), expansion.params, clock)
    bound.sql = scanned.text
    return bound


def has_named_parameters(scan: Scan) -> bool:
    return bool(scan.parameters) and parameter_name(scan, scan.parameters[0]) != ""
