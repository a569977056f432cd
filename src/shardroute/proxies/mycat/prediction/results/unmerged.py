"""What each node works out alone: subqueries, derived tables, UNIONs and windows."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.proxies.mycat.prediction.expressions import bare
from shardroute.proxies.mycat.prediction.faults import Cause, wrong
from shardroute.proxies.mycat.prediction.literals import Cut
from shardroute.proxies.mycat.prediction.results.blocks import (
    SelectBlock,
    aggregates_in,
    agreed,
    arms_of,
    own_parts,
)

_IN_UNION = Cause(
    "it strings the nodes' rows together for a UNION",
    "read the UNION as a derived table; outside it, name the columns, and sort, limit, total or "
    "use DISTINCT there",
)
_IN_DERIVED = Cause(
    "it merges only the outermost SELECT",
    "run the inner query by itself, and count or use its rows in the application",
)
_IN_SUBQUERY = Cause(
    "each node runs a subquery on its own rows", "run the subquery first, and pass on its result"
)
_REPEATED = Cause(
    "a SELECT that reads no sharded table gives its rows once on every node",
    "run that SELECT by itself, on one node",
)
_WINDOW = Cause(
    "each node computes a window over its own rows",
    "PARTITION BY the sharding key, or compute it in the application from the sorted rows",
)
_TOTAL_OF: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.Count: exp.Sum,
    exp.Sum: exp.Sum,
    exp.Min: exp.Min,
    exp.Max: exp.Max,
}


def strung_together(query: exp.Expr, arms: list[SelectBlock], why: Cause) -> Iterator[Finding]:
    """For an outermost query that Mycat does not merge. It may be in brackets."""
    why = _IN_UNION if len(arms) > 1 else why
    is_pinned = len(arms) == 1 and arms[0].are_whole([])
    for level in _levels(query):
        order = level.args.get("order")
        is_outermost = level is query or level is query.unnest()
        if order and is_outermost and not is_pinned and order.find(exp.Column, exp.Literal):
            yield _per_node("ORDER BY", why)
    yield from _query_faults(query, arms, None, why)


def inner_faults(block: SelectBlock) -> Iterator[Finding]:
    """Those of a block's windows, and of the queries in it."""
    for part in own_parts(block.select):
        if isinstance(part, exp.Window) and part.arg_key != "windows":
            if block.is_spread and not block.is_correlated and not _is_whole(block, part):
                yield wrong(_WINDOW)
        elif isinstance(part, exp.Query) and part is not block.select:
            if part.alias.lower() in block.derived:
                yield from _query_faults(
                    part, block.derived[part.alias.lower()], block, _IN_DERIVED
                )
            elif isinstance(part.unnest(), exp.Query):
                yield from _subquery_faults(part, block)


def repeats(block: SelectBlock) -> Iterator[Finding]:
    if not block.is_spread and not block.select.args.get("distinct"):
        yield wrong(_REPEATED)


def _is_whole(block: SelectBlock, window: exp.Window) -> bool:
    named = [one for one in block.select.args.get("windows") or [] if one.name == window.alias]
    terms = [term for one in (window, *named) for term in one.args.get("partition_by") or []]
    return block.are_whole(terms)


def _subquery_faults(query: exp.Expr, outer: SelectBlock) -> Iterator[Finding]:
    for select in arms_of(query):
        arm = SelectBlock(outer.view, outer.premises, select, outer)
        if arm.is_spread and not arm.is_correlated:
            if arm.aggregates and not arm.has_whole_groups:
                yield _per_node("an aggregate", _IN_SUBQUERY)
            elif select.args.get("limit") and not isinstance(query.parent, exp.Exists):
                yield _per_node("LIMIT", _IN_SUBQUERY)
        yield from inner_faults(arm)


