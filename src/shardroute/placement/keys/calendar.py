"""DATE(key) and YEAR(key), compared with a value."""

# mypyc: compile

from shardroute.model import wallclock
from shardroute.placement.keys.columns import KeyReader
from shardroute.placement.keys.keysets import KeySet
from shardroute.placement.keys.numbers import whole_edge
from shardroute.sql.bound import BoundStatement
from shardroute.sql.dates import read_date
from shardroute.sql.values import exact_number


class CalendarPart(KeyReader):
    """A function of a date key that is the same for a whole day or year."""

    def narrows_ranges(self, is_closed: bool) -> bool:
        return True

    def add_equal(self, value: object, keys: KeySet, bound: BoundStatement, carried: bool) -> bool:
        low = self.edge(value, True, False, bound, carried)
        high = self.edge(value, False, False, bound, carried)
        if low is None or high is None:
            return False
        keys.add_range(low, high)
        return True


class DayOfKey(CalendarPart):
    def edge(
        self, value: object, upward: bool, strict: bool, bound: BoundStatement, carried: bool
    ) -> int | None:
        moment = read_date(value)
        if moment is None:
            return None
        day = moment.time // wallclock.DAY
        # Servers differ on whether a time of day counts beside a DATE, so allow for both.
        is_strict = strict and moment.time % wallclock.DAY == 0 and not moment.slack
        if upward:
            return (day + 1 if is_strict else day) * wallclock.DAY
        return (day if is_strict else day + 1) * wallclock.DAY - 1


class YearOfKey(CalendarPart):
    def edge(
        self, value: object, upward: bool, strict: bool, bound: BoundStatement, carried: bool
    ) -> int | None:
        year = whole_edge(exact_number(value), upward, strict)
        # MySQL may read a number below 100 beside YEAR() as a two-digit year.
        if year is None or year < 101 or year > 10_000:
            return None
        return wallclock.midnight(year, 1, 1) if upward else wallclock.midnight(year + 1, 1, 1) - 1
