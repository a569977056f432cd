"""What the functions that look a whole number up in a map file have in common."""

# mypyc: compile

from math import lcm
from typing import Final

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement import java
from shardroute.placement.abilities import Cyclic, Ranged, Selective
from shardroute.placement.ranges import Ranges

_STRETCHES_SHOWN: Final = 5


class Mapped(Algorithm, Ranged, Cyclic, Selective):
    def __init__(self, ranges: Ranges, most: int, advice: str) -> None:
        super().__init__(KeyType.NUMBER)
        self.ranges = ranges
        self.least = -most - 1  # of the Java type that keys are read into
        self.most = most
        self.advice = advice

    def read(self, key: str) -> int:
        number = java.read_integer(key, self.most)
        if number is None:
            raise java.unreadable(key, self.advice)
        return number

    def _readable(self, value: int) -> bool:
        return java.INT_MIN <= value <= java.INT_MAX or self.least <= value <= self.most

    def place(self, key: str) -> int:
        return self.ranges.place(self.read(key))

    def place_value(self, value: int) -> int:
        if not self._readable(value):
            raise java.unreadable(str(value), self.advice)
        return self.ranges.place(value)

    def reach(self, low: int, high: int, size: int) -> int:
        low = low if self._readable(low) else max(low, self.least)
        high = high if self._readable(high) else min(high, self.most)
        return self.ranges.reach(low, high, size) if low <= high else 0

    def possible(self, size: int) -> int:
        return self.reach(self.least, self.most, size)

    def _has_default(self, size: int) -> bool:
        return 0 <= self.ranges.otherwise.first < size

    def span(self, size: int) -> tuple[int | None, int | None]:
        stretches = self.ranges.placed(size)
        if self._has_default(size) or not stretches:
            return None, None
        first, last = stretches[0][0], stretches[-1][1]
        # A group that the list cuts short leaves some of its numbers without a node.
        while first < last and self.ranges.place(first) >= size:
            first += 1
        while last > first and self.ranges.place(last) >= size:
            last -= 1
        return first, last

    def lap(self, size: int, now: int) -> tuple[int, int] | None:
        edges = self.ranges.edges
        return (edges[0], edges[-1] - 1) if edges else None

    def next_edge(self, value: int) -> int | None:
        return self.ranges.next_edge(value)

    def cycle(self) -> int:
        return lcm(*[piece.width for piece in self.ranges.pieces])

    def accepted(self, size: int) -> str:
        stretches = self.ranges.placed(size)
        if self._has_default(size) or not stretches:
            return ""
        shown = [
            f"{low} to {high}" if low < high else str(low)
            for low, high in stretches[:_STRETCHES_SHOWN]
        ]
        return "keys " + ", ".join(shown) + (", …" if len(stretches) > len(shown) else "")

    def explain(self, key: str) -> str:
        return self.ranges.explain(self.read(key))
