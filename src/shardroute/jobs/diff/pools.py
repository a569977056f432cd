"""Values of one key column, each of which stands for some number of keys."""

from collections.abc import Iterator

from shardroute.jobs.check.keys import key_before, key_from
from shardroute.jobs.diff.counts import Method
from shardroute.jobs.diff.pairing import shown
from shardroute.model.algorithm import Algorithm
from shardroute.placement.abilities import edge_after, span_of
from shardroute.placement.keys.columns import KeyColumn


class Pool:
    def __init__(self, method: Method, basis: str, values: list[object]) -> None:
        self.method = method
        self.basis = basis  # in words
        self.values = values
        self.weights = [1] * len(values)

    def named(self, indexes: list[int]) -> Iterator[str]:
        """The keys that some of the values stand for, given that they lose their node."""
        return (shown([self.values[index]]) for index in indexes)


class Stretches(Pool):
    """Every key from `low` to `high`: for each stretch between two edges, one cycle of it."""

    def __init__(self, readers: list[KeyColumn], speller: Algorithm, low: int, high: int) -> None:
        self._readers, self._speller, self._end = readers, speller, high + 1
        self._stretches: list[tuple[int, range, int]] = []
        super().__init__(Method.EXACT, f"keys {self._words(low, high + 1)}", [])

    def add(self, keys: range, end: int, values: list[object], weights: list[int]) -> None:
        self._stretches.append((len(self.values), keys, end))
        self.values += values
        self.weights += weights

    def named(self, indexes: list[int]) -> Iterator[str]:
        chosen = set(indexes)
        runs: list[tuple[int, int]] = []
        for first, keys, end in self._stretches if chosen else []:
            lost = [key for index, key in enumerate(keys, first) if index in chosen]
            is_whole = len(lost) == len(keys)
            for low, high in [(keys[0], end)] if is_whole else [(k, k + keys.step) for k in lost]:
                runs.append((runs.pop()[0] if runs and runs[-1][1] >= low else low, high))
        yield from (self._words(*run) for run in runs)
        # A rule that had no last key loses all those beyond the last of the new one.
        old, new = self._readers[0], self._readers[-1]
        last = span_of(new.algorithm, new.size)[1]
        is_comparable = bool(new.algorithm.key_format) == bool(self._speller.key_format)
        if last is not None and is_comparable and span_of(old.algorithm, old.size)[1] is None:
            end = max(self._end, edge_after(new.algorithm, last) or 0)
            yield f"all after {key_before(self._speller, end)}"

    def _words(self, start: int, end: int) -> str:
        first, last = key_from(self._speller, start), key_before(self._speller, end)
        return str(first) if first == last else f"{first} to {last}"
