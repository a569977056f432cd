"""A route or a location told in full, for `explain()`."""

from collections.abc import Iterable, Iterator

from shardroute.model.errors import RouteError
from shardroute.model.findings import Finding
from shardroute.model.layout import Layout, Table, TableKind
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.keysets import INFINITY, KeySet
from shardroute.placement.positions import members
from shardroute.planning.run.plan import Binding, Use
from shardroute.proxies.mycat.prediction.comparison import Outcome, Prediction
from shardroute.proxies.mycat.releases import release_name

_MAX_KEYS = 10
_MAX_PLACES = 20
_KINDS = {
    TableKind.GLOBAL: "global: every node has a copy",
    TableKind.SINGLE: "not sharded",
    TableKind.UNRULED: "several nodes and no rule: every statement goes to all of them",
}


def explain_route(
    layout: Layout, binding: Binding, mycat: Prediction, findings: Iterable[Finding]
) -> str:
    lines = [line for use in binding.uses() for line in _use_lines(use, binding)]
    reason = binding.reason()
    nodes = ", ".join(binding.index.names(binding.nodes)) or "no node"
    lines.append(_line("route", f"{binding.kind()}, {nodes}" + (f" ({reason})" if reason else "")))
    if mycat.outcome is Outcome.ROUTES:
        reason = f" ({mycat.reason})" if mycat.reason else ""
        lines.append(_line("Mycat", (", ".join(mycat.nodes) or "no node") + reason))
    else:
        lines.append(_line("Mycat", f"{mycat.outcome}: {mycat.reason}"))
    return "\n".join([*lines, *_closing_lines(layout, findings)])


def explain_location(
    layout: Layout, table: Table, column: KeyColumn | None, key: object, findings: Iterable[Finding]
) -> str:
    lines = list(_table_lines(table))
    if column is not None:
        lines.append(_line("  key", column.explain(key)))
    lines.append(_place_line(table, 0 if column is None else column.position(key)))
    return "\n".join([*lines, *_closing_lines(layout, findings)])


def _use_lines(use: Use, binding: Binding) -> Iterator[str]:
    table, column = use.placed.table, use.placed.column
    yield from _table_lines(table)
    if column is not None:
        yield _line("  condition", _condition(use, column))
        keys = [] if use.keys.has_null or use.keys.all_text_but is not None else use.single_keys()
        for key in keys[:_MAX_KEYS]:
            try:
                yield _line("  key", column.at(binding.bound).explain(key))
            except RouteError as error:
                yield _line("  key", error.message)
        if len(keys) > _MAX_KEYS:
            yield _line("  key", f"and {len(keys) - _MAX_KEYS} more")
        if not use.keys.has_null and use.keys.all_text_but is None:
            yield from _range_lines(
                use.keys, column.at(binding.bound) if use.keys.spans else column
            )
    positions = members(use.reach)
    yield from (_place_line(table, position) for position in positions[:_MAX_PLACES])
    if len(positions) > _MAX_PLACES:
        yield _line("  place", f"and {len(positions) - _MAX_PLACES} more")


def _range_lines(keys: KeySet, column: KeyColumn) -> Iterator[str]:
    spans = keys.spans[: 2 * _MAX_KEYS]
    for low, high in zip(spans[::2], spans[1::2], strict=True):
        positions = ", ".join(map(str, members(column.reach_of_span(low, high)))) or "none"
        yield _line("  range", f"{_range(column, low, high)} reaches position {positions}")
        for end in dict.fromkeys(end for end in (low, high) if abs(end) < INFINITY):
            try:
                yield _line("", column.explain(end))
            except RouteError:
                yield _line("", f"{column.show(end)} has no node, so the range is clipped")


def _table_lines(table: Table) -> Iterator[str]:
    place = f" ({table.source})" if table.source else ", not listed, so on the default node"
    yield _line("table", f"{table.schema}.{table.name}{place}")
    if table.parent is not None:
        link = f"{table.name}.{table.join_key} = {table.parent.name}.{table.parent_key}"
        yield _line("  parent", f"each row sits with the row where {link}")
    if rule := table.rule:
        yield _line("  rule", f"{rule.name} on {rule.column} ({rule.source})")
        yield _line("  function", f"{rule.function}, {rule.class_name} ({rule.function_source})")
    elif table.source:
        yield _line("  kind", _KINDS[table.kind])


def _condition(use: Use, column: KeyColumn) -> str:
    keys, name = use.keys, f"{column.table.name}.{column.name}"
    if keys.waits_for:
        return f"{name} waits for {keys.waits_for}"
    if keys.has_null or keys.all_text_but is not None:
        return f"none that narrows {name}"
    single = use.single_keys()
    parts = [
        str(column.show(key)) if isinstance(key, int) else repr(key) for key in single[:_MAX_KEYS]
    ]
    spans = keys.spans[: 2 * _MAX_KEYS]
    parts += [_range(column, low, high) for low, high in zip(spans[::2], spans[1::2], strict=True)]
    more = ", …" if len(single) > _MAX_KEYS or len(keys.spans) > len(spans) else ""
    return f"{name} is {' or '.join(parts)}{more}" if parts else "no key can match"


def _range(column: KeyColumn, low: int, high: int) -> str:
    if low <= -INFINITY:
        return "any value" if high >= INFINITY else f"up to {column.show(high)}"
    return f"from {column.show(low)} " + ("on" if high >= INFINITY else f"to {column.show(high)}")


def _place_line(table: Table, position: int) -> str:
    node = table.node_at(position)
    where = f"node {node.name}, host {node.host}, database {node.database}"
    name = f", table {table.name_at(position)}" if table.sub_tables else ""
    return _line("  place", f"position {position}: {where}{name}" if table.rule else where)


def _closing_lines(layout: Layout, findings: Iterable[Finding]) -> Iterator[str]:
    yield from (
        _line(finding.severity, f"{finding.code}: {finding.message}") for finding in findings
    )
    release = f"Mycat {release_name(layout.release)} ({layout.release_origin})"
    zone = (
        f"time zone {layout.timezone} ({layout.timezone_origin})"
        if layout.timezone
        else "no time zone, so no daylight saving"
    )
    yield _line("assumes", f"{release}; {zone}")


def _line(label: str, text: str) -> str:
    return f"{label:<13}{text}"
