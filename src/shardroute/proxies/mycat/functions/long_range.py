"""AutoPartitionByLong: each range of numbers has one position."""

# mypyc: compile

from shardroute.placement import java
from shardroute.placement.mapped import Mapped
from shardroute.placement.positions import sequence
from shardroute.placement.ranges import Ranges
from shardroute.proxies.mycat.functions.between import RoutesBetween


class LongRange(Mapped, RoutesBetween):
    def __init__(self, ranges: Ranges) -> None:
        super().__init__(ranges, java.LONG_MAX, java.DIGITS_ONLY)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        return sequence(self.place(low), self.place(high), size)
