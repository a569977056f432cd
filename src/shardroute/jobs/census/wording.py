"""Numbers and lists in messages."""

from collections.abc import Sequence

_MOST_LISTED = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[str]) -> str:
    if len(names) <= _MOST_LISTED:
        return ", ".join(names)
    return f"{', '.join(names[: _MOST_LISTED - 2])} and {len(names) - _MOST_LISTED + 2:,} more"
