"""PartitionByRangeDateHash: each period has a group of positions, and a hash picks one of them."""

# mypyc: compile

from shardroute.model.wallclock import DAY, iso
from shardroute.placement.date_format import DateFormat
from shardroute.placement.dated import Dated
from shardroute.placement.java import divide
from shardroute.placement.jump import jump
from shardroute.placement.positions import run, sequence
from shardroute.placement.zone import Zone
from shardroute.proxies.mycat.functions.between import RoutesBetween


class RangeDateHash(Dated, RoutesBetween):
    def __init__(
        self, date_format: DateFormat, zone: Zone, begin: int, days: int, group: int
    ) -> None:
        super().__init__(date_format, zone)
        self.begin = begin
        self.origin = zone.instant(begin)
        self.period = days * DAY
        self.group = group

    def step(self, time: int) -> int:
        return divide(self.zone.instant(time) - self.origin, self.period)

    def position_of(self, step: int) -> int:
        return step * self.group

    def _member(self, time: int) -> int:
        return jump(self.zone.instant(time) // 1000, self.group)

    def place_time(self, time: int) -> int:
        return self.position_of(self.step(time)) + self._member(time)

    def few_keys(self, keys: int, steps: int) -> bool:
        return keys < 16 * steps * self.group  # with more, the hash all but surely fills each group

    def reach_of_steps(self, first: int, last: int, size: int) -> int:
        return run(self.position_of(first), self.position_of(last + 1) - 1, size)

    def placed_steps(self, size: int) -> tuple[int | None, int | None]:
        return 0, max(size // self.group, 1) - 1

    def cycle(self) -> int:
        return 0

    def lap(self, size: int, now: int) -> tuple[int, int] | None:
        return self.lap_from(self.begin, size, now)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        first, last = self.step(self.read(low)), self.step(self.read(high))
        return sequence(self.position_of(first), self.position_of(last + 1) - 1, size)

    def explain(self, key: str) -> str:
        time = self.read(key)
        step, member = self.step(time), self._member(time)
        return (
            f"{iso(time)} is {self.days_between(self.begin, time)}, period {step}; "
            f"the jump hash of its {self.zone.instant(time) // 1000} epoch milliseconds "
            f"is {member}; {step} × {self.group} + {member} = {self.place_time(time)}"
        )
