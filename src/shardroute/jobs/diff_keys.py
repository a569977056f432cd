"""Where two placement functions put the same keys, when there are no real keys to go by.

The keys are those that the old function places: one cycle of it, its ranges, its listed keys, or
its periods up to today. Where a hash allows none of these, they are a seeded sample.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from math import lcm

from shardroute.jobs import diff_samples
from shardroute.jobs.check.keys import key_before, key_from
from shardroute.jobs.diff_samples import Population
from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.model.errors import UnreadableKeyError
from shardroute.model.wallclock import DAY
from shardroute.placement.abilities import (
    at_time,
    cycle_of,
    edge_after,
    lap_of,
    listed_keys_of,
    span_of,
    wrap_of,
)

NO_NODE = -1
LOST_KEYS_KEPT = 10
SAMPLE_SIZE = 20_000
PROBE_SIZE = 200
_MOST_PLACEMENTS = 300_000
_YEAR = 366 * DAY


class Method(StrEnum):
    EXACT = "exact"
    SAMPLE = "sample"
    REAL = "real"  # the user's own keys


@dataclass(eq=False)
class KeyCounts:
    """How many keys go from each old position to each new one."""

    method: Method
    basis: str  # the keys that were counted, in words
    pairs: Counter[tuple[int, int]] = field(default_factory=Counter)
    lost: list[str] = field(default_factory=list)  # the first keys or ranges that lose their node
    unplaced: int = 0  # keys that had no node to begin with

    def add(self, old: int, new: int, count: int = 1) -> None:
        if old == NO_NODE:
            self.unplaced += count
        else:
            self.pairs[old, new] += count

    def add_key(self, old: int, new: int, key: str) -> None:
        self.add(old, new)
        if old != NO_NODE == new:
            self.lose(key)

    def lose(self, keys: str) -> None:
        if len(self.lost) < LOST_KEYS_KEPT and keys not in self.lost:
            self.lost.append(keys)


def position_of(algorithm: Algorithm | None, key: int | str, size: int) -> int:
    """The position of a key or value. A table with no function has every key at 0."""
    if algorithm is None:
        return 0 if size else NO_NODE
    try:
        position = algorithm.place(key) if isinstance(key, str) else algorithm.place_value(key)
    except UnreadableKeyError:
        return NO_NODE
    return position if 0 <= position < size else NO_NODE


class Comparison:
    def __init__(
        self, old: Algorithm | None, old_size: int, new: Algorithm | None, new_size: int, now: int
    ) -> None:
        self._old, self._new = old and at_time(old, now), new and at_time(new, now)
        self._old_size, self._new_size = old_size, new_size
        self._now = now
        # The first of these decides what kind of keys the table holds.
        self._sides = [
            (each, size) for each, size in ((self._old, old_size), (self._new, new_size)) if each
        ]
        self._samples: dict[tuple[Population, int], KeyCounts] = {}
        self.tally = self._compare()
        self.other_keys = self._other_keys()

    def _other_keys(self) -> list[Population]:
        """Kinds of key that the table may hold although `tally` leaves them out."""
        if not self._sides:
            return []
        lead = self._sides[0][0]
        if lead.key_format:
            start = self._dates()[0]
            return [diff_samples.dates(lead, start - _YEAR, start - 1)._replace(is_rare=True)]
        numbers = [] if lead.key_type is KeyType.TEXT else [diff_samples.NUMBERS]
        return numbers + ([] if lead.key_type is KeyType.NUMBER else [diff_samples.TEXT])

    def sample(self, population: Population, count: int) -> KeyCounts:
        if (population, count) not in self._samples:
            tally = KeyCounts(Method.SAMPLE, f"{count:,} {population.description}")
            self._samples[population, count] = self._place(tally, population.draw(count))
        return self._samples[population, count]

    def _place(self, tally: KeyCounts, keys: Iterable[str]) -> KeyCounts:
        for key in keys:
            tally.add_key(*self._positions(key), key)
        return tally

    def _positions(self, key: int | str) -> tuple[int, int]:
        old = position_of(self._old, key, self._old_size)
        return old, position_of(self._new, key, self._new_size)

    def _compare(self) -> KeyCounts:
        if not self._sides:
            return self._place(KeyCounts(Method.EXACT, "all rows"), ["all"])
        lead, last = self._sides[0][0], self._sides[-1][0]
        if listed := listed_keys_of(lead):
            keys = dict.fromkeys(listed + listed_keys_of(last))
            return self._place(KeyCounts(Method.EXACT, "the keys in the map"), keys)
        if lead.key_format:
            low, high = self._dates()
            exact = self._walk(low, high) if last.key_format else None
            return exact or self.sample(diff_samples.dates(lead, low, high), SAMPLE_SIZE)
        if KeyType.TEXT is lead.key_type:
            return self.sample(self._keys_read_by(*self._sides[-1]), SAMPLE_SIZE)
        lap = self._numbers()
        exact = None if last.key_format or lap is None else self._walk(*lap)
        return exact or self.sample(self._keys_read_by(*self._sides[0]), SAMPLE_SIZE)

    def _keys_read_by(self, algorithm: Algorithm, size: int) -> Population:
        if lap := lap_of(algorithm, size, self._now):
            if algorithm.key_format:
                return diff_samples.dates(algorithm, *lap)
            return diff_samples.numbers(*lap)
        return diff_samples.TEXT if algorithm.key_type is KeyType.TEXT else diff_samples.NUMBERS

    def _cycle(self) -> int:
        return lcm(*(cycle_of(algorithm) for algorithm, _ in self._sides))

    def _numbers(self) -> tuple[int, int] | None:
        laps = [lap for each, size in self._sides if (lap := lap_of(each, size, self._now))]
        if laps:
            return min(lap[0] for lap in laps), max(lap[1] for lap in laps)
        return (0, self._cycle() - 1) if self._cycle() else None

    def _dates(self) -> tuple[int, int]:
        """The dates that can have rows: one lap, and any further laps that have begun by now."""
        lead, size = self._sides[0]
        low, high = lap_of(lead, size, self._now) or (self._now - _YEAR, self._now)
        if wrap_of(lead) is None or self._now <= high:
            return low, high
        laps = [lap_of(each, n, self._now) if wrap_of(each) else None for each, n in self._sides]
        cycle = lcm(*(lap[1] - lap[0] + 1 if lap else 0 for lap in laps))
        if 0 < cycle <= self._now - low:
            # Whole cycles of both, and enough of them to meet any change of the clocks.
            return low, low + -(-_YEAR // cycle) * cycle - 1
        return low, self._now - self._now % DAY + DAY - 1

    def _pieces(self, low: int, high: int) -> Iterator[tuple[int, int]]:
        """The start and end of each stretch within which neither function has an edge."""
        while low <= high:
            edges = [edge_after(algorithm, low) for algorithm, _ in self._sides]
            end = min([high + 1, *(edge for edge in edges if edge is not None)])
            end = min(end, 0) if low < 0 else end  # remainders run backwards below zero
            yield low, end
            low = end

    def _walk(self, low: int, high: int) -> KeyCounts | None:
        """Count every value from `low` to `high`, unless that is too much work."""
        cycle, work = self._cycle(), 0
        tally = KeyCounts(Method.EXACT, self._stretch(low, high + 1, "keys "))
        lost: list[tuple[int, int]] = []
        for start, end in self._pieces(low, high):
            work += min(cycle, end - start)
            if not cycle or work > _MOST_PLACEMENTS:
                return None
            for value in range(start, min(start + cycle, end)):
                old, new = self._positions(value)
                tally.add(old, new, -(-(end - value) // cycle))
                if old != NO_NODE == new:
                    first = lost.pop()[0] if lost and lost[-1][1] >= value else value
                    whole = cycle == 1 or not self._reaches(start, end)
                    lost.append((first, end if whole else value + 1))
        for start, end in lost[:LOST_KEYS_KEPT]:
            tally.lose(self._stretch(start, end))
        self._add_lost_ends(tally, high)
        return tally

    def _reaches(self, start: int, end: int) -> bool:
        return self._new is not None and self._new.reach(start, end - 1, self._new_size) != 0

    def _add_lost_ends(self, tally: KeyCounts, high: int) -> None:
        """A rule that had no last key loses all those beyond the last of the new one."""
        if self._old and self._new and span_of(self._old, self._old_size)[1] is None:
            last = span_of(self._new, self._new_size)[1]
            if last is not None:
                end = max(high + 1, edge_after(self._new, last) or 0)
                tally.lose(f"all after {key_before(self._old, end)}")

    def _stretch(self, start: int, end: int, prefix: str = "") -> str:
        lead = self._sides[0][0]
        first, last = key_from(lead, start), key_before(lead, end)
        return f"{prefix}{first}" if first == last else f"{prefix}{first} to {last}"
