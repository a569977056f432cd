"""The methods, casts and constants of Groovy and Java that an expression may use."""

# mypyc: compile

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Final

from shardroute.placement import java
from shardroute.proxies.shardingsphere.groovy import operators
from shardroute.proxies.shardingsphere.groovy.operators import as_decimal, wholes
from shardroute.proxies.shardingsphere.groovy.values import (
    BIG,
    INTEGER,
    LONG,
    GroovyError,
    Whole,
    check_length,
    hash_code,
    joined,
    misuse,
    printed,
    wrapped,
)

FORMAT: Final = re.compile(r"([^%]*)%(0?)([1-9][0-9]?)?([ds])([^%]*)")
_BLANKS: Final = "".join([chr(code) for code in range(33)])


def _text(value: object, method: str) -> str:
    if isinstance(value, str):
        return value
    raise misuse(method, value)


def _index(value: object, method: str) -> int:
    if isinstance(value, Whole) and value.bits == INTEGER:
        return value.value
    raise misuse(method, value)


def _cut(value: object, bits: int) -> Whole:
    """A number without its fraction. A double stops at the type's ends, and others wrap."""
    if isinstance(value, Whole):
        return wrapped(value.value, bits)
    number = int(as_decimal(value, "intValue" if bits == INTEGER else "longValue"))
    if isinstance(value, float):
        number = max(-(1 << (bits - 1)), min(number, (1 << (bits - 1)) - 1))
    return wrapped(number, bits)


def _cast(value: object, bits: int) -> Whole:
    return (
        Whole(ord(value), bits) if isinstance(value, str) and len(value) == 1 else _cut(value, bits)
    )


def _parse(value: object, bits: int) -> Whole:
    text = _text(value, "parseInt" if bits == INTEGER else "parseLong")
    number = java.read_integer(text, java.INT_MAX if bits == INTEGER else java.LONG_MAX)
    if number is None:
        raise GroovyError(f'For input string: "{text}"')
    return Whole(number, bits)


def _convert(value: object, bits: int) -> Whole:
    return _parse(value.strip(_BLANKS), bits) if isinstance(value, str) else _cut(value, bits)


def _value_of(value: object, bits: int) -> Whole:
    if isinstance(value, Whole) and (value.bits <= bits or (value.bits, bits) == (BIG, INTEGER)):
        return wrapped(value.value, bits)
    return _parse(_text(value, "valueOf"), bits)


def _abs(value: object) -> object:
    if isinstance(value, Whole):
        return wrapped(abs(value.value), value.bits)
    return abs(value) if isinstance(value, float) else as_decimal(value, "abs").copy_abs()


def _primitive(value: object) -> object:
    """What a method of `Math` is given. Groovy cuts a BigInteger to an int."""
    if isinstance(value, Whole):
        return wrapped(value.value, INTEGER) if value.bits == BIG else value
    return float(as_decimal(value, "Math"))


def _extreme(left: object, right: object, sign: int) -> object:
    first, second, bits = wholes("max" if sign > 0 else "min", _primitive(left), _primitive(right))
    return Whole(max(first, second) if sign > 0 else min(first, second), bits)


def _intdiv(left: object, right: object) -> object:
    dividend, divisor, bits = wholes("intdiv", left, right)
    quotient = java.divide(dividend, abs(divisor))
    return wrapped(-quotient if divisor < 0 else quotient, bits)


def _floor_mod(left: object, right: object) -> object:
    dividend, divisor, bits = wholes("floorMod", _primitive(left), _primitive(right))
    if bits == LONG and wholes("floorMod", left, right)[2] == BIG:
        raise misuse("floorMod", left, right)
    return Whole(dividend % divisor, bits)


