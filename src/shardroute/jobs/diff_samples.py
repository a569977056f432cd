"""Seeded samples of keys, for the comparisons that cannot be exact."""

from collections.abc import Callable
from functools import lru_cache
from random import Random
from typing import NamedTuple

from shardroute.model.algorithm import Algorithm
from shardroute.model.wallclock import SECOND, iso_date

_SEED = 1024
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"


class Population(NamedTuple):
    description: str
    make_key: Callable[[Random], str]
    is_rare: bool = False  # the rule was not meant for such keys

    @lru_cache(maxsize=8)  # noqa: B019 - most tables draw on the same few populations
    def draw(self, count: int) -> list[str]:
        random = Random(_SEED)
        return [self.make_key(random) for _ in range(count)]


def _number(random: Random) -> str:
    return str(random.getrandbits(random.randint(16, 63)))


def _text(random: Random) -> str:
    if random.getrandbits(1):
        return _number(random)
    return "".join(random.choices(_LETTERS, k=random.randint(6, 24)))


NUMBERS = Population("numbers of 16 to 63 bits", _number)
TEXT = Population("text keys, half of them all digits", _text)


def numbers(low: int, high: int) -> Population:
    return Population(
        f"numbers from {low} to {high}", lambda random: str(random.randint(low, high))
    )


def dates(algorithm: Algorithm, low: int, high: int) -> Population:
    key_format = algorithm.key_format
    assert key_format is not None
    return Population(
        f"dates from {iso_date(low)} to {iso_date(high)}",
        lambda random: key_format.write(random.randint(low // SECOND, high // SECOND) * SECOND),
    )
