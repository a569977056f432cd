"""Suggestions for misspelt names."""

from collections.abc import Iterable


def nearest(name: str, known: Iterable[str], likeness: float = 0.75) -> str | None:
    from difflib import get_close_matches  # only a misspelt name pays for the import

    spellings = {each.lower(): each for each in known}
    matches = get_close_matches(name.lower()[:100], spellings, n=1, cutoff=likeness)
    return spellings[matches[0]] if matches else None
