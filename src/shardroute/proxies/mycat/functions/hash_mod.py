"""PartitionByHashMod: the remainder of a scrambled hash code."""

# mypyc: compile

from mypy_extensions import i64

from shardroute.model.algorithm import KeyType
from shardroute.placement.counted import Counted
from shardroute.placement.java import hash_code, to_int


def _scramble(code: i64) -> int:
    """Thomas Wang's 64-bit shift mix, which Mycat runs in 32 bits, without its sign."""
    code = to_int(~code + code * (1 << 21))
    code = to_int((code ^ (code >> 24)) * 265)
    code = to_int((code ^ (code >> 14)) * 21)
    code ^= code >> 28
    code = to_int(code + code * (1 << 31))
    return int(code if code >= 0 else -code)


class HashMod(Counted):
    def __init__(self, count: int) -> None:
        super().__init__(KeyType.TEXT, count)

    def place(self, key: str) -> int:
        return _scramble(hash_code(key)) % self.count

    def explain(self, key: str) -> str:
        code = hash_code(key)
        return (
            f"the hash code of {key!r} is {code}, which scrambles to {_scramble(code)}; "
            f"that mod {self.count} = {self.place(key)}"
        )
