"""PartitionByMod: the remainder of a whole number, or of other text's hash code."""

# mypyc: compile

from mypy_extensions import i64

from shardroute.model.algorithm import KeyType
from shardroute.placement import java
from shardroute.placement.abilities import Cyclic
from shardroute.placement.counted import Counted
from shardroute.placement.positions import unsigned_remainders


class Mod(Counted, Cyclic):
    def __init__(self, count: int, hashes_text: bool) -> None:
        super().__init__(KeyType.NUMBER_OR_TEXT if hashes_text else KeyType.NUMBER, count)

    def place(self, key: str) -> int:
        remainder = self._remainder(key)
        if remainder >= 0:
            return int(remainder)
        if self.key_type is KeyType.NUMBER:
            raise java.unreadable(key, java.DIGITS_ONLY)
        return self.place_value(java.hash_code(key))

    def _remainder(self, key: str) -> i64:
        """The remainder of a whole number of any length, or -1 if `key` is not one."""
        count: i64 = self.count
        index = java.sign_length(key)
        length: i64 = len(key)
        number: i64 = 0
        while index < length:
            digit = java.digit(ord(key[index]))
            if digit < 0:
                return -1
            if number > 1 << 56:
                number %= count
            number = number * 10 + digit
            index += 1
        return number % count if length else -1

    def place_value(self, value: int) -> int:
        return (value if value >= 0 else -value) % self.count

    def reach(self, low: int, high: int, size: int) -> int:
        return unsigned_remainders(low, high, self.count, size)

    def cycle(self) -> int:
        return self.count

    def explain(self, key: str) -> str:
        result = f"mod {self.count} = {self.place(key)}"
        if self._remainder(key) < 0:
            code = int(java.hash_code(key))
            return f"{key!r} is not a whole number; its hash code is {code}; {abs(code)} {result}"
        if key.startswith("-"):
            return f"the sign of {key} is dropped; {key[1:]} {result}"
        return f"{key} {result}"
