"""The parts of a `java.text.SimpleDateFormat` pattern."""

# mypyc: compile

import re
from typing import Final

from mypy_extensions import i64, mypyc_attr

TEXT: Final = 0  # not a field: text that must match
YEAR: Final = 1
MONTH: Final = 2
DAY_OF_MONTH: Final = 3
HOUR_OF_DAY: Final = 4
MINUTE_OF_HOUR: Final = 5
SECOND_OF_MINUTE: Final = 6
MILLISECOND: Final = 7
DAY_OF_YEAR: Final = 8
HALF_OF_DAY: Final = 9

_FIELDS: Final = {
    "y": YEAR,
    "M": MONTH,
    "d": DAY_OF_MONTH,
    "D": DAY_OF_YEAR,
    "H": HOUR_OF_DAY,
    "k": HOUR_OF_DAY,
    "h": HOUR_OF_DAY,
    "K": HOUR_OF_DAY,
    "m": MINUTE_OF_HOUR,
    "s": SECOND_OF_MINUTE,
    "S": MILLISECOND,
    "a": HALF_OF_DAY,
}
_ZERO_HOURS: Final = {"h": 12, "k": 24}
_MONTHS: Final = (
    "January February March April May June July August September October November December"
)
_PIECES: Final = r"(?s)([A-Za-z])\1*|''|'((?:[^']|'')*)'|."


@mypyc_attr(serializable=True)
class PatternPart:
    def __init__(self, field: i64, text: str, names: list[str]) -> None:
        self.field = field
        self.text = text  # as in the pattern, such as "yyyy", but without quotes
        self.width: i64 = len(text)
        self.first_code: i64 = ord(text[0]) if text else 0
        self.names = names  # of a field that is spelt in words
        self.is_number = field != TEXT and not names
        self.zero_hour: i64 = _ZERO_HOURS.get(text[:1], 0)  # the hour that stands for 0
        self.touches_next = False  # if so it takes its own width, and not every digit


def parse_pattern(pattern: str) -> list[PatternPart]:
    """Raises ValueError, with the cause, for a pattern that cannot be followed."""
    parts: list[PatternPart] = []
    for piece in re.finditer(_PIECES, pattern):
        if piece[0] == "'":
            raise ValueError("a quote is not closed")
        if piece[1]:
            part = _field(piece[0])
        else:
            part = PatternPart(TEXT, (piece[2] or piece[0]).replace("''", "'"), [])
        if parts and part.is_number:
            parts[-1].touches_next = True
        parts.append(part)
    if all(part.field == TEXT for part in parts):
        raise ValueError("it has no field")
    return parts


def _field(letters: str) -> PatternPart:
    letter = letters[0]
    if letter == "Y":
        raise ValueError("Y is the week year, which gives all of a year's keys one date; write y")
    if letter not in _FIELDS:
        raise ValueError(f"the letter {letter} is not supported")
    names: list[str] = []
    if letter == "a":
        names = ["AM", "PM"]
    elif letter == "M" and len(letters) > 2:
        names = _MONTHS.split()
    return PatternPart(_FIELDS[letter], letters, names)
