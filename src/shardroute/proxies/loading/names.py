"""The short forms by which a config writes many names at once."""

import re

from shardroute.model import limits
from shardroute.model.layout import ConfigLine
from shardroute.proxies.loading.problems import LoadError

_NUMBERED = re.compile(r"([^$]*?)\s*\$\s*([0-9]{1,10})(?:\s*-\s*([0-9]{1,10}))?")


def within_limit(count: int, source: ConfigLine) -> None:
    if count > limits.LIST_NAMES:
        message = f"a list expands to more than the limit of {limits.LIST_NAMES:,} names"
        raise LoadError("bad-list", source, message, "Correct its range.")


def split(text: str) -> list[str]:
    return [item for item in map(str.strip, text.split(",")) if item]


def expand(text: str, source: ConfigLine) -> list[str]:
    """The names in a list such as "dn1, dn$5-6"."""
    names: list[str] = []
    for item in split(text):
        if "$" not in item:
            names.append(item)
            continue
        match = _NUMBERED.fullmatch(item)
        numbers = range(int(match[2]), int(match[3] or match[2]) + 1) if match else range(0)
        if not match or not numbers:
            raise LoadError("bad-list", source, f"{item!r} is not a range", "Write it as dn$1-4.")
        within_limit(len(names) + len(numbers), source)
        prefix = match[1]
        names += [f"{prefix}{number}" for number in numbers]
    return names


def column_name(text: str) -> str:
    return text.strip().strip("`").lower()
