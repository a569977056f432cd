"""PartitionByRangeMod: each range of numbers is dealt by remainder over a group of positions."""

from shardroute.algorithms import java
from shardroute.algorithms.mapped import Mapped
from shardroute.algorithms.positions import sequence
from shardroute.algorithms.ranges import Ranges


class RangeMod(Mapped):
    def __init__(self, ranges: Ranges) -> None:
        super().__init__(ranges, java.LONG_MAX, java.DIGITS_ONLY)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        start = self.ranges.find(self.read(low))
        end = self.ranges.find(self.read(high))
        return sequence(start.first, end.first + end.width - 1, size)
