"""Why nothing narrows a table, in words that say what to change."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.layout import TableKind
from shardroute.planning.build.formulas import AllOf, AnyOf, Column, Formula, Opaque, Same, Test
from shardroute.planning.build.relations import TableSource

_CALL_NAMES = {exp.TsOrDsToDate: "DATE", exp.TimeToStr: "DATE_FORMAT", exp.Anonymous: ""}
_WRAPPERS = (exp.Paren, exp.TsOrDsToDate, exp.TsOrDsToTimestamp)


def why_scatter(source: TableSource, tied: set[Column]) -> str:
    """`tied` holds the table's key and the columns that equal it."""
    table = source.table
    if table.kind is TableKind.UNRULED:
        return f"`{table.name}` has several nodes and no rule"
    if table.rule is None:
        return ""
    if table.key is None:
        assert table.parent is not None
        link = f"join it on `{table.join_key}` to `{table.parent.name}`"
        return f"its rows sit with their parents: {link} and narrow that"
    for reason in _obstacles(source.context, source, tied):
        return reason
    if any(_is_in_condition(column) for column in _mentions(source.node.root(), source)):
        where = "an outer join, a subquery, a LIMIT or a grouping"
        return f"the conditions on `{table.key}` do not limit its rows, because of {where}"
    return f"no condition on `{table.key}`"


def _obstacles(formula: Formula, source: TableSource, tied: set[Column]) -> Iterator[str]:
    if isinstance(formula, AllOf):
        for part in formula.parts:
            yield from _obstacles(part, source, tied)
    elif isinstance(formula, AnyOf):
        loose = [arm for arm in formula.parts if not _tests(arm, tied)]
        for arm in loose or formula.parts:
            yield from _obstacles(arm, source, tied)
        if loose and len(loose) < len(formula.parts):
            yield f"OR with {next(_subjects(loose[0]), 'another condition')}"
    elif isinstance(formula, Opaque):
        yield from (_misuse(column, formula.node) for column in _mentions(formula.node, source))
    elif isinstance(formula, Test) and formula.part and formula.column in tied:
        yield f"`{formula.column.name}` is inside DATE() or YEAR(), but is not placed by its date"


def _tests(formula: Formula, tied: set[Column]) -> bool:
    if isinstance(formula, AllOf | AnyOf):
        return any(_tests(part, tied) for part in formula.parts)
    return isinstance(formula, Test) and formula.column in tied


def _subjects(formula: Formula) -> Iterator[str]:
    if isinstance(formula, AllOf | AnyOf):
        for part in formula.parts:
            yield from _subjects(part)
    elif isinstance(formula, Test | Same):
        yield f"`{(formula.column if isinstance(formula, Test) else formula.right).name}`"
    elif isinstance(formula, Opaque):
        yield from (f"`{column.name}`" for column in formula.node.find_all(exp.Column))


def _mentions(node: exp.Expr, source: TableSource) -> Iterator[exp.Column]:
    query = source.node.parent_select
    for column in node.find_all(exp.Column):
        is_own = (
            column.table.lower() == source.alias if column.table else column.parent_select is query
        )
        if is_own and column.name.lower() == source.table.key:
            yield column


def _is_in_condition(column: exp.Column) -> bool:
    parent = column.parent
    is_tie = isinstance(parent, exp.EQ) and all(
        isinstance(s, exp.Column) for s in parent.iter_expressions()
    )
    return not is_tie and column.find_ancestor(exp.Where, exp.Join, exp.Having) is not None


def _misuse(column: exp.Column, predicate: exp.Expr) -> str:
    key = f"`{column.name}`"
    user = column.parent
    while isinstance(user, _WRAPPERS) and isinstance(user.parent, exp.Func | exp.Paren):
        user = user.parent
    if isinstance(user, exp.Like | exp.RegexpLike):
        return f"{key} is matched with a pattern"
    if user is predicate or column is predicate or user is None:
        other = "a subquery" if predicate.find(exp.Select) else "something that is not a constant"
        return f"{key} is compared with {other}"
    if isinstance(user, exp.Func) and not isinstance(user, exp.Connector):
        name = _CALL_NAMES.get(type(user), user.sql_name()) or user.name.upper()
        return f"{key} is inside {name}()"
    if isinstance(user, exp.Predicate):
        return f"the test of {key} is inside another expression"
    return f"{key} is inside an expression"
