"""What the functions that deal slots out in runs have in common."""

# mypyc: compile

from mypy_extensions import mypyc_attr

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement.positions import run


@mypyc_attr(serializable=True)
class Slice:
    """The part of a key that is hashed."""

    def __init__(self, start: int, end: int) -> None:
        self.start = start  # counts from the key's end if negative
        self.end = end  # and so does this, also if zero

    def of(self, units: str) -> str:
        return units[self.start : self.end] if self.end else units[self.start :]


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
        return self.used & run(0, size - 1, size)

    def explain_slot(self, slot: int) -> str:
        position = self.owners[slot]
        first = self.owners.index(position)
        last = first + self.owners.count(position) - 1
        if first == last:
            return f"slot {slot}, which has position {position}"
        return f"slot {slot}; slots {first}-{last} have position {position}"
