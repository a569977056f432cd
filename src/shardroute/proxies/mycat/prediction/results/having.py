"""HAVING runs on the nodes' partial groups, and again in Mycat, whose filter knows one shape."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.proxies.mycat.prediction.expressions import bare, evaluated, is_literal
from shardroute.proxies.mycat.prediction.faults import Cause, fails, wrong
from shardroute.proxies.mycat.prediction.literals import Cut
from shardroute.proxies.mycat.prediction.results.blocks import aggregates_in, own_parts
from shardroute.proxies.mycat.prediction.results.selection import Selection
from shardroute.proxies.mycat.prediction.results.traits import TEXTS, ValueType
from shardroute.proxies.mycat.prediction.spelling import as_written, reprinted

RAISE_LIMIT = "use a LIMIT above the number of groups, such as 1000000, and page in the application"
_FILTERS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_RISING, _FALLING = (exp.GT, exp.GTE), (exp.LT, exp.LTE)
_IN_APPLICATION = "leave HAVING out, and filter the groups in the application"
_OUTSIDE = "move the GROUP BY into a derived table, and test its columns in an outer WHERE"


class Having:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._block = selection.block
        test = bare(self._block.select.args["having"].this)
        self._test = test.this if isinstance(test, exp.Not) else test  # as in IS NOT NULL
        self._phrase = selection.spelling.clause("HAVING")
        self._text = f"`HAVING {as_written(self._phrase)}`"
        self._left = bare(self._test.this) if self._test.this else self._test
        self._name = self._left_name()
        self._column = selection.column(self._name) if self._name else None
        is_spelt_right = all(token.text != "<>" for token in self._phrase)
        self._filters = self._column and isinstance(self._test, _FILTERS) and is_spelt_right
        self._fix = _OUTSIDE if self._block.has_whole_groups else _IN_APPLICATION

    def _left_name(self) -> str:
        """The name under which Mycat looks for the left side, if it makes one."""
        left, spelling = self._left, self._selection.spelling
        if isinstance(left, exp.Column):
            return "" if left.table else next(t.text for t in self._phrase if t.text != "(")
        if not any(call is left for call in aggregates_in(left)):
            return ""
        if isinstance(left, exp.GroupConcat):
            return left.key
        text = self._selection.comparable(reprinted(spelling.call(left)))
        return self._selection.alias_for(text.replace("(DISTINCT ", "(", 1))

    def faults(self, reaches_nodes: bool, is_limited: bool) -> Iterator[Finding]:
        """Mycat takes HAVING out whenever it rewrites a query for a LIMIT or for sub-tables."""
        yield from self._filter_faults(reaches_nodes)
        block = self._block
        if not block.groups and not block.aggregates:
            cause = f"for {self._text} without GROUP BY, it folds all the rows into one"
            yield wrong(Cause(cause, "write the condition in WHERE"))
        elif reaches_nodes:
            yield from self._node_faults()
        elif not self._filters:
            cause = f"it takes {self._text} from the nodes, and its own filter skips that test"
            fix = (
                "select the aggregate under a plain alias, and test that with `!=`, `=`, `<` or `>`"
            )
            yield wrong(Cause(cause, self._fix if self._is_average() else fix))
        elif is_limited and block.groups and not self._follows_order():
            cause = f"it applies {self._text} only after each node has cut its groups at the LIMIT"
            if block.cut is not Cut.NOTHING:
                yield wrong(Cause(cause, self._by_limit(RAISE_LIMIT)))

    def _filter_faults(self, reaches_nodes: bool) -> Iterator[Finding]:
        one_shape = f"its filter knows one selected item beside one literal, and not {self._text}"
        right = self._test.expression
        if not self._name or (self._column and not is_literal(right)):
            yield fails(Cause(one_shape, self._fix))
        if self._column is None or not self._filters or not is_literal(right):
            return
        traits, holds = self._block.traits(self._column), self._block.premises.holds
        if traits.type is ValueType.INTEGER and holds(_has_point, evaluated(right)):
            cause = Cause(
                f"it reads the literal in {self._text} as an integer", "write a whole one"
            )
            yield fails(cause)
        if traits.is_nullable and not reaches_nodes:
            cause = Cause(f"its filter breaks on a NULL in {self._text}", self._fix)
            yield fails(cause, "if there are NULLs")
        by_length = f"in {self._text} it compares the lengths of the two sides"
        if traits.type is ValueType.DATETIME:
            if holds(_is_bare_date, evaluated(right)):
                yield wrong(Cause(by_length, "give the literal a time of day too"))
        elif traits.type in TEXTS and isinstance(self._test, (*_RISING, *_FALLING)):
            yield wrong(Cause(by_length, self._fix))
        elif traits.ignores_case:
            cause = Cause(f"in {self._text} it compares bytes", self._fix)
            yield wrong(cause, "if the text is in mixed case")

    def _node_faults(self) -> Iterator[Finding]:
        block = self._block
        if self._is_average() and isinstance(self._left, exp.Column):
            yield fails(Cause(f"it renames the average that {self._text} names", self._fix))
        named = [block.meaning(one) for one in own_parts(self._test) if isinstance(one, exp.Column)]
        has_aggregate = any(map(aggregates_in, (self._test, *named)))
        if block.has_whole_groups or not has_aggregate or self._keeps_extreme():
            return
        is_count = isinstance(block.meaning(self._left), exp.Count) and block.groups
        if is_count and isinstance(self._test, _RISING) and is_literal(self._test.expression):
            passed_by_all = 0 if isinstance(self._test, exp.GT) else 1
            if block.premises.holds(lambda n: n == passed_by_all, evaluated(self._test.expression)):
                return
        fix = self._by_limit("add a LIMIT above the number of groups, such as `LIMIT 1000000`")
        yield wrong(Cause(f"each node applies {self._text} to its own part of a group", fix))

    def _by_limit(self, fix: str) -> str:
        """A high LIMIT leaves the test to Mycat's filter, which is a fix if that filter works."""
        works = self._filters and self._block.groups and not any(self._filter_faults(False))
        return fix if works else self._fix

    def _is_average(self) -> bool:
        return isinstance(self._block.meaning(self._left), exp.Avg)

    def _keeps_extreme(self) -> bool:
        """`MAX(x) > c` passes on the one node whose value counts."""
        call = self._block.meaning(self._left)
        kept = (
            _RISING if isinstance(call, exp.Max) else _FALLING if isinstance(call, exp.Min) else ()
        )
        is_alone = all(self._block.is_same(call, other) for other in self._block.aggregates)
        return isinstance(self._test, kept) and is_alone

    def _follows_order(self) -> bool:
        """Whether the groups that pass are the first in each node's order."""
        block, order = self._block, self._block.select.args.get("order")
        first = order.expressions[0] if order else None
        if first is None or not block.is_same(block.meaning(first), block.meaning(self._left)):
            return False
        return isinstance(self._test, _RISING if first.args.get("desc") else _FALLING)


def _has_point(literal: object) -> bool:
    return "." in str(literal)


def _is_bare_date(literal: object) -> bool:
    return len(str(literal)) <= len("2019-03-15")