def _query_faults(
    query: exp.Expr, arms: list[SelectBlock], reader: SelectBlock | None, why: Cause
) -> Iterator[Finding]:
    """`reader` is the block that has the query for a derived table."""
    if reader is not None and not any(arm.is_spread for arm in arms):
        return
    by_select = {id(arm.select): arm for arm in arms}
    forgives_repeats = reader is not None and _recombines(reader, {})
    for level in _levels(query):
        own = [by_select[id(select)] for select in arms_of(level)]
        is_cut = level.args.get("limit") and not (len(own) == 1 and own[0].are_whole([]))
        if is_cut and arms[0].cut_of(level) is not Cut.NOTHING:
            yield _per_node("LIMIT", why)
        is_distinct = isinstance(level, exp.SetOperation) and level.args.get("distinct")
        if is_distinct and not forgives_repeats and not _share_placement(own):
            yield _per_node("the removal of duplicates", _IN_UNION)
    for arm in arms:
        yield from inner_faults(arm)
        if not arm.is_spread and not forgives_repeats:
            yield wrong(_REPEATED)
        elif arm.is_spread and (what := _partial_work(arm, arms[0], reader)):
            yield _per_node(what, why)


def _partial_work(arm: SelectBlock, first: SelectBlock, reader: SelectBlock | None) -> str:
    """What the arm does to only a part of a group, unless its reader completes that."""
    select = arm.select
    is_partial = select.args.get("distinct") and not is_whole_distinct(arm)
    if is_partial and (reader is None or not _recombines(reader, {})):
        return "DISTINCT"
    if (not arm.aggregates and not arm.groups) or arm.has_whole_groups:
        return ""
    items = zip(first.names, select.expressions, strict=False)  # the first arm names them
    partial = {name: bare(own.unalias()) for name, own in items if aggregates_in(own)}
    is_completed = reader and not select.args.get("having") and _recombines(reader, partial)
    return "" if is_completed else "an aggregate" if arm.aggregates else "GROUP BY"


def _recombines(reader: SelectBlock, partial: dict[str, exp.Expr]) -> bool:
    """Whether a block gives the same from each node's partial groups as from whole ones."""
    if not (reader.aggregates or reader.groups or reader.select.args.get("distinct")):
        return False
    totals = []
    for part in own_parts(reader.select):
        if isinstance(part, exp.Star) and part.parent is reader.select and partial:
            return False
        inner = partial.get(part.name.lower()) if isinstance(part, exp.Column) else None
        if inner is not None and not part.find_ancestor(exp.Order):
            if type(part.parent) is not _TOTAL_OF.get(type(inner)) or inner.find(exp.Distinct):
                return False
            totals.append(id(part.parent))
    return all(
        id(call) in totals or isinstance(call, (exp.Min, exp.Max)) or call.find(exp.Distinct)
        for call in reader.aggregates
    )


def _outputs(arm: SelectBlock) -> list[exp.Expr]:
    """Its items, with each star as the columns that it is known to stand for."""
    outputs: list[exp.Expr] = []
    for item in arm.select.expressions:
        if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and item.is_star):
            for alias in arm.tables_under(item):
                outputs += [exp.column(name, alias) for name in arm.columns_of(alias)[0]]
        else:
            outputs.append(item.unalias())
    return outputs


def _share_placement(arms: list[SelectBlock]) -> bool:
    """Whether equal rows of all the arms are on one node."""
    rows = [[arm.traits(item) for item in _outputs(arm)] for arm in arms]
    return any(agreed(list(column)).placement for column in zip(*rows, strict=False))


def _levels(query: exp.Expr) -> list[exp.Expr]:
    """Each bracket, UNION and arm of a query."""
    found = query.dfs(prune=lambda node: not isinstance(node, (exp.Subquery, exp.SetOperation)))
    return [node for node in found if isinstance(node, exp.Query)]


def _per_node(what: str, why: Cause) -> Finding:
    return wrong(why._replace(cause=f"{what} is left to each node, since {why.cause}"))


def is_whole_distinct(block: SelectBlock) -> bool:
    return block.are_whole(_outputs(block))
