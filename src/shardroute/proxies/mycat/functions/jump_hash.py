"""PartitionByJumpConsistentHash: Lamping and Veach's jump hash of the key's hash code."""

# mypyc: compile

from shardroute.model.algorithm import KeyType
from shardroute.placement.counted import Counted
from shardroute.placement.java import hash_code
from shardroute.placement.jump import jump


class JumpHash(Counted):
    def __init__(self, count: int) -> None:
        super().__init__(KeyType.TEXT, count)

    def place(self, key: str) -> int:
        return jump(hash_code(key), self.count)

    def explain(self, key: str) -> str:
        return (
            f"the hash code of {key!r} is {hash_code(key)}; "
            f"its jump hash over {self.count} buckets is {self.place(key)}"
        )
