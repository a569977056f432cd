"""Choose the rules for a query by how its rows are delivered."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.model.predictions import UnsureError
from shardroute.proxies.mycat.prediction import history
from shardroute.proxies.mycat.prediction.faults import Cause, Delivery, Verdict, fails, worst, wrong
from shardroute.proxies.mycat.prediction.literals import Cut
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.results import terms, unmerged
from shardroute.proxies.mycat.prediction.results.aggregates import aggregate_faults
from shardroute.proxies.mycat.prediction.results.blocks import (
    SelectBlock,
    Ties,
    aggregates_in,
    arms_of,
)
from shardroute.proxies.mycat.prediction.results.having import RAISE_LIMIT, Having
from shardroute.proxies.mycat.prediction.results.rewritten import (
    average_faults,
    distinct_faults,
    having_distinct_faults,
)
from shardroute.proxies.mycat.prediction.results.selection import Selection, SortTerm
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.proxies.mycat.prediction.spelling import Spelling
from shardroute.sql.bound import BoundStatement
from shardroute.sql.parser import MALFORMED_TREE

_UNMERGED = {
    Delivery.AFTER_COMMENT: Cause(
        "it does not merge a query that starts with `--`", "write the comment as `/* … */`"
    ),
    Delivery.AFTER_HINT: Cause(
        "it does not read the query after a `sql=` hint", "leave the hint out, or name one node"
    ),
}
_BRACKETED = Cause("it does not merge a SELECT in brackets", "leave the brackets out")
_LOCKING = Cause(
    "it does not merge a query with FOR UPDATE",
    "lock the rows in a plain query first, or use LOCK IN SHARE MODE, which is a weaker lock",
)
_OVERFLOW = Cause("it adds up LIMIT's numbers in 32 bits", "keep their sum below 2147483648")
_DISTINCT_ROW = Cause("it does not merge DISTINCTROW", "write DISTINCT")


def judge_result(
    view: SchemaView, shape: str, text: str, how: Delivery, bound: BoundStatement
) -> Verdict:
    premises = Premises(bound)
    try:
        faults = worst([*_faults(view, premises, Spelling(shape, text), how)])
        return Verdict(how, premises.made, faults)
    except (RecursionError, *MALFORMED_TREE):
        raise UnsureError("how Mycat merges the rows of this query is not known") from None


def _faults(
    view: SchemaView, premises: Premises, spelling: Spelling, how: Delivery
) -> Iterator[Finding]:
    query = spelling.tree
    arms = [SelectBlock(view, premises, select) for select in arms_of(query)]
    why = _UNMERGED.get(how) or _why_unmerged(view, query)
    if len(arms) == 1 and how is not Delivery.AFTER_HINT:
        block = arms[0]
        is_limited = how is Delivery.MERGED_AT_MAX_LIMIT or bool(block.select.args.get("limit"))
        selection = Selection(block, spelling, is_limited or _has_sub_tables(block))
        is_merged = how is not Delivery.FROM_ONE and why is None
        if selection.is_distinct:
            yield from distinct_faults(selection, is_merged)
        elif block.select.args.get("having"):
            yield from having_distinct_faults(selection)
        if how is not Delivery.FROM_ONE:
            yield from average_faults(selection, is_merged)
        if is_merged:
            yield from _merging_faults(selection, is_limited)
    if why is not None and how is not Delivery.FROM_ONE and arms:
        yield from unmerged.strung_together(query, arms, why)


def _why_unmerged(view: SchemaView, query: exp.Expr) -> Cause | None:
    if not isinstance(query, exp.Select):
        return _BRACKETED
    is_locking = any(lock.args.get("update") for lock in query.args.get("locks") or [])
    return _LOCKING if is_locking and view.release >= history.UNMERGED_LOCKS else None


def _has_sub_tables(block: SelectBlock) -> bool:
    inner = [arm for arms in block.derived.values() for arm in arms]
    own = any(placed and placed.has_sub_tables for placed in block.tables.values())
    return own or any(map(_has_sub_tables, inner))


def _merging_faults(selection: Selection, is_limited: bool) -> Iterator[Finding]:
    block, select = selection.block, selection.block.select
    groups, order = selection.groups(), selection.order()
    yield from terms.lookup_faults(
        selection, "DISTINCT" if selection.is_distinct else "GROUP BY", groups
    )
    yield from terms.lookup_faults(selection, "ORDER BY", order)
    yield from unmerged.inner_faults(block)
    yield from unmerged.repeats(block)
    yield from aggregate_faults(selection)
    if select.args.get("distinct") and not selection.is_distinct:
        yield from [] if unmerged.is_whole_distinct(block) else [wrong(_DISTINCT_ROW)]
    if select.args.get("having") and not selection.is_distinct:
        reaches_nodes = not is_limited and not _has_sub_tables(block)
        yield from Having(selection).faults(reaches_nodes, is_limited)
    if block.cut in (Cut.NEGATIVE, Cut.WRAPS):
        yield fails(_OVERFLOW) if block.cut is Cut.NEGATIVE else wrong(_OVERFLOW)
    if is_limited and block.cut is not Cut.NOTHING and _cuts_groups(block, order):
        cause = "each node cuts its partial groups at the LIMIT, before they are combined"
        yield wrong(Cause(cause, RAISE_LIMIT))
    yield from terms.grouping_faults(selection, groups)
    yield from terms.sorting_faults(selection, order)


def _cuts_groups(block: SelectBlock, order: list[SortTerm]) -> bool:
    """Paging is right in the order of the grouping columns, or of a lone MAX descending."""
    if not block.groups or not block.aggregates or block.has_whole_groups:
        return False
    leading: list[exp.Expr] = []
    for term in order:
        if aggregates_in(term.meaning):
            break
        leading.append(term.meaning)
    if Ties(block, leading).are_broken():
        return False
    if len(leading) == len(order):
        return True
    call = order[len(leading)].meaning
    is_descending = block.select.args["order"].expressions[len(leading)].args.get("desc")
    is_alone = all(block.is_same(call, other) for other in block.aggregates)
    return not (is_alone and isinstance(call, exp.Max if is_descending else exp.Min))
