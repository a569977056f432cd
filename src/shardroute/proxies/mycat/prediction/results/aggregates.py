"""Mycat combines only a select item that is itself COUNT, SUM, MIN, MAX or AVG."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.proxies.mycat.prediction import history
from shardroute.proxies.mycat.prediction.expressions import bare, is_literal, printed
from shardroute.proxies.mycat.prediction.faults import Cause, fails, wrong
from shardroute.proxies.mycat.prediction.results.blocks import aggregates_in
from shardroute.proxies.mycat.prediction.results.selection import COMBINED, Item, Selection
from shardroute.proxies.mycat.prediction.results.terms import sort_key
from shardroute.proxies.mycat.prediction.results.traits import TEXTS, ValueType

_TAKEN_BY_NAME = ("COUNT(", "SUM(", "MIN(", "MAX(")
_OVER = "select it inside a derived table, with the sharding key in PARTITION BY"


def aggregate_faults(selection: Selection) -> Iterator[Finding]:
    block = selection.block
    for item in selection.items if block.view.release < history.NEW_PARSER else []:
        if item.is_combined and item.has_quoted_alias:
            cause = f"this release looks for the alias of `{item.written}` with its quotes on"
            yield fails(Cause(cause, "give the aggregate an alias without quotes"))
    if block.has_whole_groups:
        return
    is_folded = bool(block.groups) or any(item.is_combined for item in selection.items)
    for item in selection.items:
        if item.is_combined and isinstance(item.value, exp.Window):
            yield wrong(Cause(f"it takes `{item.written}` for an aggregate, and folds rows", _OVER))
        elif item.is_combined:
            yield from _combining(selection, item.value, item.written)
        elif calls := aggregates_in(item.value):
            is_taken = not item.alias and item.written.upper().startswith(_TAKEN_BY_NAME)
            if not (is_folded and is_taken and _combines_like(item.value, calls[0])):
                yield wrong(_not_combined(selection, item, calls))


def _combining(selection: Selection, call: exp.Expr, text: str) -> Iterator[Finding]:
    block, argument = selection.block, call.this
    if not isinstance(call, (exp.Min, exp.Max)):
        if isinstance(argument, exp.Distinct) and not block.are_whole(argument.expressions):
            values = ", ".join(printed(one, selection.spelling) for one in argument.expressions)
            fix = "SELECT DISTINCT the values, and count or add up those that are not NULL"
            cause = f"it adds up each node's `{text}`, and a value may be on several"
            yield wrong(Cause(cause, fix, fix.replace("the values", f"`{values}`")))
        return
    compared, value = block.traits(argument).type, printed(argument, selection.spelling)
    cause = f"for `{text}` it compares the lengths of the nodes' answers"
    if compared in TEXTS:
        order = "k DESC" if isinstance(call, exp.Max) else "k"
        rows = f"select the texts that are not NULL with `{sort_key(compared)} AS k`"
        fix = f"{rows}, ORDER BY {order}, and take the first{' of each group' * bool(block.groups)}"
        yield wrong(Cause(cause, fix, fix.replace("…", value)))
    elif compared is ValueType.FLOAT:
        rewrite = f"write `{call.key.upper()}(CAST({value} AS DECIMAL(20,6)))`"
        yield wrong(Cause(cause, "CAST it to DECIMAL", rewrite))


def _combines_like(node: exp.Expr, first: exp.Expr) -> bool:
    """Whether combining the nodes' values as it would `first` happens to be right."""
    node, is_total = bare(node), isinstance(first, (exp.Count, exp.Sum))
    if isinstance(node, COMBINED):
        is_alike = isinstance(node, (exp.Count, exp.Sum)) if is_total else node is first
        return is_alike and not isinstance(node.this, exp.Distinct)
    if not isinstance(node, (exp.Mul, exp.Div, exp.Add, exp.Sub)):
        return False
    if is_total and isinstance(node, (exp.Add, exp.Sub)):
        return _combines_like(node.this, first) and _combines_like(node.expression, first)
    return is_literal(node.expression) and _combines_like(node.this, first)


def _not_combined(selection: Selection, item: Item, calls: list[exp.Expr]) -> Cause:
    cause = f"it does not combine the nodes' values of `{item.written}`"
    if not all(isinstance(call, COMBINED) for call in calls):
        fix = "GROUP BY the sharding key, or select the values and work it out in the application"
        return Cause(cause, fix)
    texts = dict.fromkeys(f"`{printed(call, selection.spelling)}`" for call in calls)
    rest = "and do the rest in the application"
    fix = f"select each aggregate by itself, {rest}"
    return Cause(cause, fix, f"select just {' and '.join(texts)}, {rest}")
