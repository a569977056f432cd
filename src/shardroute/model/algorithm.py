"""What every placement function does. `placement/abilities.py` has what only some can do.

A *key* is the text that the proxy hands to the function. A *value* is a whole number or, under a
date function, a wall-clock time (see `wallclock`). A key keeps its type as written, so 42 goes to
`place_value` and '42' to `place`. Either gives a *token*: a number that the table's `Rule` turns
into shards. Where a rule has one shard for each token, the token is that shard's *position*.
A *reach* is a set of tokens or positions, as the bits of an int.

No attribute here or in a subclass is `Final`: once compiled, such an attribute does not unpickle.
"""

# mypyc: compile

from enum import Enum
from typing import Final

from mypy_extensions import mypyc_attr

from shardroute.model.errors import UnreadableKeyError

# A function that has no answer at all, as against one outside the table's list.
NOWHERE: Final = -(2**40)
# Ranges of up to this many values are placed one by one where arithmetic cannot do better.
SHORT_RUN: Final = 512


class KeyType(Enum):
    """What a function reads, and so what its key column is taken to hold."""

    NUMBER = "number"
    TEXT = "text"
    NUMBER_OR_TEXT = "number or text"
    DATE = "date"


@mypyc_attr(serializable=True)
class KeyFormat:
    """How a date function spells its keys."""

    def __init__(self, pattern: str, sorts_as_text: bool) -> None:
        self.pattern = pattern
        self.sorts_as_text = sorts_as_text  # true of yyyyMM, false of dd/MM/yyyy
        self.day_width = 0  # the usual length of a key, if keys have no time of day

    def read(self, key: str) -> int | None:
        """The time that the proxy reads in `key`, or None if it reads none."""
        raise NotImplementedError

    def write(self, value: int) -> str:
        raise NotImplementedError

    def truncate(self, value: int) -> int:
        """What is left of a time once written and read back."""
        raise NotImplementedError


@mypyc_attr(serializable=True)
class Algorithm:
    def __init__(self, key_type: KeyType, key_format: KeyFormat | None = None) -> None:
        self.key_type = key_type
        self.key_format = key_format  # given exactly when the key type is DATE

    def place(self, key: str) -> int:
        """The proxy's position for `key`, in the list or not. Raises UnreadableKeyError."""
        raise NotImplementedError

    def place_value(self, value: int) -> int:
        """The position of a value spelt in the usual way. Raises UnreadableKeyError."""
        return self.place(str(value))

    def place_key(self, key: int | str) -> int:
        return self.place_value(key) if isinstance(key, int) else self.place(key)

    def reach(self, low: int, high: int, size: int) -> int:
        """Every position below `size` that a value from `low` to `high` inclusive can have.

        Values that have no position are passed over. The cost must not follow the range's width.
        """
        possible = self.possible(size)
        if high - low >= SHORT_RUN:
            return possible
        reached = 0
        while low <= high and reached != possible:
            try:
                position = self.place_value(low)
            except UnreadableKeyError:
                position = NOWHERE
            if 0 <= position < size:
                reached |= 1 << position
            low += 1
        return reached

    def possible(self, size: int) -> int:
        """Every position below `size` that any key at all can have."""
        return (1 << size) - 1

    def explain(self, key: str) -> str:
        """The arithmetic behind `place(key)`, in words."""
        raise NotImplementedError

    def explain_value(self, value: int) -> str:
        return self.explain(str(value) if self.key_format is None else self.key_format.write(value))
