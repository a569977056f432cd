"""AutoPartitionByLong: each range of numbers has one position."""

from shardroute.algorithms import java
from shardroute.algorithms.mapped import Mapped
from shardroute.algorithms.positions import sequence
from shardroute.algorithms.ranges import Ranges


class LongRange(Mapped):
    def __init__(self, ranges: Ranges) -> None:
        super().__init__(ranges, java.LONG_MAX, java.DIGITS_ONLY)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        return sequence(self.place(low), self.place(high), size)
