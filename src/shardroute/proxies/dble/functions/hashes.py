"""Hash, StringHash and jumpStringHash. All three put NULL on the first node."""

# mypyc: compile

from typing import Final

from mypy_extensions import i64

from shardroute.model.algorithm import KeyType
from shardroute.placement import java
from shardroute.placement.abilities import Cyclic, PlacesNull
from shardroute.placement.counted import Counted
from shardroute.placement.jump import jump
from shardroute.placement.positions import run
from shardroute.placement.slots import Slice, Slotted
from shardroute.placement.undecided import OneOf
from shardroute.proxies.dble.functions.nulls import explain_null, is_null

_LOW_HALF: Final = 0xFFFF_FFFF


def _hash(units: str) -> int:
    """Base 31, wrapping at 64 bits. It is worked in halves, so that no product overflows."""
    high: i64 = 0
    low: i64 = 0
    index: i64 = 0
    length: i64 = len(units)
    while index < length:
        low = low * 31 + ord(units[index])
        high = (high * 31 + (low >> 32)) & _LOW_HALF
        low &= _LOW_HALF
        index += 1
    return int(java.to_int(high) * (1 << 32) + low)


def _explain_hash(key: str, part: str) -> str:
    return f"the slice of {key!r} is {part!r}, whose hash is {_hash(part)}"


class NumberHash(Slotted, Cyclic, PlacesNull):
    def __init__(self, lengths: list[int]) -> None:
        super().__init__(KeyType.NUMBER, lengths)

    def place(self, key: str) -> int:
        return 0 if is_null(key) else self.owners[java.read_long(key) % len(self.owners)]

    def place_value(self, value: int) -> int:
        if not java.fits_long(value):
            raise java.unreadable(str(value), java.DIGITS_ONLY)
        return self.owners[value % len(self.owners)]

    def place_null(self) -> int:
        return 0

    def reach(self, low: int, high: int, size: int) -> int:
        low, high = max(low, java.LONG_MIN), min(high, java.LONG_MAX)
        if low > high:
            return 0
        total = len(self.owners)
        if high - low >= total:
            return self.possible(size)
        first, last = self.owners[low % total], self.owners[high % total]
        if low % total <= high % total:
            return run(first, last, size)
        return run(first, self.owners[-1], size) | run(0, last, size)

    def cycle(self) -> int:
        return len(self.owners)

    def explain(self, key: str) -> str:
        if is_null(key):
            return explain_null(0)
        value, total = java.read_long(key), len(self.owners)
        return f"{value} mod {total} is {self.explain_slot(value % total)}"


class StringHash(Slotted, PlacesNull):
    def __init__(self, lengths: list[int], part: Slice) -> None:
        super().__init__(KeyType.TEXT, lengths)
        self.slice = part

    def place(self, key: str) -> int:
        if is_null(key):
            return 0
        return self.owners[_hash(self.slice.of(java.code_units(key))) % len(self.owners)]

    def place_null(self) -> int:
        return 0

    def explain(self, key: str) -> str:
        if is_null(key):
            return explain_null(0)
        part, total = self.slice.of(java.code_units(key)), len(self.owners)
        slot = self.explain_slot(_hash(part) % total)
        return f"{_explain_hash(key, part)}; that mod {total} is {slot}"


class JumpStringHash(Counted, PlacesNull):
    def __init__(self, count: int, part: Slice) -> None:
        super().__init__(KeyType.TEXT, count)
        self.slice = part

    def place(self, key: str) -> int:
        return 0 if is_null(key) else jump(_hash(self.slice.of(java.code_units(key))), self.count)

    def place_null(self) -> int:
        return 0

    def explain(self, key: str) -> str:
        if is_null(key):
            return explain_null(0)
        story = _explain_hash(key, self.slice.of(java.code_units(key)))
        return f"{story}; its jump hash over {self.count} buckets is {self.place(key)}"


class OneOfJumps(OneOf, PlacesNull):
    """jumpStringHash with the default slice of a release that is not known."""

    def place_null(self) -> int:
        return 0
