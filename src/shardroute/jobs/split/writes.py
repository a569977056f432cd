"""Whether a routed statement does on the nodes what it would do in one database."""

import re

from shardroute.dumps.reading import Command, Reading
from shardroute.jobs.split.rows import extra_column
from shardroute.model.findings import FindingCode
from shardroute.model.routes import Kind
from shardroute.placement.keys.dates import DateColumn
from shardroute.planning.run.pruning import TableRoute
from shardroute.route import Route, resolution_of
from shardroute.sql.shapes import NAME, unquoted

_FLAGS = re.IGNORECASE
_INSERTING = re.compile(r" *(?:INSERT|REPLACE)\b", _FLAGS)
_DEFINING = re.compile(r" *(?:CREATE|ALTER|DROP|ANALYZE|OPTIMIZE)\b", _FLAGS)
_RENAMING = re.compile(r" *ALTER\b.*\bRENAME +(?!COLUMN\b|INDEX\b|KEY\b)", _FLAGS)
_CLOCK = re.compile(
    r"\b(?:(?:NOW|SYSDATE|CURDATE|UNIX_TIMESTAMP) *\(|(?:CURRENT_|UTC_|LOCAL)(?:DATE|TIME))", _FLAGS
)
_FATAL = (FindingCode.CROSS_NODE_JOIN, FindingCode.LIMIT_PER_NODE, FindingCode.HINT_MISSES_ROWS)


def objection(command: Command, route: Route, reading: Reading) -> str:
    """Why the route's targets must not be written, or ""."""
    words, resolution = command.words, resolution_of(route)
    if command.scan.parameters:
        return "it has placeholders"
    if route.kind is Kind.DEFERRED:
        return f"its node is known only when it runs: it {route.reason}"
    if not resolution_of(route).bound.hint:
        if not (_INSERTING.match(words) or command.changes_rows or _DEFINING.match(words)):
            return "only INSERT, REPLACE, UPDATE, DELETE and definitions can be split"
        if _RENAMING.match(words):
            return "a table's name decides its nodes, so it cannot be renamed here"
    for finding in resolution.findings():
        is_misread = finding.code is FindingCode.KEY_AMBIGUOUS and command.row_count
        if finding.code in _FATAL or is_misread:
            return finding.message
    routes = resolution.table_routes()
    faults = (_table_fault(command, route, routed, reading) for routed in routes)
    return next(filter(None, faults), "") or _copy_fault(command, route, routes)


def _table_fault(command: Command, route: Route, routed: TableRoute, reading: Reading) -> str:
    table, words = routed.placed.table, command.words
    if reading.names.table(table.name).name.lower() != table.name.lower():
        return f"`{table.name}` is a former name, whose rows are now mixed with others"
    if not set(route.nodes) <= {node.name for node in table.nodes}:
        return f"`{table.name}` is not on every node that the statement needs"
    if _INSERTING.match(words) and (extra := extra_column(table)) and extra.name not in words:
        return f"`{extra.name}` can be added only to an INSERT … VALUES of plain rows"
    is_narrowed = routed.reach != routed.placed.everywhere and not resolution_of(route).bound.hint
    if isinstance(routed.placed.column, DateColumn) and is_narrowed:
        if _reads_clock(words):
            return "its nodes may depend on the time at which it runs"
        if reading.settings.time_zone and _may_be_timestamp(routed.placed.column, reading):
            return "its nodes may depend on the time zone that the input sets"
    if command.changes_rows and table.size > 1:
        names = {unquoted(name).lower() for name in re.findall(NAME, words)}
        if table.name.lower() not in names or reading.names.is_of_a_node(command.source.database):
            return "it was written for one node or sub-table, whose rows are now mixed with others"
    return ""


def _may_be_timestamp(column: DateColumn, reading: Reading) -> bool:
    definition = reading.session.catalog.definition(column.table)
    declared = definition.column(column.name) if definition else None
    return declared is None or declared.type == "timestamp"


def _reads_clock(words: str) -> bool:
    """Whether it does where that can choose rows: not in the assignments of an UPDATE."""
    where = re.search(r"\bWHERE\b", words, _FLAGS)
    return _CLOCK.search(words, where.start() if where else 0) is not None


def _copy_fault(command: Command, route: Route, routes: list[TableRoute]) -> str:
    if route.kind is not Kind.BROADCAST or len(route.targets) < 2:
        return ""
    if len(routes) > 1 and not all(routed.placed.is_copied for routed in routes):
        is_drop = command.words.lstrip().upper().startswith("DROP")
        return "" if is_drop else "each node would write its copy from its own rows alone"
    return ""
