"""PartitionDirectBySubString: part of the key is the position itself."""

# mypyc: compile

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.model.errors import UnreadableKeyError
from shardroute.placement import java
from shardroute.placement.positions import only, run


class SubString(Algorithm):
    def __init__(self, start: int, length: int, count: int, default: int) -> None:
        super().__init__(KeyType.TEXT)
        self.start = start
        self.end = start + length
        self.count = count  # numbers from here on take the default, if this is positive
        self.default = default

    def _part(self, key: str) -> str:
        return f"characters {self.start + 1} to {self.end} of {key!r}"

    def _number(self, key: str) -> int:
        units = java.code_units(key)
        number = java.read_integer(units[self.start : self.end], java.INT_MAX)
        if number is None or len(units) < self.end:
            raise UnreadableKeyError(f"{self._part(key)} must be there, and be a whole number")
        return number

    def place(self, key: str) -> int:
        number = self._number(key)
        return self.default if 0 < self.count <= number else number

    def possible(self, size: int) -> int:
        if self.count <= 0:
            return run(0, size - 1, size)
        return run(0, self.count - 1, size) | only(self.default, size)

    def explain(self, key: str) -> str:
        number = self._number(key)
        read = f"{self._part(key)} read as {number}"
        if 0 < self.count <= number:
            return f"{read}, which is not below {self.count}; the default is {self.default}"
        return f"{read}, which is the position"
