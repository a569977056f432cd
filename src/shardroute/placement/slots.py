"""What the functions that deal 1,024 slots out in runs have in common."""

# mypyc: compile

from typing import Final

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement.positions import run

SLOTS: Final = 1024


class Slotted(Algorithm):
    def __init__(self, key_type: KeyType, lengths: list[int]) -> None:
        super().__init__(key_type)
        self.owners: list[int] = []
        used = 0
        for position, length in enumerate(lengths):
            self.owners.extend([position] * length)
            used |= 1 << position if length else 0
        self.used = used

    def possible(self, size: int) -> int:
        return self.used & run(0, SLOTS - 1, size)

    def explain_slot(self, slot: int) -> str:
        position = self.owners[slot]
        first = self.owners.index(position)
        last = first + self.owners.count(position) - 1
        return f"slot {slot}; slots {first}-{last} have position {position}"
