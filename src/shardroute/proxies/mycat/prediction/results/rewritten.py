"""What Mycat's rewriting of the outermost SELECT breaks, whether it then merges the rows or not."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.proxies.mycat.prediction.expressions import bare, evaluated
from shardroute.proxies.mycat.prediction.faults import Cause, fails, wrong
from shardroute.proxies.mycat.prediction.results.blocks import aggregates_in
from shardroute.proxies.mycat.prediction.results.selection import COMBINED, Selection

_AS_GROUPS = "it rewrites DISTINCT as a GROUP BY of the select items"
_LIST_COLUMNS = "list the columns instead of `*`"
_NO_DISTINCT = "leave DISTINCT out, and remove any duplicates in the application"
_SUM_AND_COUNT = "select SUM and COUNT instead of AVG, and divide"


def distinct_faults(selection: Selection, is_merged: bool) -> Iterator[Finding]:
    block, select = selection.block, selection.block.select
    for number, item in enumerate(selection.items):
        if isinstance(item.value, exp.Column) and item.value.is_star:
            yield fails(Cause(f"{_AS_GROUPS}, `{item.written}` among them", _LIST_COLUMNS))
        elif item.is_listed and (aggregates_in(item.value) or item.value.find(exp.Window)):
            yield fails(Cause(f"{_AS_GROUPS}, `{item.written}` among them", _NO_DISTINCT))
        elif item.value.is_int:
            positions = range(1, len(selection.items) + 1)
            if not block.premises.holds(positions.__contains__, evaluated(item.value)):
                cause = f"{_AS_GROUPS}, where `{item.written}` is a position"
                yield fails(Cause(cause, "quote the number"))
        elif isinstance(item.value, exp.Star) and (
            is_merged or number or not _is_unique(selection)
        ):
            yield wrong(Cause(f"{_AS_GROUPS}, and leaves `*` out of that", _LIST_COLUMNS))
    if select.args.get("having") or (block.groups and block.aggregates):
        yield wrong(Cause(f"{_AS_GROUPS}, and drops the query's GROUP BY and HAVING", _NO_DISTINCT))


def having_distinct_faults(selection: Selection) -> Iterator[Finding]:
    """Mycat respells an aggregate on the left of HAVING, and the nodes get any new print."""
    test = bare(selection.block.select.args["having"].this)
    call = bare(test.this) if isinstance(test, exp.Predicate) and test.this else test
    if selection.is_renamed and isinstance(call, COMBINED) and isinstance(call.this, exp.Distinct):
        cause = "it drops DISTINCT from HAVING when it gives the other aggregates aliases"
        yield wrong(Cause(cause, "give each selected aggregate an alias"))


def _is_unique(selection: Selection) -> bool:
    """Whether `SELECT *` has no duplicates to lose. An undeclared table is taken to have a key."""
    block = selection.block
    for alias, placed in block.tables.items():
        names, are_all = block.columns_of(alias)
        is_keyed = any(block.traits(exp.column(name, alias)).is_unique for name in names)
        definition = placed and block.view.catalog.definition(placed.table)
        if are_all and not is_keyed and not (definition and definition.primary_key):
            return False
    return len(selection.items) == 1


def average_faults(selection: Selection, is_merged: bool) -> Iterator[Finding]:
    """On several nodes, it sends a SUM and a COUNT under new names."""
    block = selection.block
    for item in selection.items:
        if not isinstance(item.call, exp.Avg):
            continue
        if item.has_quoted_alias:
            cause = f"it adds SUM and COUNT to the alias of `{item.written}`, after its quotes"
            yield fails(Cause(cause, f"give AVG an alias without quotes, or {_SUM_AND_COUNT}"))
        elif not is_merged:
            cause = f"it sends `{item.written}` as a SUM and a COUNT, and does not divide them"
            yield wrong(Cause(cause, _SUM_AND_COUNT))
        elif not block.groups or block.traits(item.call.this).is_nullable:
            cause = f"it gives 0 for `{item.written}`, and not NULL"
            yield wrong(Cause(cause, _SUM_AND_COUNT), "if there are no values to average")
