"""Whether an expression of one whole number repeats itself, and where it changes its ways.

    id.intdiv(2) % 3                 repeats every 6 keys
    id < 1000 ? 0 : 1 + id % 2       repeats every 2 keys, on each side of an edge at 1000

A part of an expression is followed as a *drift*: when the key grows by `period`, the part's value
moves by `rise`. The key itself has (1, 1), a division stretches the period, and a remainder ends
the rise. This holds among keys of one sign and one Java type, so `TYPE_EDGES` always count too.
"""

from math import gcd, lcm
from typing import NamedTuple

from shardroute.placement.java import INT_MAX, INT_MIN, LONG_MAX, LONG_MIN
from shardroute.proxies.shardingsphere.groovy.tree import (
    Frame,
    GString,
    Loop,
    Node,
    Variable,
    evaluate,
)
from shardroute.proxies.shardingsphere.groovy.values import GroovyError, Whole

# The least number of each type stands alone, since it has no absolute value.
TYPE_EDGES = [
    *(LONG_MIN, LONG_MIN + 1, INT_MIN, INT_MIN + 1, 0),
    *(INT_MAX + 1, LONG_MAX + 1, LONG_MAX + 2, 2**64),
]
_KEEP_VALUE = ("toLong", "longValue", "(long)", "Long.valueOf", "Long.parseLong")
_KEEP_SIZE = ("abs", "Math.abs")
_DIVISIONS = ("intdiv", "Math.floorDiv")
_REMAINDERS = ("%", "mod", "Math.floorMod")
# Where `key SIGN n` changes, from n.
_EDGES = {"<": (0,), ">=": (0,), "<=": (1,), ">": (1,), "==": (0, 1), "!=": (0, 1)}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Periodicity(NamedTuple):
    period: int  # 0 if none is known
    edges: list[int]  # each is the first key of a stretch


class _Drift(NamedTuple):
    period: int
    rise: int


def pattern_of(template: GString) -> Periodicity:
    edges: set[int] = set()
    drift = _drift(template, edges)
    return Periodicity(drift.period, sorted(edges)) if drift else Periodicity(0, [])


def _drift(node: Node, edges: set[int]) -> _Drift | None:
    node = _bare(node)
    if isinstance(node, Variable):
        return _Drift(1, 1)
    if isinstance(node, Loop):
        return None
    if node.name in _EDGES and (found := _edges(node)):
        edges.update(found)
        return _Drift(1, 0)
    drifts = [drift for each in node.operands if (drift := _drift(each, edges))]
    if len(drifts) < len(node.operands):
        return None
    if not any(drift.rise for drift in drifts):
        return _Drift(lcm(*[drift.period for drift in drifts]), 0)
    if node.name in _KEEP_SIZE:
        return drifts[0]
    number = _constant(node.operands[1]) if len(drifts) == 2 else None
    return None if number is None or number <= 0 else _after(node.name, drifts[0], number)


def _after(operation: str, drift: _Drift, number: int) -> _Drift | None:
    """The drift of `value OPERATION number`."""
    if operation in (">>", ">>>") and number < 32:
        operation, number = "intdiv", 1 << number
    elif operation == "&":
        operation, number = "%", 1 << number.bit_length()
    common = gcd(drift.rise, number)
    period = drift.period * number // common
    if operation in _DIVISIONS:
        return _Drift(period, drift.rise // common)
    return _Drift(period, 0) if operation in _REMAINDERS else None


def _bare(node: Node) -> Node:
    """A number without the conversions that leave it as it is."""
    while node.name in _KEEP_VALUE:
        inner = node.operands[0]
        if inner.name in ("toString", "String.valueOf") and "long" not in node.name:
            inner = inner.operands[0]
        elif node.name == "Long.parseLong":
            break
        if inner.name == "/" and 0 < (_constant(inner.operands[1]) or 0) < 10**9:
            return Node("intdiv", inner.operands)  # ten places cannot round up to a whole number
        node = inner
    return node


def _edges(comparison: Node) -> list[int]:
    sign, (left, right) = comparison.name, comparison.operands
    if isinstance(right, Variable):
        sign, left, right = _MIRRORED.get(sign, sign), right, left
    number = _constant(right) if isinstance(_bare(left), Variable) else None
    return [] if number is None else [number + offset for offset in _EDGES[sign]]


def _constant(node: Node) -> int | None:
    try:
        value = None if variables_in(node) else evaluate(node, Frame([]))
    except GroovyError:
        return None
    return value.value if isinstance(value, Whole) else None


def variables_in(node: Node) -> set[int]:
    if isinstance(node, Variable):
        return {node.index}
    return {index for each in node.operands for index in variables_in(each)}
