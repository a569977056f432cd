"""The time that NOW() stands for."""

# mypyc: compile

import datetime as dt
import time
from typing import Final

from shardroute.model import wallclock
from shardroute.sql.values import Moment, Unknown

_NO_CLOCK: Final = Unknown("the time (give --now or --timezone)")


class TimeSource:
    def now(self) -> Moment | Unknown:
        """To the second."""
        raise NotImplementedError


class Clock(TimeSource):
    """A fixed time, else the time in a known zone, else none."""

    def __init__(self, fixed: dt.datetime | None, zone: dt.tzinfo | None) -> None:
        self.fixed: Final = fixed
        self.zone: Final = zone
        self._last: tuple[int, Moment] | None = None

    def now(self) -> Moment | Unknown:
        if self.fixed is None and self.zone is None:
            return _NO_CLOCK
        second = int(time.time()) if self.fixed is None else 0
        reading = self._last
        if reading is None or reading[0] != second:
            now = self.fixed or dt.datetime.fromtimestamp(second, self.zone)
            if now.tzinfo is not None and self.zone is not None:
                try:
                    now = now.astimezone(self.zone)
                except OverflowError:  # within hours of the calendar's ends
                    return _NO_CLOCK
            wall = wallclock.from_datetime(now)
            reading = self._last = (second, Moment(wall - wall % wallclock.SECOND, True))
        return reading[1]

    def stopped(self) -> "Clock":
        """One that stays at the present time, for a job that must place all its rows alike."""
        return Clock(self.fixed or (dt.datetime.now(self.zone) if self.zone else None), self.zone)
