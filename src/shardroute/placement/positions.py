"""Sets of positions, held as the bits of an int."""

# mypyc: compile

from shardroute.model.algorithm import NOWHERE


def run(first: int, last: int, size: int) -> int:
    """The positions from `first` to `last` that a list of `size` has."""
    first = max(first, 0)
    last = min(last, size - 1)
    return (2 << last) - (1 << first) if first <= last else 0


def only(position: int, size: int) -> int:
    return 1 << position if 0 <= position < size else 0


def remainders(low: int, high: int, count: int, size: int) -> int:
    """What the numbers from `low` to `high` leave when divided by `count`."""
    if high - low >= count - 1:
        return run(0, count - 1, size)
    first = low % count
    last = high % count
    if first <= last:
        return run(first, last, size)
    return run(first, count - 1, size) | run(0, last, size)


def unsigned_remainders(low: int, high: int, count: int, size: int) -> int:
    """The same for the numbers' absolute values."""
    if low >= 0:
        return remainders(low, high, count, size)
    if high <= 0:
        return remainders(-high, -low, count, size)
    return remainders(0, max(-low, high), count, size)


def members(positions: int) -> list[int]:
    found: list[int] = []
    while positions:
        lowest = positions & -positions
        found.append(lowest.bit_length() - 1)
        positions ^= lowest
    return found


def sequence(first: int, last: int, size: int) -> list[int]:
    """The positions between two ends, stopping after the first that lies outside the list."""
    if NOWHERE in (first, last) or first > last:
        return []
    if not 0 <= first < size:
        return [first]
    return list(range(first, min(last, size) + 1))


def in_words(position: int) -> str:
    return "no position" if position == NOWHERE else f"position {position}"
