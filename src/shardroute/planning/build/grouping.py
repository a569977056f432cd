"""Which filters on a SELECT's output may be applied to its input instead."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from shardroute.planning.build.blocks import Block
from shardroute.planning.build.formulas import Column

Resolver = Callable[[exp.Column], Column | None]

# The aggregates that sqlglot does not know as such.
_AGGREGATES = {"json_arrayagg", "json_objectagg", "st_collect", "median", "grouping"}
_COUNTERS = {"rownum", "nextval"}


def read_grouping(node: exp.Select, block: Block, resolve: Resolver) -> None:
    """Note on the block what its GROUP BY, aggregates, windows and LIMIT forbid."""
    clauses = [*node.expressions, *(node.args.get(name) for name in ("having", "order"))]
    clauses += node.args.get("windows") or []
    parts = [part for clause in clauses if clause for part in _own_parts(clause)]
    if group := node.args.get("group"):
        keys = (_group_key(key, block, resolve) for key in group.expressions)
        block.group_keys = {key for key in keys if key}
        block.invents_rows = any(
            group.args.get(name) for name in ("rollup", "cube", "grouping_sets")
        )
    else:
        block.invents_rows = any(_is_aggregate(part) for part in parts)
    for window in parts:
        if isinstance(window, exp.Window):
            keys = (
                resolve(key)
                for key in window.args.get("partition_by") or []
                if isinstance(key, exp.Column)
            )
            shared = {key for key in keys if key}
            block.filterable = shared if block.filterable is None else block.filterable & shared
    where = node.args.get("where")
    block.counts_rows = any(
        _counts_rows(part) for part in [*parts, *(_own_parts(where) if where else [])]
    )
    if block.counts_rows or node.args.get("limit") or node.args.get("offset"):
        block.filterable = set()


def having_column(node: exp.Column, block: Block, resolve: Resolver) -> Column | None:
    """The input column that a name in HAVING stands for, if filtering on it early is safe."""
    if block.counts_rows or (block.has_unknown_names and not node.table):
        return None
    column = resolve(node)
    name = node.name.lower()
    if not node.table and (name in block.names or name in block.later_outputs):
        output = block.output(name, None)
        # MySQL prefers a grouped column to an alias of the same name.
        column = (
            None if block.group_keys and column in block.group_keys and column != output else output
        )
    return column if block.group_keys is None or column in block.group_keys else None


def _group_key(node: exp.Expr, block: Block, resolve: Resolver) -> Column | None:
    if isinstance(node, exp.Literal) and node.this.isdigit() and int(node.this) > 0:
        return block.output(None, int(node.this) - 1)
    if not isinstance(node, exp.Column):
        return None
    if block.has_unknown_names and not node.table:
        return None
    column, name = resolve(node), node.name.lower()
    if node.table or (name not in block.names and name not in block.later_outputs):
        return column
    output = block.output(name, None)
    if output == column:
        return column
    # An alias counts only if no table has a column of its name.
    leaves = block.relation.leaves() if block.relation else []
    return output if all(leaf.is_complete and name not in leaf.known for leaf in leaves) else None


def _own_parts(clause: exp.Expr) -> Iterator[exp.Expr]:
    """A subquery's parts count too: an aggregate of outer columns belongs to the outer query."""
    return clause.dfs(
        prune=lambda part: (
            isinstance(part, exp.Select)
            and bool(part.args.get("from_"))
            and not _may_be_outer(part)
        )
    )


def _may_be_outer(query: exp.Select) -> bool:
    inner = {table.alias_or_name.lower() for table in query.find_all(exp.Table, exp.Subquery)}
    aggregated = (c for part in query.find_all(exp.AggFunc) for c in part.find_all(exp.Column))
    return any(column.table and column.table.lower() not in inner for column in aggregated)


def _is_aggregate(node: exp.Expr) -> bool:
    is_named = isinstance(node, exp.Anonymous) and node.name.lower() in _AGGREGATES
    is_call = is_named or isinstance(node, exp.AggFunc | exp.JSONArrayAgg | exp.JSONObjectAgg)
    return is_call and not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def _counts_rows(node: exp.Expr) -> bool:
    return isinstance(node, exp.PropertyEQ) or (
        isinstance(node, exp.Anonymous) and node.name.lower() in _COUNTERS
    )