def _floor_div(left: object, right: object) -> object:
    dividend, divisor, bits = wholes("floorDiv", _primitive(left), _primitive(right))
    return wrapped(dividend // divisor, bits)


def _length(value: object) -> object:
    return Whole(len(value if isinstance(value, list) else _text(value, "length")), INTEGER)


def _substring(value: object, start: object, end: object) -> object:
    text = _text(value, "substring")
    first, last = _index(start, "substring"), _index(end, "substring")
    if not 0 <= first <= last <= len(text):
        raise GroovyError(f"substring({first}, {last}) is outside text of length {len(text)}")
    return text[first:last]


def _within(index: object, length: int) -> int:
    at = _cut(index, INTEGER).value
    if not -length <= at < length:
        raise GroovyError(f"the index {at} is outside a length of {length}")
    return at % length


def item(value: object, index: object) -> object:
    items = value if isinstance(value, list) else _text(value, "[]")
    return items[_within(index, len(items))]


def slice_of(value: object, start: object, end: object) -> object:
    text = _text(value, "[..]")
    first, last = _within(start, len(text)), _within(end, len(text))
    return text[first : last + 1] if first <= last else text[last : first + 1][::-1]


def _padding(value: object, width: object, filler: object) -> str:
    missing = max(_cut(width, INTEGER).value - len(_text(value, "padLeft")), 0)
    check_length(missing)
    text = _text(filler, "padLeft")
    return (text * (missing // len(text) + 1))[:missing] if missing else ""


def _replace(value: object, old: object, new: object) -> object:
    text, before, after = _text(value, "replace"), _text(old, "replace"), _text(new, "replace")
    check_length(len(text) + text.count(before) * len(after))
    return text.replace(before, after)


def _format(pattern: object, value: object) -> object:
    parts = FORMAT.fullmatch(_text(pattern, "format"))
    if parts is None or (parts[4] == "d" and not isinstance(value, Whole)):
        raise misuse("format", pattern, value)
    text, width = printed(value), int(parts[3] or 0)
    return parts[1] + (text.zfill(width) if parts[2] else text.rjust(width)) + parts[5]


def items_of(value: object, method: str) -> list[object]:
    if isinstance(value, list):
        return value
    raise misuse(method, value)


def _step(value: object, size: object) -> object:
    step = _index(size, "step")
    if step <= 0:
        raise GroovyError("a step must be positive")
    return items_of(value, "step")[::step]


def flatten(value: object) -> list[object]:
    flat: list[object] = []
    for each in items_of(value, "flatten"):
        flat += (flatten(each) or [None]) if isinstance(each, list) else [each]
        check_length(len(flat))  # empty lists count too, or they could be nested without end
    return flat


def _rounded(value: object, rounding: Callable[[Decimal], int]) -> object:
    return float(rounding(as_decimal(value, "Math")))


# By name and number of operands. A method's receiver is its first operand.
METHODS: Final[dict[tuple[str, int], Callable[..., object]]] = {
    ("(int)", 1): lambda value: _cast(value, INTEGER),
    ("(long)", 1): lambda value: _cast(value, LONG),
    ("intValue", 1): lambda value: _cut(value, INTEGER),
    ("longValue", 1): lambda value: _cut(value, LONG),
    ("toInteger", 1): lambda value: _convert(value, INTEGER),
    ("toLong", 1): lambda value: _convert(value, LONG),
    ("Integer.parseInt", 1): lambda value: _parse(value, INTEGER),
    ("Long.parseLong", 1): lambda value: _parse(value, LONG),
    ("Integer.valueOf", 1): lambda value: _value_of(value, INTEGER),
    ("Long.valueOf", 1): lambda value: _value_of(value, LONG),
    ("abs", 1): _abs,
    ("Math.abs", 1): lambda value: _abs(_primitive(value)),
    ("Math.min", 2): lambda left, right: _extreme(left, right, -1),
    ("Math.max", 2): lambda left, right: _extreme(left, right, 1),
    ("Math.floor", 1): lambda value: _rounded(value, math.floor),
    ("Math.ceil", 1): lambda value: _rounded(value, math.ceil),
    ("Math.floorMod", 2): _floor_mod,
    ("Math.floorDiv", 2): _floor_div,
    ("intdiv", 2): _intdiv,
    ("mod", 2): operators.remainder,
    ("hashCode", 1): lambda value: Whole(hash_code(value), INTEGER),
    ("toString", 1): printed,
    ("String.valueOf", 1): printed,
    ("String.format", 2): _format,
    ("length", 1): _length,
    ("size", 1): _length,
    ("substring", 2): lambda value, start: _substring(value, start, _length(value)),
    ("substring", 3): _substring,
    ("[]", 2): item,
    ("[..]", 3): slice_of,
    ("replace", 3): _replace,
    ("trim", 1): lambda value: _text(value, "trim").strip(_BLANKS),
    ("toLowerCase", 1): lambda value: _text(value, "toLowerCase").lower(),
    ("toUpperCase", 1): lambda value: _text(value, "toUpperCase").upper(),
    ("startsWith", 2): lambda value, part: _text(value, "startsWith").startswith(printed(part)),
    ("endsWith", 2): lambda value, part: _text(value, "endsWith").endswith(printed(part)),
    ("padLeft", 3): lambda value, width, filler: _padding(value, width, filler) + printed(value),
    ("padRight", 3): lambda value, width, filler: printed(value) + _padding(value, width, filler),
    ("step", 2): _step,
    ("flatten", 1): lambda value: [each for each in flatten(value) if each is not None],
    ("toList", 1): lambda value: items_of(value, "toList"),
    ("join", 2): lambda value, separator: joined(items_of(value, "join"), printed(separator)),
}
CONSTANTS: Final[dict[str, object]] = {
    "Integer.MAX_VALUE": Whole(java.INT_MAX, INTEGER),
    "Integer.MIN_VALUE": Whole(java.INT_MIN, INTEGER),
    "Long.MAX_VALUE": Whole(java.LONG_MAX, LONG),
    "Long.MIN_VALUE": Whole(java.LONG_MIN, LONG),
    "true": True,
    "false": False,
}
# The methods that stand for `(TYPE) x` and for `x as TYPE`.
CASTS: Final = {"int": "(int)", "Integer": "(int)", "long": "(long)", "Long": "(long)"}
COERCIONS: Final = {
    "int": "toInteger",
    "Integer": "toInteger",
    "long": "toLong",
    "Long": "toLong",
    "String": "toString",
}
