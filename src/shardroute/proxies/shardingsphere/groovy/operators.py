"""Groovy's operators. Each works in the wider of its operands' types."""

# mypyc: compile

import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Final

from shardroute.proxies.shardingsphere.groovy.values import (
    BIG,
    GroovyError,
    Whole,
    check_length,
    is_true,
    misuse,
    printed,
    whole,
    wrapped,
)

_EXACT: Final = Context(prec=2 * BIG, Emax=BIG, Emin=-BIG)
_DIVISION_PLACES: Final = 10


def as_decimal(value: object, operation: str) -> Decimal:
    if isinstance(value, Whole):
        return Decimal(value.value)
    if isinstance(value, Decimal):
        return value
    if isinstance(value, float):
        return Decimal(repr(value))
    raise misuse(operation, value)


def _with_fractions(
    sign: str, left: object, right: object, operate: Callable[[Decimal, Decimal], Decimal]
) -> object:
    if isinstance(left, float) or isinstance(right, float):
        first, second = float(as_decimal(left, sign)), float(as_decimal(right, sign))
        exact = _EXACT.divide if sign == "/" else operate
        return float(exact(Decimal(first), Decimal(second)))
    return operate(as_decimal(left, sign), as_decimal(right, sign))


def plus(left: object, right: object) -> object:
    if isinstance(left, Whole) and isinstance(right, Whole):
        return wrapped(left.value + right.value, max(left.bits, right.bits))
    if isinstance(left, list):
        items = left + (right if isinstance(right, list) else [right])
        check_length(len(items))
        return items
    if isinstance(left, str) or isinstance(right, str):
        text = printed(left) + printed(right)
        check_length(len(text))
        return text
    return _with_fractions("+", left, right, _EXACT.add)


def minus(left: object, right: object) -> object:
    if isinstance(left, Whole) and isinstance(right, Whole):
        return wrapped(left.value - right.value, max(left.bits, right.bits))
    if isinstance(left, str):
        return left.replace(printed(right), "", 1)
    return _with_fractions("-", left, right, _EXACT.subtract)


def times(left: object, right: object) -> object:
    if isinstance(left, Whole) and isinstance(right, Whole):
        return wrapped(left.value * right.value, max(left.bits, right.bits))
    if isinstance(left, str) and isinstance(right, Whole) and right.value >= 0:
        check_length(max(len(left), 1) * right.value)
        return left * right.value
    return _with_fractions("*", left, right, _EXACT.multiply)


def _quotient(dividend: Decimal, divisor: Decimal) -> Decimal:
    """Exact where that ends. Otherwise ten more digits than the operands have, then ten places."""
    quotient = _EXACT.divide(dividend, divisor)
    if len(quotient.as_tuple().digits) < BIG:
        return quotient
    shapes = [dividend.as_tuple(), divisor.as_tuple()]
    digits = max([len(shape.digits) for shape in shapes]) + _DIVISION_PLACES
    quotient = Context(prec=digits, rounding=ROUND_HALF_UP).divide(dividend, divisor)
    last_place = min([-_DIVISION_PLACES] + [int(shape.exponent) for shape in shapes])
    if int(quotient.as_tuple().exponent) >= last_place:
        return quotient
    return quotient.quantize(Decimal(1).scaleb(last_place), ROUND_HALF_UP, _EXACT)


def divide(left: object, right: object) -> object:
    return _with_fractions("/", left, right, _quotient)


def _decimal_remainder(dividend: Decimal, divisor: Decimal) -> Decimal:
    """BigDecimal's, whose number of places comes from that of the whole quotient."""
    quotient = _EXACT.divide_int(dividend, divisor)
    exponent = int(dividend.as_tuple().exponent) - int(divisor.as_tuple().exponent)
    if quotient:
        exponent = min(exponent, int(quotient.normalize(_EXACT).as_tuple().exponent))
    quotient = _EXACT.quantize(quotient, Decimal(1).scaleb(exponent))
    return _EXACT.subtract(dividend, _EXACT.multiply(quotient, divisor))


