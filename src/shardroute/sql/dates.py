"""Dates as MySQL reads them from text and numbers."""

# mypyc: compile

import datetime as dt
import re
from typing import Final

from mypy_extensions import i64

from shardroute.model import wallclock
from shardroute.sql.clocks import converted, zone_named
from shardroute.sql.lexer import COLON, MINUS, SPACE, char_at, code_at, codes_of
from shardroute.sql.values import Moment, short_whole_number

_UNITS: Final[list[int]] = [10 ** (6 - digits) for digits in range(7)]  # in microseconds
_MARK: Final = r"[!-/:-@\[-`{-~]"  # any punctuation separates fields
_SEPARATED: Final = re.compile(
    rf"(\d{{1,4}}){_MARK}(\d\d?){_MARK}(\d\d?)"
    rf"(?:(?:T| +)(\d\d?)(?:{_MARK}(\d\d?)(?:{_MARK}(\d\d?)(?:\.(\d{{0,6}}))?)?)?)?",
    re.ASCII,
)
_PACKED: Final = re.compile(
    r"(\d\d|\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(?:\.(\d{0,6}))?)?", re.ASCII
)
# Servers differ on more than six digits of a second, and on a zone after the time.
_DISPUTED: Final = re.compile(
    r"(.{6,12}?\d\d:?\d\d:?\d\d)(?:(\.\d{0,6})(\d*))?(Z|[-+]\d\d:\d\d)?", re.ASCII
)


def read_date(value: object) -> Moment | None:
    """The date that MySQL reads in a value, or None if it reads none or servers disagree."""
    if isinstance(value, Moment):
        return value
    if isinstance(value, int):
        return _read_any_spelling(str(value)) if value > 0 else None
    if not isinstance(value, str):
        return None
    if char_at(value, 4) == MINUS and char_at(value, 7) == MINUS:
        moment = _read_iso(codes_of(value))
        if moment is not None:
            return moment
    return _read_any_spelling(value.strip(" "))


def read_disputed(value: object, zone: dt.tzinfo | None) -> tuple[Moment, Moment] | None:
    """A time that `read_date` declines, as older servers read it and as MySQL 8 does in `zone`."""
    found = _DISPUTED.fullmatch(value.strip(" ")) if isinstance(value, str) else None
    older = read_date(found[1] + (found[2] or "")) if found else None
    if found is None or older is None:
        return None
    earliest = latest = older.time + ((found[3] or "") >= "5")
    if found[4]:
        earliest, latest = converted(earliest, zone_named(found[4].replace("Z", "+0:0")), zone)
    return older, Moment(earliest, True, latest - earliest)


def rounded(time: int, digits: int) -> int:
    """A time as MySQL stores it in a column that keeps so many digits of a second."""
    unit = _UNITS[min(digits, 6)]
    return (time + unit // 2) // unit * unit


def _read_iso(codes: bytes) -> Moment | None:
    year = short_whole_number(codes, 0, 4)
    month = short_whole_number(codes, 5, 7)
    day = short_whole_number(codes, 8, 10)
    if len(codes) == 10:
        return _moment(year, month, day, 0, 0, 0, 0, False)
    if len(codes) != 19 or code_at(codes, 10) != SPACE:
        return None
    if code_at(codes, 13) != COLON or code_at(codes, 16) != COLON:
        return None
    hour = short_whole_number(codes, 11, 13)
    minute = short_whole_number(codes, 14, 16)
    return _moment(year, month, day, hour, minute, short_whole_number(codes, 17, 19), 0, True)


def _read_any_spelling(text: str) -> Moment | None:
    found = _SEPARATED.fullmatch(text) or _PACKED.fullmatch(text)
    if found is None:
        return None
    year, month, day, hour, minute, second = [int(field or 0) for field in found.groups()[:6]]
    if len(found[1]) == 2:
        year += 2000 if year < 70 else 1900
    fraction = int((found[7] or "").ljust(6, "0"))
    return _moment(year, month, day, hour, minute, second, fraction, found[4] is not None)


def _moment(
    year: i64, month: i64, day: i64, hour: i64, minute: i64, second: i64, fraction: i64, timed: bool
) -> Moment | None:
    if year < 1 or month < 1 or month > 12 or day < 1:
        return None
    if day > 28 and day > wallclock.days_in_month(year, month):
        return None
    if hour < 0 or hour > 23 or minute < 0 or minute > 59 or second < 0 or second > 59:
        return None
    seconds = ((wallclock.day_number(year, month, day) * 24 + hour) * 60 + minute) * 60 + second
    return Moment(seconds * wallclock.SECOND + fraction, timed)
