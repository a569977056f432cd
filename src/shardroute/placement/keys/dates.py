"""Key columns under a date function, which the proxy and MySQL each read in their own way."""

# mypyc: compile

from typing import Final

from shardroute.model import wallclock
from shardroute.model.algorithm import Algorithm, KeyFormat
from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.findings import Finding
from shardroute.model.reasons import Reason, Why, because
from shardroute.placement.abilities import Clocked, Remarking
from shardroute.placement.keys.columns import KeyColumn, KeyReader, KeySpec
from shardroute.placement.keys.keysets import KeySet
from shardroute.placement.keys.numbers import whole_edge
from shardroute.sql.bound import BoundStatement
from shardroute.sql.clocks import TimeSource
from shardroute.sql.dates import read_date
from shardroute.sql.definitions import Holds
from shardroute.sql.values import Moment, as_text, exact_number

_MAX_DAYS: Final = 2048


class DateColumn(KeyColumn):
    def __init__(self, spec: KeySpec, algorithm: Algorithm) -> None:
        super().__init__(spec, algorithm)
        holds = spec.declared.holds if spec.declared else None
        assert algorithm.key_format is not None
        self.format: Final[KeyFormat] = algorithm.key_format
        self.holds: Final = holds
        self._clocked: Final = algorithm if isinstance(algorithm, Clocked) else None
        self._last_timed: tuple[int, KeyColumn] | None = None
        self._day_tokens: Final[dict[str, int]] = {}
        self._has_no_time: Final = holds is Holds.DATE
        # Such a column compares as text or as a number, which is date order for some spellings.
        self.is_spelt: Final = holds is Holds.TEXT or holds is Holds.NUMBER

    def at(self, clock: TimeSource) -> KeyColumn:
        if self._clocked is None:
            return self
        now = clock.now()
        if not isinstance(now, Moment):
            need = "depends on the time: give --now, or --timezone to use the clock"
            raise RouteError(ErrorCode.CONFIG, f"the rule of `{self.table.name}` {need}")
        last = self._last_timed
        if last is None or last[0] != now.time:
            timed = DateColumn(self.spec, self._clocked.at(now.time))
            last = self._last_timed = (now.time, timed)
        return last[1]

    def narrows_ranges(self, is_closed: bool) -> bool:
        return True

    def reach_of_span(self, low: int, high: int) -> int:
        low, high = max(low, wallclock.FIRST), min(high, wallclock.LAST)
        return self.algorithm.reach(low, high, self.size) if low <= high else 0

    def why_not_narrowed(self) -> Reason:
        return because(Why.NOT_A_DATE, self.name, self.proxy.title)

    def holds_like(self, other: KeyColumn) -> bool:
        return isinstance(other, DateColumn) and other.holds is self.holds

    def is_date(self) -> bool:
        """Whether DATE() and YEAR() read the column as its rule does."""
        if self.holds is Holds.DATE or self.holds is Holds.DATETIME:
            return True
        pattern = self.format.pattern
        return self.format.sorts_as_text and pattern.startswith("yyyy") and "d" in pattern

    def show(self, value: int) -> int | str:
        return wallclock.iso(value)

    def key_of(self, value: int) -> str:
        return self.format.write(value)

    def time_of(self, text: str) -> int | None:
        """The proxy's reading or, where it has none, MySQL's."""
        time = self.format.read(self.handed_over(text))
        if time is not None:
            return time
        moment = read_date(text)
        return None if moment is None else moment.time

    def token_of_text(self, text: str) -> int:
        """Rows share few days, so each day's token is remembered, whatever time follows it."""
        day = text[: self.format.day_width + 1]
        token = self._day_tokens.get(day)
        if token is not None:
            return token
        time = self.time_of(text)
        if time is None:
            return self.algorithm.place(self.handed_over(text))
        token = self.token_of_value(time)
        has_room = self.format.day_width > 0 and len(self._day_tokens) < _MAX_DAYS
        if has_room and self._is_whole_day(day, time):
            self._day_tokens[day] = token
        return token

    def _is_whole_day(self, day: str, time: int) -> bool:
        """Whether the proxy reads `time` in `day`, and would in any key that starts so."""
        written = self.format.write(time)
        return day == written + " " or (day == written and len(day) <= self.format.day_width)

    def explain(self, key: object) -> str:
        if isinstance(key, str) and self.format.read(self.handed_over(key)) is None:
            self.token(key)
            reading = f"{key!r} does not fit {self.format.pattern}, so it is read as MySQL does"
            return f"{reading}; {super().explain(self.time_of(key))}"
        return super().explain(key)

    def stored(self, value: object) -> int | str | None:
        return value.time if isinstance(value, Moment) else as_text(value)

    def _agreed_time(self, value: object) -> int | None:
        """The time in a value, unless it has none or two."""
        if isinstance(value, Moment):
            return value.time
        text = value if isinstance(value, str) else as_text(value)
        if text is None:
            return None
        proxy, mysql = self.format.read(self.handed_over(text)), read_date(text)
        if mysql is not None:
            agree = proxy is None or proxy == self.format.truncate(mysql.time)
            return mysql.time if agree else None
        # MySQL cannot read '201903' as a date, so the column holds such spellings.
        return proxy if proxy is not None and self.format.write(proxy) == text else None

    def add_equal(self, value: object, keys: KeySet, bound: BoundStatement, carried: bool) -> bool:
        if not isinstance(value, str):
            is_number = isinstance(value, int) and self.holds is not Holds.TEXT
            if not is_number and (self.is_spelt or not isinstance(value, Moment)):
                return False
        time = self._agreed_time(value)
        if time is not None:
            keys.numbers.append(time)
            return True
        text, mysql = str(value), read_date(value)
        if mysql is None:
            keys.add_text(text)
        else:
            self.add_both_readings(text, mysql.time, keys)
        self.note_ambiguity(text, bound)
        # A server may still make a date of it, as MariaDB does of '2019-03-15 noon'.
        return mysql is not None or not carried

    def edge(self, value: object, upward: bool, strict: bool, carried: bool) -> int | None:
        time = self._agreed_time(value) if isinstance(value, (str, int, Moment)) else None
        if time is None or not self._compares_as_date(value, time):
            return None
        if not upward:
            return time - 1 if strict else time
        time = time + 1 if strict else time
        return time + -time % wallclock.DAY if self._has_no_time and not carried else time

    def _compares_as_date(self, value: object, time: int) -> bool:
        if self.is_spelt:
            is_typed = isinstance(value, str) or self.holds is Holds.NUMBER
            return is_typed and self.format.sorts_as_text and self.format.write(time) == str(value)
        return self.format.sorts_as_text or read_date(value) is not None

    def note_ambiguity(self, value: object, bound: BoundStatement) -> None:
        for finding in self._ambiguities(value):
            bound.note(finding)

    def _ambiguities(self, value: object) -> list[Finding]:
        if not isinstance(value, (str, int)) or self._agreed_time(value) is not None:
            return []
        text = str(value)
        proxy, mysql = self.format.read(self.handed_over(text)), read_date(text)
        if proxy is None:
            return []
        return [self.ambiguity(text, wallclock.iso(proxy), str(mysql or "no valid date"))]

    def has_findings(self, keys: KeySet) -> bool:
        return True

    def findings(self, key: object) -> list[Finding]:
        time = self.time_of(key) if isinstance(key, str) else key
        algorithm = self.algorithm
        remark = (
            algorithm.remark(time)
            if isinstance(time, int) and isinstance(algorithm, Remarking)
            else None
        )
        findings = self._ambiguities(key) if isinstance(key, str) else []
        return findings if remark is None else [*findings, remark]


