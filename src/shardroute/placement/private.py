"""A private Java class, as the user's own Python stands in for it."""

from collections.abc import Callable

from shardroute.model.algorithm import Algorithm, KeyType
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
