"""What placement functions compute, in no proxy's terms, so that one can be written as another.

A position in a recipe may lie outside a table's list, and then stands for no shard. Times are
wall-clock times, spelt as the function's `key_format` says.
"""

from dataclasses import dataclass
from typing import NamedTuple


class Band(NamedTuple):
    """The numbers from `low` to `high`, dealt by remainder over `width` positions from `first`."""

    low: int
    high: int
    first: int
    width: int = 1


Bands = tuple[Band, ...]  # in order, and none overlaps another


class Recipe:
    """Equal recipes give every key the same position."""


@dataclass(frozen=True)
class Remainder(Recipe):
    """Of a whole number of any size, without its sign; perhaps also of other text's hash code."""

    count: int
    hashes_text: bool


@dataclass(frozen=True)
class NumberSlots(Recipe):
    """A 64-bit number's remainder, which is never negative, picks a slot."""

    owners: tuple[int, ...]  # the position of each slot
    folds: bool  # whether the upper 32 bits are first XORed into the lower


@dataclass(frozen=True)
class NumberBands(Recipe):
    """A number from `-most - 1` to `most` is looked up."""

    bands: Bands
    default: int
    most: int


@dataclass(frozen=True)
class RemainderBands(Recipe):
    """A 64-bit number's remainder is looked up. Negative numbers and text take the default."""

    modulus: int
    bands: Bands
    default: int


@dataclass(frozen=True)
class ListedText(Recipe):
    positions: tuple[tuple[str, int], ...]
    default: int


@dataclass(frozen=True)
class SliceSlots(Recipe):
    """The base-31 hash of a slice of the key, in 64 bits, picks a slot by its remainder."""

    owners: tuple[int, ...]
    start: int  # counts from the key's end if negative
    end: int  # and so does this, also if zero


@dataclass(frozen=True)
class PrefixSum(Recipe):
    """The remainder of the sum of the first `length` code units is looked up."""

    length: int
    modulus: int
    bands: Bands


@dataclass(frozen=True)
class SliceNumber(Recipe):
    """A slice of the key is the position. From `count` on, if that is positive, the default is."""

    start: int
    end: int
    count: int
    default: int


@dataclass(frozen=True)
class DayAndHour(Recipe):
    """The key ends in a day and an hour, and each day has `parts` positions."""

    parts: int


@dataclass(frozen=True)
class MixedHash(Recipe):
    """The remainder of the key's hash code after Thomas Wang's shift mix in 32 bits."""

    count: int


@dataclass(frozen=True)
class JumpedHash(Recipe):
    """Lamping and Veach's jump hash of the key's 32-bit hash code."""

    count: int


@dataclass(frozen=True)
class DayPeriods(Recipe):
    """Periods of 24-hour days. If `count` is not 0, so many of them repeat."""

    begin: int
    end: int | None  # a time in the last period before they repeat
    days: int
    count: int
    has_default: bool = False  # for all earlier times; else those within a period may take 0


@dataclass(frozen=True)
class CalendarMonths(Recipe):
    """Months since `first`, which is year * 12 + month - 1. `count` of them repeat both ways."""

    first: int
    count: int
    clamps: bool  # whether, if none repeat, earlier months take position 0


@dataclass(frozen=True)
class DaysOfMonth(Recipe):
    """The day of the month, less one."""