def remainder(left: object, right: object) -> object:
    if not isinstance(left, Whole) or not isinstance(right, Whole):
        return _with_fractions("%", left, right, _decimal_remainder)
    bits = max(left.bits, right.bits)
    if bits == BIG and right.value < 0:
        raise GroovyError("a BigInteger's modulus must be positive")
    if left.value >= 0 or bits == BIG:
        return Whole(left.value % abs(right.value), bits)
    return Whole(-(-left.value % abs(right.value)), bits)


def wholes(operation: str, left: object, right: object) -> tuple[int, int, int]:
    """Two whole numbers, and the width of the wider."""
    if isinstance(left, Whole) and isinstance(right, Whole):
        return left.value, right.value, max(left.bits, right.bits)
    raise misuse(operation, left, right)


def bit_and(left: object, right: object) -> object:
    first, second, bits = wholes("&", left, right)
    return Whole(first & second, bits)


def bit_or(left: object, right: object) -> object:
    first, second, bits = wholes("|", left, right)
    return Whole(first | second, bits)


def bit_xor(left: object, right: object) -> object:
    first, second, bits = wholes("^", left, right)
    return Whole(first ^ second, bits)


def _shift(sign: str, left: object, right: object) -> tuple[int, int, int]:
    """A number, how far it moves, and its width, which the distance's type does not change."""
    if not isinstance(left, Whole) or not isinstance(right, Whole):
        raise misuse(sign, left, right)
    if left.bits == BIG and (sign == ">>>" or not 0 <= right.value < BIG):
        raise misuse(sign, left, right)
    return left.value, right.value % left.bits, left.bits


def shift_left(left: object, right: object) -> object:
    number, distance, bits = _shift("<<", left, right)
    return wrapped(number << distance, bits)


def shift_right(left: object, right: object) -> object:
    number, distance, bits = _shift(">>", left, right)
    return Whole(number >> distance, bits)


def shift_unsigned(left: object, right: object) -> object:
    number, distance, bits = _shift(">>>", left, right)
    return wrapped((number & ((1 << bits) - 1)) >> distance, bits)


def order(left: object, right: object) -> int:
    """-1, 0 or 1. Beside a number, a lone character stands for its code."""
    if isinstance(left, Whole) and isinstance(right, Whole):
        return int(left.value > right.value) - int(left.value < right.value)
    if isinstance(left, str) and isinstance(right, str):
        return int(left > right) - int(left < right)
    first, second = _ordinal(left), _ordinal(right)
    return int(first > second) - int(first < second)


def _ordinal(value: object) -> Decimal:
    is_character = isinstance(value, str) and len(value) == 1
    return Decimal(ord(str(value))) if is_character else as_decimal(value, "<")


def equals(left: object, right: object) -> bool:
    if isinstance(left, bool) or isinstance(right, bool):
        return left is right
    if isinstance(left, str) != isinstance(right, str):
        text = left if isinstance(left, str) else printed(right)
        if len(text) != 1:
            return False
    return order(left, right) == 0


def is_in(value: object, items: object) -> bool:
    if not isinstance(items, list):
        raise misuse("in", value, items)
    return any(equals(value, item) for item in items)


def negate(value: object) -> object:
    if isinstance(value, float):
        return math.copysign(value, -math.copysign(1, value))
    return minus(whole(0), value)


def invert(value: object) -> object:
    return bit_xor(value, whole(-1))


BINARY: Final[dict[str, Callable[[object, object], object]]] = {
    "+": plus,
    "-": minus,
    "*": times,
    "/": divide,
    "%": remainder,
    "&": bit_and,
    "|": bit_or,
    "^": bit_xor,
    "<<": shift_left,
    ">>": shift_right,
    ">>>": shift_unsigned,
    "<": lambda left, right: order(left, right) < 0,
    "<=": lambda left, right: order(left, right) <= 0,
    ">": lambda left, right: order(left, right) > 0,
    ">=": lambda left, right: order(left, right) >= 0,
    "==": equals,
    "!=": lambda left, right: not equals(left, right),
    "in": is_in,
}
UNARY: Final[dict[str, Callable[[object], object]]] = {
    "-": negate,
    "~": invert,
    "!": lambda value: not is_true(value),
}
