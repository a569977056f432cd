"""PartitionByCRC32PreSlot: a checksum picks one of 102,400 slots, which are dealt out in runs."""

# mypyc: compile

from typing import Final
from zlib import crc32

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement.abilities import AddsColumn, ExtraColumn
from shardroute.placement.ranges import Ranges

SLOTS: Final = 102_400


def equal_runs(count: int) -> list[tuple[int, int, int]]:
    """The first slot, last slot and position of each run. The last takes what is left over."""
    length = SLOTS // count
    runs = [(index * length, (index + 1) * length - 1, index) for index in range(count - 1)]
    return [*runs, ((count - 1) * length, SLOTS - 1, count - 1)]


def _slot(key: str) -> int:
    return crc32(key.encode("utf-8", "replace")) % SLOTS


class Crc32Slot(Algorithm, AddsColumn):
    def __init__(self, slots: Ranges) -> None:
        super().__init__(KeyType.TEXT)
        self.slots = slots

    def place(self, key: str) -> int:
        return self.slots.place(_slot(key))

    def possible(self, size: int) -> int:
        return self.slots.reach(0, SLOTS - 1, size)

    def extra_column(self) -> ExtraColumn:
        return ExtraColumn("_slot", "int")

    def extra_value(self, key: str) -> str:
        return str(_slot(key))

    def explain(self, key: str) -> str:
        slot = _slot(key)
        return f"the CRC-32 of {key!r} mod {SLOTS} is slot {slot}; {self.slots.explain(slot)}"
