"""PartitionByLong: the low ten bits of a number pick a slot."""

# mypyc: compile

from typing import Final

from mypy_extensions import i64

from shardroute.model.algorithm import KeyType
from shardroute.placement import java
from shardroute.placement.abilities import Cyclic
from shardroute.placement.positions import run, sequence
from shardroute.placement.slots import Slotted
from shardroute.proxies.mycat.functions.between import RoutesBetween

SLOTS: Final = 1024


class LongSlot(Slotted, Cyclic, RoutesBetween):
    def __init__(self, lengths: list[int], folds: bool) -> None:
        super().__init__(KeyType.NUMBER, lengths)
        self.folds = folds  # whether the upper 32 bits are mixed into the lower

    def _slot(self, value: i64) -> i64:
        return (value ^ (value >> 32) if self.folds else value) & (SLOTS - 1)

    def place(self, key: str) -> int:
        return self.owners[self._slot(java.read_long(key))]

    def place_value(self, value: int) -> int:
        if not java.fits_long(value):
            raise java.unreadable(str(value), java.DIGITS_ONLY)
        return self.owners[self._slot(value)]

    def reach(self, low: int, high: int, size: int) -> int:
        low = max(low, java.LONG_MIN)
        high = min(high, java.LONG_MAX)
        reached = 0
        # An aligned block of 2^n numbers fills an aligned block of slots, folded or not.
        while low <= high:
            width = SLOTS
            while low % width or low + width - 1 > high:
                width >>= 1
            if width == SLOTS:
                return self.possible(size)
            first = int(self._slot(low)) & -width
            reached |= run(self.owners[first], self.owners[first + width - 1], size)
            low += width
        return reached & self.used

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        return sequence(self.place(low), self.place(high), size)

    def cycle(self) -> int:
        return SLOTS

    def explain(self, key: str) -> str:
        value = java.read_long(key)
        slot = int(self._slot(value))
        folded = " XOR its upper 32 bits," if slot != value % SLOTS else ""
        return f"{value}{folded} mod {SLOTS} is {self.explain_slot(slot)}"
