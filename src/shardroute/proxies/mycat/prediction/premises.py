"""What a shape's reading takes from its literals, such as that `1 = 0` under OR is false."""

from collections.abc import Callable

from sqlglot import exp

from shardroute.model.predictions import UnsureError
from shardroute.proxies.mycat.prediction.expressions import (
    NO_VALUE,
    bare,
    evaluated,
    is_call,
    is_literal,
    slot,
)
from shardroute.proxies.mycat.prediction.literals import ConstantTest, Listed, Premise
from shardroute.sql.bound import BoundStatement
from shardroute.sql.constants import Call, Constant, Fixed, Items

# For each comparison, the orders of its two sides that make it true.
ORDERS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NullSafeEQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_FALSY = 0  # a bare 0 makes an AND false, but is not dropped from an OR


class Premises:
    """Decides tests for one statement, and keeps them so that others can be checked against it."""

    def __init__(self, bound: BoundStatement) -> None:
        self._bound = bound
        self._truths: dict[int, bool | int | None] = {}
        self.made: list[Premise] = []

    def value(self, test: Constant) -> object:
        outcome = test.value(self._bound)
        self.made.append((test, outcome))
        return outcome

    def holds(self, test: Callable[..., bool], *literals: Constant) -> bool:
        """False if one of the literals is NULL or not known."""
        return bool(self.value(ConstantTest("same", Call(test, [*literals]), Fixed(True))))

    def decide(self, test: Constant) -> bool:
        outcome = self.value(test)
        if not isinstance(outcome, bool):
            raise UnsureError("its route depends on how Mycat decides a comparison of constants")
        return outcome

    def truth(self, node: exp.Expr) -> bool | int | None:
        """True, False, or anything else if Mycat does not decide it."""
        node = bare(node)
        if id(node) not in self._truths:
            self._truths[id(node)] = self._truth(node)
        return self._truths[id(node)]

    def _truth(self, node: exp.Expr) -> bool | int | None:
        if isinstance(node, exp.Or):
            for arm in arms(node):
                if (truth := self.truth(arm)) is not False:
                    return truth or None
            return False
        if isinstance(node, exp.And):
            truths = [self.truth(part) for part in arms(node)]
            return False if _FALSY in truths else None if None in truths else True
        if isinstance(node, exp.Not):
            return _negated(self.truth(node.this))
        if isinstance(node, exp.Boolean):
            return bool(node.this)
        if isinstance(node, exp.Literal):
            return self.decide(ConstantTest("<>", evaluated(node), Fixed(0))) or _FALSY
        if isinstance(node, exp.Case) or is_call(node):
            return None if node.find(exp.Column) else self.decide(NO_VALUE)
        return self._comparison(node) if isinstance(node, exp.Predicate) else None

    def _comparison(self, node: exp.Expr) -> bool | None:
        if isinstance(node, (exp.Between, exp.Exists, exp.Any, exp.All)):
            return None
        left = bare(node.this)
        if isinstance(node, exp.Like) and not node.args.get("negate"):
            matches_all = ConstantTest("same", evaluated(node.expression), Fixed("%"))
            return (is_literal(node.expression) and self.decide(matches_all)) or None
        if isinstance(left, exp.Column):
            orders = ORDERS.get(type(node))
            return "=" in orders if orders and _is_same(left, bare(node.expression)) else None
        if any(
            part.find(exp.Column, exp.Select, exp.Parameter) for part in node.iter_expressions()
        ):
            return None
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return self.decide(ConstantTest("is", evaluated(left), NO_VALUE))
        if not is_literal(left) or not (isinstance(node, exp.In) or is_literal(node.expression)):
            return self.decide(NO_VALUE)
        if isinstance(node, exp.In):
            items = [
                Listed(slot(item)) if isinstance(item, exp.Literal) else evaluated(item)
                for item in node.expressions
            ]
            return self.decide(ConstantTest("=", evaluated(left), Items(items)))
        orders = ORDERS.get(type(node))
        return self.decide(
            ConstantTest(orders, evaluated(left), evaluated(node.expression))
            if orders
            else NO_VALUE
        )


def arms(node: exp.Expr) -> list[exp.Expr]:
    """The operands along the left spine of an AND or an OR, from right to left."""
    kind = type(node)
    found = []
    while type(node) is kind:
        found.append(node.expression)
        node = bare(node.this)
    return [*found, node]


def _is_same(column: exp.Column, other: exp.Expr) -> bool:
    return isinstance(other, exp.Column) and _path(column) == _path(other)


def _path(column: exp.Column) -> list[str]:
    """Backticks tell two qualified names apart."""
    return [(part.sql() if column.table else part.name).lower() for part in column.parts]


def _negated(truth: bool | int | None) -> bool | None:
    return None if truth is None else not truth
