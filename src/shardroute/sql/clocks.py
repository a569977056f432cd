"""The time that NOW() stands for, and the zones that a statement's times are in."""

# mypyc: compile

import datetime as dt
import re
import time
import zoneinfo
from typing import Final

from mypy_extensions import mypyc_attr

from shardroute.model import wallclock
from shardroute.sql.values import Moment, Unknown

# For a session whose time_zone was set to something that cannot be worked out here.
UNKNOWN_ZONE: Final = "?"

_NO_CLOCK: Final = Unknown("the time (give --now or --timezone)")
_NO_SESSION_CLOCK: Final = Unknown("the time in the session's zone")
_OFFSET: Final = re.compile(r"([-+])(0?[0-9]|1[0-4]):([0-5]?[0-9])")
_LEAST_OFFSET: Final = -14 * wallclock.HOUR
_GREATEST_OFFSET: Final = 14 * wallclock.HOUR


@mypyc_attr(acyclic=True)
class TimeSource:
    def now(self) -> Moment | Unknown:
        """In the server's zone, to the second."""
        raise NotImplementedError

    def zones(self) -> "Zones":
        return SERVER_ZONE_ONLY

    def session_now(self) -> Moment | Unknown:
        """What NOW() gives."""
        now, zones = self.now(), self.zones()
        if isinstance(now, Unknown) or not zones.may_differ:
            return now
        earliest, latest = converted(now.time, zones.server, zones.session)
        return Moment(earliest, True) if earliest == latest else _NO_SESSION_CLOCK


class Zones:
    """The server's zone, in which keys are placed, and the session's. None if unknown."""

    def __init__(self, server: dt.tzinfo | None, setting: str) -> None:
        self.server: Final = server
        self.setting: Final = setting
        is_set = setting.upper() not in ("", "SYSTEM", "DEFAULT")
        self.session: Final = zone_named(setting) if is_set else server
        self.may_differ: Final = is_set and (server is None or self.session != server)


SERVER_ZONE_ONLY: Final = Zones(None, "")


class Clock(TimeSource):
    """A fixed time, else the time in a known zone, else none.

    `session_zone` is the text that `SET time_zone` gave, "" if there was none, or UNKNOWN_ZONE.
    """

    def __init__(
        self, fixed: dt.datetime | None, zone: dt.tzinfo | None, session_zone: str = ""
    ) -> None:
        self.fixed: Final = fixed
        self.zone: Final = zone
        self.session_zone: Final = session_zone
        self._zones: Final = Zones(zone, session_zone)
        self._last: tuple[int, Moment] | None = None

    def zones(self) -> Zones:
        return self._zones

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
        fixed = self.fixed or (dt.datetime.now(self.zone) if self.zone else None)
        return Clock(fixed, self.zone, self.session_zone)


def zone_named(setting: str) -> dt.tzinfo | None:
    """The zone that MySQL means by '+08:00' or 'Asia/Shanghai'."""
    if found := _OFFSET.fullmatch(setting):
        offset = dt.timedelta(hours=int(found[2]), minutes=int(found[3]))
        return dt.timezone(-offset if found[1] == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(setting)
    except (KeyError, ValueError, OSError):
        return None


def converted(time: int, source: dt.tzinfo | None, target: dt.tzinfo | None) -> tuple[int, int]:
    """The earliest and latest wall-clock time in `target` that one in `source` can be.

    They differ if a zone is unknown, or if `source` repeats or skips that hour.
    """
    try:
        wall = wallclock.to_datetime(time)
        if source is None:
            instants = [time - _GREATEST_OFFSET, time - _LEAST_OFFSET]
        else:
            readings = [wall.replace(tzinfo=source, fold=fold) for fold in (0, 1)]
            instants = [wallclock.from_datetime(each.astimezone(dt.UTC)) for each in readings]
        if target is None:
            return min(instants) + _LEAST_OFFSET, max(instants) + _GREATEST_OFFSET
        in_utc = [wallclock.to_datetime(each).replace(tzinfo=dt.UTC) for each in instants]
        walls = [wallclock.from_datetime(each.astimezone(target)) for each in in_utc]
    except OverflowError:  # at the calendar's ends, far outside what a TIMESTAMP holds
        return time, time
    return min(walls), max(walls)
