"""A lookup from ranges of numbers to positions, which the map-file functions share."""

# mypyc: compile

from heapq import heappop, heappush

from mypy_extensions import i64, mypyc_attr

from shardroute.model.algorithm import NOWHERE
from shardroute.placement.positions import in_words, only, unsigned_remainders


@mypyc_attr(serializable=True)
class Range:
    """The numbers from `low` to `high`, dealt by remainder over `width` positions from `first`."""

    def __init__(self, low: int, high: int, first: int, width: int = 1) -> None:
        self.low = low
        self.high = high
        self.first = first
        self.width = width

    def reach(self, low: int, high: int, size: int) -> int:
        if self.width == 1 or self.first >= size:
            return only(self.first, size)
        return unsigned_remainders(low, high, self.width, size - self.first) << self.first


def first_matches(ranges: list[Range]) -> list[tuple[int, int]]:
    """Each number at which the first matching range changes, and that range's index or -1."""
    waiting = sorted([(each.low, index) for index, each in enumerate(ranges)], reverse=True)
    begun: list[int] = []
    changes: list[tuple[int, int]] = []
    for edge in sorted({each.low for each in ranges} | {each.high + 1 for each in ranges}):
        while waiting and waiting[-1][0] == edge:
            heappush(begun, waiting.pop()[1])
        while begun and ranges[begun[0]].high < edge:
            heappop(begun)
        match = begun[0] if begun else -1
        if match != (changes[-1][1] if changes else -1):
            changes.append((edge, match))
    return changes


@mypyc_attr(serializable=True)
class Ranges:
    """The first range that holds a number places it; any other number goes to `default`."""

    def __init__(self, ranges: list[Range], default: int = NOWHERE) -> None:
        changes = first_matches(ranges)
        self.otherwise = Range(0, -1, default)
        # Piece n ends just before edge n; the first and last pieces are unbounded.
        self.edges = [edge for edge, _ in changes]
        self.pieces = [self.otherwise] + [
            ranges[index] if index >= 0 else self.otherwise for _, index in changes
        ]

    def _piece_index(self, number: int) -> i64:
        # Compiled, this loop takes a fraction of the time of a call to `bisect`.
        low: i64 = 0
        high: i64 = len(self.edges)
        while low < high:
            middle = (low + high) >> 1
            if number < self.edges[middle]:
                high = middle
            else:
                low = middle + 1
        return low

    def find(self, number: int) -> Range:
        return self.pieces[self._piece_index(number)]

    def place(self, number: int) -> int:
        found = self.find(number)
        return found.first if found.width == 1 else found.first + abs(number) % found.width

    def reach(self, low: int, high: int, size: int) -> int:
        reached = 0
        index = self._piece_index(low)
        while index < len(self.edges) and self.edges[index] <= high:
            reached |= self.pieces[index].reach(low, self.edges[index] - 1, size)
            low = self.edges[index]
            index += 1
        return reached | self.pieces[index].reach(low, high, size)

    def next_edge(self, number: int) -> int | None:
        index = self._piece_index(number)
        return self.edges[index] if index < len(self.edges) else None

    def placed(self, size: int) -> list[tuple[int, int]]:
        """The stretches of numbers in some range whose first position is below `size`."""
        stretches: list[tuple[int, int]] = []
        for index in range(1, len(self.edges)):
            if 0 <= self.pieces[index].first < size:
                low = self.edges[index - 1]
                if stretches and stretches[-1][1] + 1 == low:
                    low = stretches.pop()[0]
                stretches.append((low, self.edges[index] - 1))
        return stretches

    def explain(self, number: int) -> str:
        found = self.find(number)
        position = self.place(number)
        if found is self.otherwise:
            outcome = "there is no default" if position == NOWHERE else f"the default is {position}"
            return f"{number} is not in the map, and {outcome}"
        if found.low == found.high and found.width == 1:
            return f"the map gives {number} {in_words(position)}"
        where = f"{number} is in the range {found.low}-{found.high}"
        if found.width == 1:
            return f"{where}, which has {in_words(position)}"
        return (
            f"{where}, a group of {found.width} from position {found.first}; "
            f"{found.first} + {abs(number)} mod {found.width} = {position}"
        )
