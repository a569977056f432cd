"""PartitionByString: the hash of a slice of the key picks a slot."""

# mypyc: compile

from shardroute.model.algorithm import KeyType
from shardroute.placement.java import code_units, hash_units
from shardroute.placement.slots import SLOTS, Slotted


class StringSlot(Slotted):
    def __init__(self, lengths: list[int], start: int, end: int) -> None:
        super().__init__(KeyType.TEXT, lengths)
        self.start = start  # counts from the key's end if negative
        self.end = end  # and so does this, also if zero

    def _slice(self, length: int) -> tuple[int, int]:
        start = self.start if self.start >= 0 else max(length + self.start, 0)
        end = min(self.end, length) if self.end > 0 else max(length + self.end, 0)
        return start, end

    def _slot(self, units: str) -> int:
        start, end = self._slice(len(units))
        return int(hash_units(units, start, end) & (SLOTS - 1))

    def place(self, key: str) -> int:
        return self.owners[self._slot(code_units(key))]

    def explain(self, key: str) -> str:
        units = code_units(key)
        start, end = self._slice(len(units))
        slot = self.explain_slot(self._slot(units))
        return f"the slice of {key!r} is {units[start:end]!r}, whose hash mod {SLOTS} is {slot}"
