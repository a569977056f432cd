"""Mycat's releases, and the ones at which placement changed."""

import re

Release = tuple[int, ...]

DEFAULT: Release = (1, 6, 7, 6)
LONG_FOLDS_UPPER_BITS: Release = (1, 6, 7, 4)
NATURAL_DAY: Release = (1, 6, 7, 4)
MONTH_CLAMPS_EARLY_KEYS: Release = (1, 6, 7, 5)
MOD_HASHES_TEXT: Release = (1, 6, 7, 6)


def parse_release(text: str) -> Release | None:
    """The 1.x release named by text such as "1.6.7.6-release" or "1.6-RELEASE"."""
    match = re.fullmatch(r"[vV]?(1(?:\.[0-9]{1,9}){1,4})(?:[-_][\w.-]*)?", text.strip())
    return tuple(int(part) for part in match[1].split(".")) if match else None


def release_name(release: Release) -> str:
    return ".".join(map(str, release))
