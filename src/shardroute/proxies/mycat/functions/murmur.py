"""PartitionByMurmurHash: a consistent-hash ring."""

# mypyc: compile

from bisect import bisect_left
from codecs import utf_16_le_encode

from mmh3 import mmh3_32, mmh3_32_sintdigest

from shardroute.model.algorithm import KeyType
from shardroute.placement.counted import Counted
from shardroute.placement.java import INT_MAX, INT_MIN


def _utf16(text: str) -> bytes:
    return utf_16_le_encode(text, "surrogatepass")[0]


class Murmur(Counted):
    def __init__(self, seed: int, count: int, points: int, weights: dict[int, int]) -> None:
        super().__init__(KeyType.TEXT, count)
        self.seed = seed & 0xFFFF_FFFF
        self.points = points  # on the ring, for each unit of a position's weight
        self.weights = weights
        self._hashes: list[int] = []
        self._owners: list[int] = []
        self._firsts: list[int] = []  # the first point of each arc, which spares a search
        self._shift = 0  # from a hash to its arc

    def _build_ring(self) -> None:
        ring: dict[int, int] = {}
        for position in range(self.count):
            # Each point's name extends the one before it, so one running hash serves them all.
            name = mmh3_32(_utf16(f"SHARD-{position}"), self.seed)
            for point in range(self.points * self.weights.get(position, 1)):
                name.update(_utf16(f"-NODE-{point}"))
                ring[name.sintdigest()] = position
        hashes = sorted(ring)
        self._shift = 32 - min(len(hashes).bit_length() + 1, 16)
        arcs = range(INT_MIN, INT_MAX, 1 << self._shift)
        self._firsts = [bisect_left(hashes, start) for start in arcs]
        # Another thread takes the ring as built once it sees the hashes, so they come last.
        self._owners = [ring[point] for point in hashes]
        self._hashes = hashes

    def _hash(self, key: str) -> int:
        return mmh3_32_sintdigest(_utf16(key), self.seed)

    def _point(self, key: str) -> int:
        if not self._hashes:
            self._build_ring()
        hashes, wanted = self._hashes, self._hash(key)
        point = self._firsts[(wanted - INT_MIN) >> self._shift]
        while point < len(hashes) and hashes[point] < wanted:
            point += 1
        return point % len(hashes)

    def place(self, key: str) -> int:
        point = self._point(key)
        return self._owners[point]

    def explain(self, key: str) -> str:
        point = self._point(key)
        return (
            f"the Murmur3 hash of {key!r} is {self._hash(key)}; the next of the ring's "
            f"{len(self._hashes)} points is {self._hashes[point]}, "
            f"which belongs to position {self._owners[point]}"
        )
