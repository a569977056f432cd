"""A position for each listed key, read as an int or as exact text."""

# mypyc: compile

from typing import Final

from shardroute.model.algorithm import NOWHERE, Algorithm, KeyType
from shardroute.placement import java
from shardroute.placement.abilities import Listing, Selective
from shardroute.placement.mapped import Mapped
from shardroute.placement.positions import in_words, only
from shardroute.placement.ranges import Range, Ranges

_KEYS_SHOWN: Final = 8


class NumberMap(Mapped):
    def __init__(self, positions: dict[int, int], default: int) -> None:
        points = [Range(key, key, position) for key, position in positions.items()]
        super().__init__(Ranges(points, default), java.INT_MAX, java.CHECK_FORMAT)


class TextMap(Algorithm, Listing, Selective):
    def __init__(self, positions: dict[str, int], default: int) -> None:
        super().__init__(KeyType.TEXT)
        self.positions = positions
        self.default = default
        self.keys_at: dict[int, list[str]] = {}
        for key, position in positions.items():
            self.keys_at.setdefault(position, []).append(key)

    def place(self, key: str) -> int:
        return self.positions.get(key, self.default)

    def possible(self, size: int) -> int:
        return self.reach_of_other_text(frozenset(), size)

    def reach_of_other_text(self, excluded: frozenset[str], size: int) -> int:
        reached = only(self.default, size)
        for position, keys in self.keys_at.items():
            if not excluded.issuperset(keys):
                reached |= only(position, size)
        return reached

    def listed_keys(self) -> list[str]:
        return list(self.positions)

    def accepted(self, size: int) -> str:
        keys = [key for key, position in self.positions.items() if 0 <= position < size]
        if 0 <= self.default < size or not keys:
            return ""
        shown = ", ".join([repr(key) for key in keys[:_KEYS_SHOWN]])
        return f"the keys {shown}" + (", …" if len(keys) > _KEYS_SHOWN else "")

    def explain(self, key: str) -> str:
        if key in self.positions:
            return f"the map gives {key!r} {in_words(self.positions[key])}"
        if self.default == NOWHERE:
            return f"{key!r} is not in the map, and there is no default"
        return f"{key!r} is not in the map, and the default is {self.default}"
