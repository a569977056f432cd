"""PartitionByMurmurHash: a consistent-hash ring."""

# mypyc: compile

import codecs
from bisect import bisect_left
from typing import Final

import mmh3

from shardroute.model.algorithm import KeyType
from shardroute.placement.counted import Counted
from shardroute.placement.java import INT_MAX, INT_MIN

# Compiled code reads a Final name directly, and looks any other up at each call.
_encode: Final = codecs.utf_16_le_encode
_murmur: Final = mmh3.mmh3_32_sintdigest


def _utf16(text: str) -> bytes:
    return _encode(text, "surrogatepass")[0]


def _arc(code: int) -> int:
    """Most of these equal parts of the ring have no point, so their keys need no search."""
    return (code - INT_MIN) >> 18


class Murmur(Counted):
    def __init__(self, seed: int, count: int, points: int, weights: dict[int, int]) -> None:
        super().__init__(KeyType.TEXT, count)
        self.seed = seed & 0xFFFF_FFFF
        self.points = points  # on the ring, for each unit of a position's weight
        self.weights = weights
        self._hashes: list[int] = []
        self._owners: list[int] = []
        self._arcs: list[int] = []  # the owner of each arc, or -1 if a point divides it

    def _build_ring(self) -> None:
        ring: dict[int, int] = {}
        for position in range(self.count):
            # Each point's name extends the one before it, so one running hash serves them all.
            name = mmh3.mmh3_32(_utf16(f"SHARD-{position}"), self.seed)
            for point in range(self.points * self.weights.get(position, 1)):
                name.update(_utf16(f"-NODE-{point}"))
                ring[name.sintdigest()] = position
        hashes = sorted(ring)
        self._owners = [ring[point] for point in hashes]
        arcs: list[int] = []
        for point in hashes:
            arc = _arc(point)
            if arc >= len(arcs):
                arcs += [ring[point]] * (arc - len(arcs)) + [-1]
        self._arcs = arcs + self._owners[:1] * (_arc(INT_MAX) + 1 - len(arcs))
        # Another thread takes the ring as built once it sees the hashes, so they come last.
        self._hashes = hashes

    def _hash(self, key: str) -> int:
        return _murmur(_utf16(key), self.seed)

    def _point(self, code: int) -> int:
        return bisect_left(self._hashes, code) % len(self._hashes)

    def place(self, key: str) -> int:
        if not self._hashes:
            self._build_ring()
        code = self._hash(key)
        owner = self._arcs[_arc(code)]
        return owner if owner >= 0 else self._owners[self._point(code)]

    def explain(self, key: str) -> str:
        owner, code = self.place(key), self._hash(key)
        return (
            f"the Murmur3 hash of {key!r} is {code}; the next of the ring's "
            f"{len(self._hashes)} points is {self._hashes[self._point(code)]}, "
            f"which belongs to position {owner}"
        )
