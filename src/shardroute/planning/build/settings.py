"""Follow SET as far as it changes the session's time zone."""

import re
from collections.abc import Callable

from shardroute.planning.changes import ZONE_VARIABLE, SetZones
from shardroute.sql import lexer
from shardroute.sql.bound import BoundStatement
from shardroute.sql.clocks import UNKNOWN_ZONE
from shardroute.sql.definitions import list_items

_SESSION = r"(?:@@(?:SESSION\.|LOCAL\.)?|(?:SESSION|LOCAL) +)?"
_ASSIGNMENT = re.compile(rf" *(?:{_SESSION}`?(time_zone)`?|(@\w+)) *:?= *(.*?) *$", re.IGNORECASE)
_VARIABLE = re.compile(
    rf"{_SESSION}(time_zone)|(@\w+)|DEFAULT|SYSTEM|@@GLOBAL\.time_zone", re.IGNORECASE
)


def zone_reader(reading: str, start: int) -> Callable[[BoundStatement], SetZones] | None:
    """For the assignments from `start` on, if any of them mentions the zone."""
    if ZONE_VARIABLE not in reading.lower():
        return None
    assignments = []
    for item in list_items(reading, start)[0]:
        if found := _ASSIGNMENT.match(item):
            assignments.append(((found[1] or found[2]).lower(), found[3], start + found.start(3)))
        start += len(item) + 1

    def read(bound: BoundStatement) -> SetZones:
        return SetZones([(name, _value(bound, text, at)) for name, text, at in assignments])

    return read


def _value(bound: BoundStatement, text: str, offset_in_shape: int) -> str:
    if found := _VARIABLE.fullmatch(text):
        return (found[1] or found[2] or "''").lower()
    start = bound.scan.offsets_in_text([offset_in_shape])[0]
    is_literal = len(text) == 1 and not text.isalnum()
    value = bound.value(start, lexer.literal_end(bound.scan.codes, start)) if is_literal else None
    return f"'{value if isinstance(value, str) else UNKNOWN_ZONE}'"
