"""The short forms by which a config writes many names at once."""

import re

from shardroute.model import limits, wallclock
from shardroute.model.layout import ConfigLine
from shardroute.proxies.loading.problems import LoadError

_NUMBERED = re.compile(r"([^$]*?)\s*\$\s*([0-9]{1,10})(?:\s*-\s*([0-9]{1,10}))?")
_SUFFIX = re.compile(r"(?i)YYYYMM(DD)?,([0-9]{1,4}),([0-9]{1,2})(?(1),([0-9]{1,2})),([0-9]{1,10})")


def _within_limit(count: int, source: ConfigLine) -> None:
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
        _within_limit(len(names) + len(numbers), source)
        prefix = match[1]
        names += [f"{prefix}{number}" for number in numbers]
    return names


def with_suffixes(name: str, suffix: str, source: ConfigLine) -> list[str]:
    """The dated names that a `nameSuffix` defines."""
    match = _SUFFIX.fullmatch(suffix.replace(" ", ""))
    if not match or "," in name:
        fix = "Give one table name, and YYYYMM,year,month,count or YYYYMMDD,year,month,day,count."
        raise LoadError("bad-list", source, f"nameSuffix {suffix!r} cannot be applied", fix)
    year, month, further = int(match[2]), int(match[3]), int(match[5])
    _within_limit(further + 1, source)
    if match[1]:
        days = [wallclock.midnight(year, month, int(match[4]) + n) for n in range(further + 1)]
    else:  # Mycat starts a month early
        days = [wallclock.midnight(year, month - 1 + n, 1) for n in range(further + 1)]
    digits = 8 if match[1] else 6
    return [name + wallclock.iso_date(day).replace("-", "")[:digits] for day in days]
