"""What the functions that deal keys over a fixed number of positions have in common."""

# mypyc: compile

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement.positions import run


class Counted(Algorithm):
    def __init__(self, key_type: KeyType, count: int) -> None:
        super().__init__(key_type)
        self.count = count

    def possible(self, size: int) -> int:
        return run(0, self.count - 1, size)
