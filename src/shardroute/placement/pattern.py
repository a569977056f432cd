"""A number's remainder is looked up in ranges; other text has a default."""

# mypyc: compile

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement import java
from shardroute.placement.abilities import Cyclic
from shardroute.placement.positions import only
from shardroute.placement.ranges import Ranges


def _all_digits(key: str) -> bool:
    return not key or (key.isascii() and key.isdigit())


class Pattern(Algorithm, Cyclic):
    def __init__(self, ranges: Ranges, modulus: int, default: int) -> None:
        super().__init__(KeyType.NUMBER_OR_TEXT)
        self.ranges = ranges
        self.modulus = modulus
        self.default = default

    def place(self, key: str) -> int:
        return self.place_value(java.read_long(key)) if _all_digits(key) else self.default

    def place_value(self, value: int) -> int:
        if value < 0:  # the sign makes it text
            return self.default
        if not java.fits_long(value):
            raise java.unreadable(str(value), java.DIGITS_ONLY)
        return self.ranges.place(value % self.modulus)

    def reach(self, low: int, high: int, size: int) -> int:
        reached = only(self.default, size) if low < 0 else 0
        low = max(low, 0)
        high = min(high, java.LONG_MAX)
        if low > high:
            return reached
        first = low % self.modulus
        last = first + min(high - low, self.modulus - 1)
        if last >= self.modulus:
            reached |= self.ranges.reach(0, last - self.modulus, size)
        return reached | self.ranges.reach(first, min(last, self.modulus - 1), size)

    def possible(self, size: int) -> int:
        return self.reach(-1, self.modulus, size)

    def cycle(self) -> int:
        return self.modulus

    def explain(self, key: str) -> str:
        if not _all_digits(key):
            return f"{key!r} is not all digits, and the default is {self.default}"
        remainder = java.read_long(key) % self.modulus
        return f"{key} mod {self.modulus} = {remainder}; {self.ranges.explain(remainder)}"
