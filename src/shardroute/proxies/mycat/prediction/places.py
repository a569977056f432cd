"""The places in which a comparison does not filter its table's rows, though Mycat routes by it."""

from typing import NamedTuple

from sqlglot import exp


class Clause(NamedTuple):
    words: str  # they follow "although that"
    is_sure: bool  # False where it may well filter them


NEGATED = Clause("stands under NOT", True)
IN_FUNCTION = Clause("tests a function of the key", True)
OTHER_TABLE = Clause("may mean another table's column", False)
_COMPUTED = Clause("only feeds another expression", True)
_CLAUSES: dict[type[exp.Expr], Clause] = {
    exp.Xor: Clause("stands under XOR", True),
    exp.Not: NEGATED,
    exp.BitwiseNot: NEGATED,
    exp.Order: Clause("only sorts the rows", True),
    exp.Having: Clause("stands in HAVING", True),
    exp.Group: Clause("only groups the rows", True),
}
SELECTED = Clause("stands in the select list", True)
ASSIGNED = Clause("is only a value in SET", True)
OUTER_ON = Clause("stands in the ON of an outer join", False)
_UNION_ARM = Clause("filters only one arm of the UNION", False)
_SUBQUERY = Clause("filters only a subquery", False)
_NEUTRAL = (exp.And, exp.Paren, exp.Where, exp.From, exp.Table, exp.Subquery, exp.With, exp.CTE)


def within(outer: Clause | None, node: exp.Expr, part: exp.Expr) -> Clause | None:
    """The place of `part`, whose parent `node` stands in `outer`."""
    if isinstance(part, exp.Select) and not isinstance(node, exp.SetOperation):
        return _SUBQUERY
    if isinstance(node, _NEUTRAL) or (outer is not None and outer.is_sure):
        return outer
    if isinstance(node, exp.Select):
        return SELECTED if part.arg_key == "expressions" else outer
    if isinstance(node, exp.Join):
        return OUTER_ON if node.side and part.arg_key == "on" else outer
    if isinstance(node, exp.SetOperation):
        return _UNION_ARM
    return _CLAUSES.get(type(node), _COMPUTED)


def holder_of(query: exp.Expr) -> exp.Expr | None:
    """What holds a query, if that makes it a subquery or a derived table."""
    if isinstance(query, exp.Subquery):
        return None
    holder = query.parent
    while isinstance(holder, exp.Subquery):
        holder = holder.parent
    if isinstance(query, exp.SetOperation) and isinstance(holder, (exp.From, exp.Join)):
        return None
    return None if isinstance(holder, (exp.SetOperation, exp.CTE)) else holder
