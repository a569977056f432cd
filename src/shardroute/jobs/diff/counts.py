"""How many keys go from each old position to each new one."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

NO_NODE = -1
LOST_KEYS_KEPT = 10

Pair = tuple[int, int]  # a row's position before and after


class Method(StrEnum):
    EXACT = "exact"
    SAMPLE = "sample"
    REAL = "real"  # the user's own keys


@dataclass(eq=False)
class KeyCounts:
    method: Method
    basis: str  # the keys that were counted, in words
    pairs: Counter[Pair] = field(default_factory=Counter)
    lost: list[str] = field(default_factory=list)  # the first keys or ranges that lose their node
    unplaced: int = 0  # keys that had no node to begin with
    first_moved: str | None = None  # a key whose row moves
    doubt: str = ""  # why the place of some keys is unknown

    @property
    def has_moves(self) -> bool:
        return self.first_moved is not None

    @property
    def is_telling(self) -> bool:
        """Whether any key was counted that the old config may have placed."""
        return bool(self.pairs or self.doubt)

    @property
    def shows_no_moves(self) -> bool:
        return bool(self.pairs) and not self.has_moves and not self.doubt

    @property
    def lost_count(self) -> int:
        return sum(count for (_, after), count in self.pairs.items() if after == NO_NODE)

    def lose(self, keys: str) -> None:
        if len(self.lost) < LOST_KEYS_KEPT and keys not in self.lost:
            self.lost.append(keys)
