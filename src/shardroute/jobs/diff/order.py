"""The order of a table's new shards that leaves the most rows where they are."""

from collections import Counter
from heapq import heappop, heappush
from math import sqrt
from typing import NamedTuple

from shardroute.jobs.diff.counts import NO_NODE, Method
from shardroute.jobs.diff.places import Place, RowFlow

# A sample always favours some order by chance, so a gain must pass so many standard deviations.
_CHANCE = 3
_LEAST_GAIN = 0.01  # of all rows


class Reordering(NamedTuple):
    places: list[Place]
    moved_share: float


def best_order(flow: RowFlow) -> Reordering | None:
    """For a flow that moves rows. None unless some order moves fewer than the config's."""
    if flow.old.is_copied:
        return None
    size, total = len(flow.new.all), flow.counts.pairs.total()
    index_of = {identity: at for at, identity in enumerate(flow.new.identities)}
    # For each position of the new rule, how many of its rows each new place already holds.
    held: list[Counter[int]] = [Counter() for _ in range(size)]
    for (before, after), count in flow.counts.pairs.items():
        if after != NO_NODE and flow.old.identities[before] in index_of:
            held[after][index_of[flow.old.identities[before]]] += count
    # Among equals, prefer to leave a place where the config has it.
    gains = [
        {place: count * (size + 1) + (place == position) for place, count in counts.items()}
        for position, counts in enumerate(held)
    ]
    chosen = _best_matching(gains)
    kept = sum(held[position][place] for position, place in chosen.items())
    gain = kept - total * (1 - flow.moved_share)
    is_sample = flow.counts.method is Method.SAMPLE
    chance = _CHANCE * sqrt(kept * size) if is_sample else 0
    if kept < total and gain <= max(total * _LEAST_GAIN, chance):
        return None
    spare = iter(sorted(set(range(size)) - set(chosen.values())))
    order = [chosen[position] if position in chosen else next(spare) for position in range(size)]
    return Reordering([flow.new.all[place] for place in order], 1 - kept / total)


def _best_matching(gains: list[dict[int, int]]) -> dict[int, int]:
    """A column for some of the rows, none twice, with the greatest sum of gains.

    This is the Hungarian method on a sparse table. A row that takes none takes the column `~row`.
    """
    prices: Counter[int] = Counter()
    row_of: dict[int, int] = {}
    column_of: dict[int, int] = {}
    for start in range(len(gains)):
        # The cheapest chain of rows that each give up their column, ending in a free one.
        reached: dict[int, tuple[int, int]] = {}
        waiting: list[tuple[int, bool, int, int]] = []
        row, base = start, 0
        while True:
            for column, gain in [*gains[row].items(), (~row, 0)]:
                heappush(waiting, (base - gain + prices[column], column in row_of, column, row))
            while waiting[0][2] in reached:
                heappop(waiting)
            cost, is_taken, column, row = heappop(waiting)
            reached[column] = cost, row
            if not is_taken:
                break
            row = row_of[column]
            base = cost + gains[row].get(column, 0) - prices[column]
        for each, (cost_there, _) in reached.items():
            prices[each] += cost - cost_there
        while True:
            row = reached[column][1]
            given_up = column_of.get(row, column)
            row_of[column], column_of[row] = row, column
            if row == start:
                break
            column = given_up
    return {row: column for row, column in column_of.items() if column >= 0}
