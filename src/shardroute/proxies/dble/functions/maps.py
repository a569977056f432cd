"""Enum, NumberRange and PatternRange, which read a file. NULL takes their default node."""

# mypyc: compile

from shardroute.placement.abilities import PlacesNull
from shardroute.placement.file_map import TextMap
from shardroute.placement.mapped import Mapped
from shardroute.placement.pattern import Pattern
from shardroute.proxies.dble.functions.nulls import explain_null, is_null


class NumberLookup(Mapped, PlacesNull):
    """NumberRange, and Enum of ints."""

    def place(self, key: str) -> int:
        return self.place_null() if is_null(key) else super().place(key)

    def place_null(self) -> int:
        return self.ranges.otherwise.first

    def explain(self, key: str) -> str:
        return explain_null(self.place_null()) if is_null(key) else super().explain(key)


class TextLookup(TextMap, PlacesNull):
    """Enum of text."""

    def __init__(self, positions: dict[str, int], default: int) -> None:
        super().__init__({key: at for key, at in positions.items() if not is_null(key)}, default)

    def place_null(self) -> int:
        return self.default

    def explain(self, key: str) -> str:
        return explain_null(self.default) if is_null(key) else super().explain(key)


class PatternRange(Pattern, PlacesNull):
    def place_null(self) -> int:
        return self.default
