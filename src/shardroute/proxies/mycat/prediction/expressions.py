"""A shape's tree as Mycat's parser would have it, and the values that Mycat finds in it."""

import re
from functools import partial

from sqlglot import exp
from sqlglot.dialects.mysql import MySQL

from shardroute.proxies.mycat.prediction import literals
from shardroute.proxies.mycat.prediction.errors import unchecked
from shardroute.proxies.mycat.prediction.literals import Listed, Literal, Printed, Written
from shardroute.sql.constants import Call, Constant, Fixed
from shardroute.sql.parser import SEQUENCE_FUNCTION, Parsed, slot_of
from shardroute.sql.shapes import QUOTED_NAME
from shardroute.sql.values import UNKNOWN, Unknown

NO_VALUE = Fixed(None)
_SEQUENCE = Fixed(Unknown("the next value of a sequence"))
_KEPT_CALLS = {"AND", "OR", "XOR", "EXISTS", "LIKE", "CASE", "COUNT", "SUM", "AVG", "MIN", "MAX"}
_PLAIN_CALLS = MySQL.Parser.FUNCTIONS.keys() - MySQL.Parser.FUNCTION_PARSERS.keys() - _KEPT_CALLS
_PLAIN_CALLS |= {"FLOOR", "CEIL", "CEILING"}
_RESPELT = re.compile(
    rf"{QUOTED_NAME}|\bAS +\w+|(?P<not_in>\bNOT +IN\b)|(?P<prefix>!(?!=)|\bBINARY(?= +[\w`]))"
    r"|(?P<convert>\bCONVERT(?= *\([^()]*, *\w+ *\)))|(?P<call>\b\w+)(?= *\()",
    re.IGNORECASE,
)
_PRINTED_SLOT = re.compile(rf"({QUOTED_NAME})|'(?:\$\[)?(\d{{7}})\]?'|\b(\d{{7}})\b")
_REPRINTED_ALIKE = (
    *(exp.Anonymous, exp.Literal, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg),
    *(exp.Column, exp.Identifier, exp.Null, exp.Interval, exp.Var),
)
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.BitwiseOr: "|",
    exp.BitwiseAnd: "&",
}
_NOT_EVALUATED = (
    *(exp.Null, exp.Parameter, exp.SessionParameter, exp.Collate, exp.IntDiv, exp.Mod),
    *(exp.BitwiseLeftShift, exp.BitwiseRightShift, exp.BitwiseXor, exp.Interval, exp.Tuple),
)
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentTime)


def parse(shape: str, reading: str, start: int = 0) -> exp.Expr:
    """Parse a reading so that, from `start`, the tree keeps what sqlglot would level.

    A call is Anonymous under its own name, `NOT IN` is ILike, and `!` or BINARY before a
    name is BitwiseNot.
    """
    parsed = Parsed(shape, reading[:start] + _RESPELT.sub(_respelt, reading[start:]))
    for call in parsed.tree.find_all(exp.Anonymous):
        if not call.name.strip("_"):
            call.set("this", shape[slice(*parsed.span(call))])
    return parsed.tree


def _respelt(found: re.Match[str]) -> str:
    if found["not_in"]:
        return "ILIKE".ljust(len(found[0]))
    if found["convert"] or (found["call"] and found[0].upper() in _PLAIN_CALLS):
        return "_" * len(found[0])
    return "~".ljust(len(found[0])) if found["prefix"] else found[0]


def bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def call_name(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else ""


def is_literal(node: exp.Expr) -> bool:
    node = bare(node)
    return isinstance(node.this if isinstance(node, exp.Neg) else node, exp.Literal)


def printed(node: exp.Expr) -> Printed:
    text = node.sql("mysql", normalize_functions=False)
    words, slots, copied = [], [], 0
    for found in _PRINTED_SLOT.finditer(text):
        if not found[1]:
            words.append(text[copied : found.start()])
            slots.append(_slot(exp.Literal.number(found[2] or found[3])))
            copied = found.end()
    is_exact = all(map(_is_reprinted_alike, node.walk()))
    return Printed([*words, text[copied:]], slots, is_exact)


def _is_reprinted_alike(node: exp.Expr) -> bool:
    if isinstance(node, exp.Paren):  # Mycat keeps only the parentheses that matter
        is_factor = isinstance(node.parent, (exp.Mul, exp.Div))
        return is_factor and isinstance(node.this, (exp.Add, exp.Sub))
    return isinstance(node, _REPRINTED_ALIKE)


def written(node: exp.Expr) -> Constant:
    """What Mycat takes for a key that it does not evaluate."""
    node = bare(node)
    if isinstance(node, exp.Literal):
        return Written(_slot(node))
    if isinstance(node, exp.Boolean):
        return Fixed("true" if node.this else "false")
    return _SEQUENCE if call_name(node) == SEQUENCE_FUNCTION else printed(node)


def listed(items: list[exp.Expr]) -> list[Constant]:
    """The values of an IN. A list of literals is one slot."""
    return [
        Listed(_slot(item)) if isinstance(item, exp.Literal) else compared(item) for item in items
    ]


def compared(node: exp.Expr) -> Constant:
    """What Mycat takes for a value that a column is compared with."""
    node = bare(node)
    if isinstance(node, exp.Cast) and node.to.is_type(exp.DType.CHARACTER_SET):
        return printed(node)  # CONVERT(… USING …)
    if isinstance(node, exp.Cast):
        node = bare(node.this)
    is_call = isinstance(node, (exp.Anonymous, exp.Trim, exp.Substring, exp.Boolean, *_CLOCKS))
    if not is_call:
        return NO_VALUE if node.find(exp.Column, exp.Table) else _evaluated(node)
    is_one_column = len(node.expressions) == 1 and isinstance(bare(node.expressions[0]), exp.Column)
    return NO_VALUE if is_one_column else written(node)


def _evaluated(node: exp.Expr) -> Constant:
    node = bare(node)
    if isinstance(node, exp.Literal):
        return Literal(_slot(node))
    if isinstance(node, _NOT_EVALUATED):
        return NO_VALUE
    if isinstance(node, exp.Neg):
        return Call(literals.negate, [_evaluated(node.this)])
    if type(node) in _OPERATORS:
        sides = [_evaluated(node.this), _evaluated(node.expression)]
        calculate = partial(literals.calculate, _OPERATORS[type(node)])
        return NO_VALUE if NO_VALUE in sides else Call(calculate, sides)
    return Fixed(UNKNOWN)


def _slot(literal: exp.Expr) -> int:
    slot = slot_of(literal) if isinstance(literal, exp.Literal) else None
    if slot is None:
        raise unchecked("a number in this place")
    return slot
