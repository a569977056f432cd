"""PartitionByRangeMod: each range of numbers is dealt by remainder over a group of positions."""

# mypyc: compile

from shardroute.placement import java
from shardroute.placement.mapped import Mapped
from shardroute.placement.positions import sequence
from shardroute.placement.ranges import Ranges
from shardroute.proxies.mycat.functions.between import RoutesBetween


class RangeMod(Mapped, RoutesBetween):
    def __init__(self, ranges: Ranges) -> None:
        super().__init__(ranges, java.LONG_MAX, java.DIGITS_ONLY)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        start = self.ranges.find(self.read(low))
        end = self.ranges.find(self.read(high))
        return sequence(start.first, end.first + end.width - 1, size)
