"""What the router may ask of a placement function.

A *key* is the text that the proxy hands to the function. A *value* is what a column holds: a whole
number or, under a date function, a wall-clock time (see `wallclock`). A *position* indexes the
table's targets. A *reach* is a set of positions, as the bits of an int.

No attribute here or in a subclass is `Final`: once compiled, such an attribute does not unpickle.
"""

from enum import Enum
from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from shardroute.model.errors import UnreadableKeyError
from shardroute.model.findings import Finding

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


class ExtraColumn(NamedTuple):
    """A column that the proxy adds to a table and fills in each row it inserts."""

    name: str
    sql_type: str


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

    def reach_of_other_text(self, excluded: frozenset[str], size: int) -> int:
        """Every position below `size` that some key other than `excluded` can have."""
        return self.possible(size)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        """The positions that the proxy itself takes for BETWEEN, right or not.

        Empty if it takes none. It may stop after the first position outside `range(size)`.
        Raises UnreadableKeyError where the proxy fails.
        """
        return []

    def uses_clock(self) -> bool:
        return False

    def at(self, now: int) -> "Algorithm":
        """This function as it answers at the wall-clock time `now`."""
        return self

    def remark(self, value: int) -> Finding | None:
        """What is surprising about where a value lands, such as a date that wraps round."""
        return None

    def accepted(self, size: int) -> str:
        """The keys that have a position, in words, or "" if there is nothing useful to say."""
        return ""

    def explain(self, key: str) -> str:
        """The arithmetic behind `place(key)`, in words."""
        raise NotImplementedError

    def extra_column(self) -> ExtraColumn | None:
        return None

    def extra_value(self, key: str) -> str:
        """What the proxy puts in `extra_column` for a row with this key, as an SQL literal."""
        raise NotImplementedError

    def span(self, size: int) -> tuple[int | None, int | None]:
        """The first and last value that has a position below `size`; None where unbounded."""
        return None, None

    def wraps_at(self) -> int | None:
        """The first value that starts again on positions that earlier values have."""
        return None

    def lap(self, size: int, now: int) -> tuple[int, int] | None:
        """The first and last value of one pass over the ranges or periods, if there are any."""
        return None

    def next_edge(self, value: int) -> int | None:
        """The start of the next range or period after the one that holds `value`."""
        return None

    def cycle(self) -> int:
        """After how many values the positions repeat between two edges; 0 if they never do."""
        return 0

    def listed_keys(self) -> list[str]:
        """The text keys that the function names one by one."""
        return []