class CalendarPart(KeyReader):
    """A function of a date key that is the same for a whole day or year."""

    def narrows_ranges(self, is_closed: bool) -> bool:
        return True

    def add_equal(self, value: object, keys: KeySet, bound: BoundStatement, carried: bool) -> bool:
        low, high = self.edge(value, True, False, carried), self.edge(value, False, False, carried)
        if low is None or high is None:
            return False
        keys.add_range(low, high)
        return True


class DayOfKey(CalendarPart):
    def edge(self, value: object, upward: bool, strict: bool, carried: bool) -> int | None:
        moment = read_date(value)
        if moment is None:
            return None
        day = moment.time // wallclock.DAY
        # Servers differ on whether a time of day counts beside a DATE, so allow for both.
        is_strict = strict and moment.time % wallclock.DAY == 0
        if upward:
            return (day + 1 if is_strict else day) * wallclock.DAY
        return (day if is_strict else day + 1) * wallclock.DAY - 1


class YearOfKey(CalendarPart):
    def edge(self, value: object, upward: bool, strict: bool, carried: bool) -> int | None:
        year = whole_edge(exact_number(value), upward, strict)
        # MySQL may read a number below 100 beside YEAR() as a two-digit year.
        if year is None or year < 101 or year > 10_000:
            return None
        return wallclock.midnight(year, 1, 1) if upward else wallclock.midnight(year + 1, 1, 1) - 1
