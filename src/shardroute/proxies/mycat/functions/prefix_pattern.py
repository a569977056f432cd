"""PartitionByPrefixPattern: the sum of the first characters is looked up in ranges."""

# mypyc: compile

from mypy_extensions import i64

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement.java import code_units
from shardroute.placement.ranges import Ranges


class PrefixPattern(Algorithm):
    def __init__(self, ranges: Ranges, modulus: int, length: int) -> None:
        super().__init__(KeyType.TEXT)
        self.ranges = ranges
        self.modulus = modulus
        self.length = length

    def _sum(self, key: str) -> int:
        units = code_units(key)
        index: i64 = min(self.length, len(units))
        total: i64 = 0
        while index > 0:
            index -= 1
            total += ord(units[index])
        return int(total)

    def place(self, key: str) -> int:
        return self.ranges.place(self._sum(key) % self.modulus)

    def possible(self, size: int) -> int:
        return self.ranges.reach(0, self.modulus - 1 if self.length > 0 else 0, size)

    def explain(self, key: str) -> str:
        total = self._sum(key)
        remainder = total % self.modulus
        return (
            f"the codes of the first {self.length} characters of {key!r} add up to {total}; "
            f"{total} mod {self.modulus} = {remainder}; {self.ranges.explain(remainder)}"
        )
