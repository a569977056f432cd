"""PartitionByString: the hash of a slice of the key picks a slot."""

# mypyc: compile

from shardroute.model.algorithm import KeyType
from shardroute.placement.java import code_units, hash_code
from shardroute.placement.slots import Slice, Slotted
from shardroute.proxies.mycat.functions.long_slot import SLOTS


class StringSlot(Slotted):
    def __init__(self, lengths: list[int], part: Slice) -> None:
        super().__init__(KeyType.TEXT, lengths)
        self.slice = part

    def _slot(self, key: str) -> int:
        return int(hash_code(self.slice.of(code_units(key))) & (SLOTS - 1))

    def place(self, key: str) -> int:
        return self.owners[self._slot(key)]

    def explain(self, key: str) -> str:
        part, slot = self.slice.of(code_units(key)), self.explain_slot(self._slot(key))
        return f"the slice of {key!r} is {part!r}, whose hash mod {SLOTS} is {slot}"
