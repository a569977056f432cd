"""PartitionByHotDate: recent days on the first node, and older ones in periods behind it."""

# mypyc: compile

from copy import copy

from shardroute.model.algorithm import Algorithm
from shardroute.model.errors import UnreadableKeyError
from shardroute.model.wallclock import DAY, HOUR, iso
from shardroute.placement.abilities import Clocked
from shardroute.placement.date_format import DateFormat
from shardroute.placement.dated import Dated
from shardroute.placement.java import divide
from shardroute.placement.positions import run, sequence
from shardroute.placement.zone import Zone
from shardroute.proxies.mycat.functions.between import RoutesBetween


class HotDate(Dated, Clocked, RoutesBetween):
    def __init__(self, date_format: DateFormat, zone: Zone, hot_days: int, days: int) -> None:
        super().__init__(date_format, zone)
        self.hot_days = hot_days
        self.days = days
        self.hot_time = hot_days * DAY
        self.period = days * DAY
        self.now: int | None = None

    def at(self, now: int) -> Algorithm:
        timed = copy(self)
        timed.now = now - now % 1000
        return timed

    def _now(self) -> int:
        if self.now is None:
            raise UnreadableKeyError("PartitionByHotDate needs the current time: give --now")
        return self.now

    def _age(self, time: int) -> int:
        return self.zone.instant(self._now()) - self.zone.instant(time)

    def step(self, time: int) -> int:
        age = self._age(time)
        if divide(age, DAY) < self.hot_days:
            return 0
        return -divide(age - self.hot_time, self.period) - 1

    def position_of(self, step: int) -> int:
        return -step

    def reach_of_steps(self, first: int, last: int, size: int) -> int:
        return run(-last, -first, size)

    def moves_with_zone(self, time: int) -> bool:
        return self.step(time - HOUR) != self.step(time + HOUR)

    def reach_in_any_zone(self, low: int, high: int, size: int) -> int:
        return self.reach_of_steps(self.step(low - HOUR), self.step(high + HOUR), size)

    def placed_steps(self, size: int) -> tuple[int | None, int | None]:
        return 1 - size, None

    def lap(self, size: int, now: int) -> tuple[int, int] | None:
        return self.lap_from(self.start_of(1 - size), size, now)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        oldest, end = self.place(low), self.read(high)
        if oldest == 0:
            return [0]
        if self._age(end) >= self.hot_time:
            return sequence(self.place_value(end), oldest, size)
        older = sequence(self.place_value(self._now() - self.hot_time), oldest, size)
        return [0, *older] if older else []

    def explain(self, key: str) -> str:
        time = self.read(key)
        position = self.place_time(time)
        story = f"{iso(time)} is {self.days_between(self._now(), time)}, the time now"
        if position == 0:
            return f"{story}; the last {self.hot_days} days and all later ones take position 0"
        return (
            f"{story}; behind the last {self.hot_days} days, "
            f"that is period {position} of {self.days} days each"
        )
