"""A private Java class, as the user's own Python stands in for it."""

# mypyc: compile

from collections.abc import Callable

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.model.errors import UndecidedKeyError
from shardroute.placement.abilities import Uncertain
from shardroute.placement.positions import in_words


class Private(Algorithm):
    def __init__(self, class_name: str, function: Callable[[str], int]) -> None:
        super().__init__(KeyType.TEXT)
        self.class_name = class_name
        self.function = function

    def place(self, key: str) -> int:
        return self.function(key)

    def explain(self, key: str) -> str:
        return f"your function for {self.class_name} gives {key!r} {in_words(self.place(key))}"


class Unsupplied(Algorithm, Uncertain):
    """A private class that nothing stands in for: any key may have any token."""

    def __init__(self, class_name: str) -> None:
        super().__init__(KeyType.TEXT)
        self.lack = f"the private class {class_name} (supply it with --functions)"

    def place(self, key: str) -> int:
        raise UndecidedKeyError(f"its place depends on {self.lack}")

    def candidates(self, key: int | str, size: int) -> int:
        return self.possible(size)

    def reach(self, low: int, high: int, size: int) -> int:
        return self.possible(size)
