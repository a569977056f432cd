"""Groovy's values: a Whole, a Decimal (BigDecimal), a float, a str, a bool or a list."""

# mypyc: compile

import math
from decimal import Decimal
from typing import Final

from shardroute.model.errors import UnreadableKeyError
from shardroute.placement import java

INTEGER: Final = 32
LONG: Final = 64
BIG: Final = 1024  # a BigInteger, which is followed up to this many bits
MAX_TEXT: Final = 100_000

_WHOLE_TYPES: Final = {INTEGER: "Integer", LONG: "Long", BIG: "BigInteger"}
_OTHER_TYPES: Final[dict[type, str]] = {
    Decimal: "BigDecimal",
    float: "Double",
    str: "String",
    bool: "Boolean",
    list: "List",
}


class GroovyError(UnreadableKeyError):
    """An expression fails on the values that it was given."""


class Whole:
    """An Integer, a Long or a BigInteger."""

    def __init__(self, value: int, bits: int) -> None:
        self.value: Final = value
        self.bits: Final = bits


def wrapped(value: int, bits: int) -> Whole:
    """A result as its type holds it: the low bits of one that overflows."""
    if -0x8000_0000 <= value <= 0x7FFF_FFFF:
        return Whole(value, bits)
    if bits == BIG:
        if value.bit_length() > BIG:
            raise GroovyError(f"a number has more than the limit of {BIG} bits")
        return Whole(value, BIG)
    half = 1 << (bits - 1)
    return Whole(((value + half) & (2 * half - 1)) - half, bits)


def whole(value: int) -> Whole:
    """A literal, which has the narrowest type that holds it."""
    if -0x8000_0000 <= value <= 0x7FFF_FFFF:
        return Whole(value, INTEGER)
    return Whole(value, LONG) if java.fits_long(value) else wrapped(value, BIG)


def from_key(key: int | str) -> object:
    return whole(key) if isinstance(key, int) else java.code_units(key)


def fraction(digits: str) -> Decimal:
    number = Decimal(digits)
    if not number.is_finite() or abs(number.adjusted()) > BIG or len(digits) > BIG:
        raise GroovyError("the number is too large or too small")
    return number


def misuse(operation: str, *operands: object) -> GroovyError:
    types = [
        _WHOLE_TYPES[each.bits] if isinstance(each, Whole) else _OTHER_TYPES.get(type(each), "code")
        for each in operands
    ]
    return GroovyError(f"Groovy has no `{operation}` for {' and '.join(types)}")


def check_length(length: int) -> None:
    if length > MAX_TEXT:
        raise GroovyError(f"a text or list is longer than the limit of {MAX_TEXT:,}")


def printed(value: object) -> str:
    if isinstance(value, Whole):
        return str(value.value)
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        return f"[{joined(value, ', ')}]"
    if isinstance(value, float):
        return _printed_double(value)
    if isinstance(value, Decimal):
        return str(value if value else value.copy_abs())
    raise misuse("toString", value)


def joined(values: list[object], separator: str) -> str:
    texts: list[str] = []
    length = 0
    for value in values:
        texts.append(printed(value))
        length += len(texts[-1]) + len(separator)
        check_length(length)
    return separator.join(texts)


def _printed_double(number: float) -> str:
    if number == 0 or 1e-3 <= abs(number) < 1e7 or not math.isfinite(number):
        return repr(number)
    shortest = Decimal(repr(abs(number))).normalize()
    digits = "".join([str(digit) for digit in shortest.as_tuple().digits])
    return f"{'-' if number < 0 else ''}{digits[0]}.{digits[1:] or '0'}E{shortest.adjusted()}"


def is_true(value: object) -> bool:
    return value.value != 0 if isinstance(value, Whole) else bool(value)


def hash_code(value: object) -> int:
    if isinstance(value, str):
        return int(java.hash_code(value))
    if isinstance(value, Whole):
        if value.bits == INTEGER:
            return value.value
        if value.bits == LONG:
            return _signed(value.value ^ (value.value >> 32))
        return _hash_of_magnitude(value.value)
    if isinstance(value, Decimal):
        sign, digits, exponent = value.as_tuple()
        unscaled = int(Decimal((sign, digits, 0)))
        return _signed(31 * _hash_of_magnitude(unscaled) - int(exponent))
    raise misuse("hashCode", value)


def _hash_of_magnitude(number: int) -> int:
    code, magnitude = 0, abs(number)
    for word in range((magnitude.bit_length() + 31) // 32 - 1, -1, -1):
        code = code * 31 + ((magnitude >> (32 * word)) & 0xFFFF_FFFF)
    return _signed(-code if number < 0 else code)


def _signed(number: int) -> int:
    return int(java.to_int(number & 0xFFFF_FFFF))
