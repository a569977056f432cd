"""The plan of a statement that finds rows: the nodes of its tables, each narrowed by itself."""

# mypyc: compile

from enum import Enum
from itertools import product
from math import prod
from typing import Final

from shardroute.model import limits
from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.layout import DataNode
from shardroute.model.reasons import Reason, Why, because
from shardroute.model.routes import Kind, Target
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.keysets import NOTHING, KeySet
from shardroute.placement.positions import members
from shardroute.placement.tables import NodeIndex, PlacedTable, is_several
from shardroute.planning.run.conditions import ANY_KEY
from shardroute.planning.run.crossings import JoinSides, missing_copy
from shardroute.planning.run.plan import Plan, Resolution
from shardroute.planning.run.pruning import NO_MORE_KEYS, Pruner, TableRoute
from shardroute.planning.run.rewriting import NameEdit, rewritten
from shardroute.sql.bound import BoundStatement
from shardroute.sql.constants import Constant
from shardroute.sql.functions import compare
from shardroute.sql.values import Unknown, as_text


class Role(Enum):
    """What a statement does with a table."""

    READ = "read"
    WRITTEN = "written"
    INSERTED = "inserted"  # by INSERT … SELECT
    DEFINED = "defined"  # or locked or described: no row is looked for


class TableAccess:
    """One mention of a table."""

    def __init__(
        self,
        placed: PlacedTable,
        pruner: Pruner,
        role: Role,
        group: int,
        is_required: bool = False,
        why: Reason | None = None,
    ) -> None:
        self.placed: Final = placed
        self.pruner: Final = pruner
        self.role: Final = role
        self.group: Final = group  # those of one group have their matching rows at one position
        self.is_required: Final = is_required  # without its rows the statement has none
        self.why: Final = why  # why it scatters, if the shape alone shows that
        self.is_written: Final = role is not Role.READ
        self.is_inserted: Final = role is Role.INSERTED
        self.is_copy: Final = placed.is_global and role is Role.READ  # any one node would do
        self._needs_key: Final[bool] = placed.table.rule_required and role is not Role.DEFINED

    def route(self, bound: BoundStatement) -> TableRoute:
        routed = self.pruner.prune(self.placed, bound)
        column = self.placed.column
        if self._needs_key and column is not None and _lacks_key(routed, bound):
            table = f"`{self.placed.table.name}` {column.proxy.key_requirement}"
            raise RouteError(ErrorCode.KEY_MISSING, f"{table}, but {self.why_wide(routed)}")
        return routed

    def why_wide(self, routed: TableRoute) -> Reason:
        if self.why is not None:
            return self.why
        for at, (column, keys) in enumerate(routed.by_column()):
            if self.pruner.conditions[at] is not ANY_KEY and not keys.is_finite():
                return _why_wide(column, keys)
        untested = [column.name for column, keys in routed.by_column() if not keys.is_finite()]
        return because(Why.NO_CONDITION, "` or `".join(untested))


def _why_wide(column: KeyColumn, keys: KeySet) -> Reason:
    if keys.has_null and not keys.spans:
        return because(Why.NULL_KEY, column.name)
    if keys.all_text_but is None:
        return because(Why.WIDE_RANGE, column.name)
    if keys.all_text_but or len(keys.spans) > 2:
        return because(Why.EXCLUSION, column.name)
    return column.why_not_narrowed()


class KeyUpdate:
    """An assignment to a key. It is harmless if WHERE pins the key to the same value."""

    def __init__(self, column: str, value: Constant | None, pins: list[Constant]) -> None:
        self.column: Final = column
        self.value: Final = value
        self.pins: Final = pins

    def check(self, bound: BoundStatement) -> None:
        if self.value is not None:
            value = self.value.value(bound)
            for pin in self.pins:
                pinned = pin.values(bound)
                if len(pinned) == 1 and _may_be_same(value, pinned[0]):
                    return
        raise key_update_error(self.column)


class QueryPlan(Plan):
    def __init__(
        self, index: NodeIndex, accesses: list[TableAccess], edits: list[NameEdit]
    ) -> None:
        self.index: Final = index
        self.accesses: Final = accesses
        self.edits: Final = edits
        self.joins: list[JoinSides] = []
        self.key_updates: list[KeyUpdate] = []
        self.has_write_limit = False
        self.written_copies: Final = [
            at
            for at, access in enumerate(accesses)
            if access.is_written and access.placed.is_global
        ]
        self.has_sub_tables: Final = any(access.placed.has_sub_tables for access in accesses)
        self._reads_copies: Final = any(access.is_copy for access in accesses)

    def run(self, bound: BoundStatement) -> "QueryResolution":
        for update in self.key_updates:
            update.check(bound)
        routes: list[TableRoute] = []
        nodes = 0
        has_rows = True
        for access in self.accesses:
            routed = access.route(bound)
            routes.append(routed)
            if routed.reach == 0:
                has_rows = has_rows and not access.is_required
            elif not access.is_copy:
                nodes |= routed.nodes()
        if not has_rows:
            return QueryResolution(
                bound,
                self,
                0,
                [TableRoute(routed.placed, NOTHING, NO_MORE_KEYS, 0) for routed in routes],
            )
        if self._reads_copies:
            nodes = self._with_copies(nodes, routes)
        return QueryResolution(bound, self, nodes, routes)

    def after(self, first: "QueryPlan") -> "QueryPlan":
        """The tables of both plans, for a statement that fills one table from a query."""
        shift = len(first.accesses)
        edits = [
            NameEdit(e.start, e.end, e.table + shift if e.table >= 0 else e.table)
            for e in self.edits
        ]
        accesses = [
            TableAccess(each.placed, each.pruner, each.role, each.group + shift, why=each.why)
            for each in self.accesses
        ]
        return QueryPlan(self.index, first.accesses + accesses, first.edits + edits)

    def _with_copies(self, nodes: int, routes: list[TableRoute]) -> int:
        copies = [routed.nodes() for routed in routes if routed.placed.is_global and routed.reach]
        if copies and not nodes:
            nodes = copies[0]
            for copy in copies:
                nodes &= copy
        for copy in copies:
            if not copy & nodes:
                nodes |= copy & -copy
        return nodes


class QueryResolution(Resolution):
    def __init__(
        self, bound: BoundStatement, plan: QueryPlan, nodes: int, routes: list[TableRoute]
    ) -> None:
        super().__init__(bound, plan.index, nodes)
        self.plan: Final = plan
        self._routes: Final = routes

    def table_routes(self) -> list[TableRoute]:
        return self._routes

    def kind(self) -> Kind:
        if self.nodes == 0:
            return Kind.NONE
        is_any = True
        for index, access in enumerate(self.plan.accesses):
            placed = access.placed
            if access.is_written and placed.is_copied:
                return Kind.BROADCAST
            has_all = placed.is_global and self.nodes & placed.all_nodes == self.nodes
            is_any = is_any and (has_all or self._routes[index].reach == 0)
        if is_any:
            return Kind.ANY
        if not self._has_several_targets():
            return Kind.SINGLE
        if self._waiting_insert() < 0 and self._first_scatter() >= 0:
            return Kind.SCATTER
        return Kind.DEFERRED if self._waits_for() else Kind.MULTI

    def _has_several_targets(self) -> bool:
        if is_several(self.nodes):
            return True
        return any(
            routed.placed.has_sub_tables and is_several(routed.reach) for routed in self._routes
        )

    def _first_scatter(self) -> int:
        for index, routed in enumerate(self._routes):
            if (
                is_several(routed.reach)
                and not routed.placed.is_global
                and _is_wide(routed, self.bound)
            ):
                return index
        return -1

    def _waiting_insert(self) -> int:
        for index, access in enumerate(self.plan.accesses):
            if access.is_inserted and is_several(self._routes[index].reach):
                return index
        return -1

    def _waits_for(self) -> str:
        if self._waiting_insert() >= 0:
            return "the keys of the selected rows"
        for routed in self._routes:
            if is_several(routed.reach) and routed.waits_for():
                return routed.waits_for()
        return ""

    def reason(self) -> Reason | None:
        kind = self.kind()
        if kind is Kind.DEFERRED:
            return because(Why.WAITS, self._waits_for())
        if kind is Kind.SCATTER:
            index = self._first_scatter()
            access = self.plan.accesses[index]
            why = access.why_wide(self._routes[index])
            return why if len(self._routes) == 1 else why._replace(subject=access.placed.table.name)
        if kind is Kind.BROADCAST:
            return because(Why.EVERY_COPY_WRITTEN)
        return because(Why.NO_ROW) if kind is Kind.NONE else None

    def own_findings(self) -> list[Finding]:
        findings: list[Finding] = []
        if self.plan.joins and is_several(self.nodes):
            crossing = self._crossing()
            if crossing:
                findings.append(Finding(FindingCode.CROSS_NODE_JOIN, crossing))
        if self.plan.has_write_limit and self._has_several_targets():
            message = "each target applies the LIMIT by itself, so more or other rows may change"
            findings.append(Finding(FindingCode.LIMIT_PER_NODE, message))
        return findings

    def _crossing(self) -> str:
        for sides in self.plan.joins:
            crossing = sides.crossing(self._routes, self.plan.written_copies)
            if crossing:
                return crossing
        return missing_copy(self._routes, self.nodes, self.index)

    def targets(self) -> list[Target]:
        scan = self.bound.scan
        targets: list[Target] = []
        sql: str | None = None
        for node in self.index.nodes(self.nodes):
            for names in self._physical_names(node):
                if sql is None or self.plan.edits:
                    sql = rewritten(scan, self.plan.edits, names, 0, len(scan.text))
                tables = self._tables_on(node, names)
                params = self.bound.params
                targets.append(Target(node.name, node.host, node.database, tables, sql, params))
        return targets

    def _tables_on(self, node: DataNode, names: list[str]) -> tuple[str, ...]:
        tables: list[str] = []
        for index, routed in enumerate(self._routes):
            name = names[index] or routed.placed.table.name
            if routed.placed.all_nodes >> node.order & 1 and name not in tables:
                tables.append(name)
        return tuple(tables)

    def _physical_names(self, node: DataNode) -> list[list[str]]:
        """For each target on a node, a sub-table or "" for each access."""
        if not self.plan.has_sub_tables:
            return [[""] * len(self._routes)]
        groups: dict[int, int] = {}
        spares: dict[int, int] = {}
        for access, routed in zip(self.plan.accesses, self._routes, strict=True):
            here = routed.placed.shards_on(node.order)
            if routed.placed.has_sub_tables and here:
                groups[access.group] = groups.get(access.group, 0) | routed.reach & here
                spares[access.group] = here & -here
        # A table with no matching rows must still be named, as in an outer join.
        choices = [members(reach or spares[group]) for group, reach in groups.items()]
        if prod([len(choice) for choice in choices]) > limits.LIST_NAMES:
            raise RouteError(
                ErrorCode.TOO_LARGE, "the join has too many combinations of sub-tables"
            )
        return [self._names_at(dict(zip(groups, c, strict=True))) for c in product(*choices)]

    def _names_at(self, positions: dict[int, int]) -> list[str]:
        return [
            access.placed.table.name_at(positions[access.group])
            if access.placed.has_sub_tables and access.group in positions
            else ""
            for access in self.plan.accesses
        ]


def _is_wide(routed: TableRoute, bound: BoundStatement) -> bool:
    """Whether nothing narrowed the table, and nothing will."""
    if routed.names_keys():
        return False
    reachable = routed.placed.everywhere
    if routed.reach != reachable:
        for key in routed.placed.keys:
            reachable = key.reachable(bound, reachable)
    return routed.reach == reachable


def _lacks_key(routed: TableRoute, bound: BoundStatement) -> bool:
    is_waived = bound.hint is not None and bound.hint.waives_key
    is_bounded = any([keys.is_bounded() for _, keys in routed.by_column()])  # noqa: C419
    return not is_waived and not is_bounded and _is_wide(routed, bound)


def _may_be_same(value: object, pinned: object) -> bool:
    if isinstance(value, Unknown) or isinstance(pinned, Unknown):
        # An ORM binds one value to both places.
        return all(isinstance(side, Unknown) and side.waits_for for side in (value, pinned))
    if isinstance(value, str) or isinstance(pinned, str):
        return as_text(value) == as_text(pinned)
    return value is not None and pinned is not None and compare(value, pinned) == 0


def key_update_error(column: str) -> RouteError:
    message = f"it changes {column}, which decides where a row lives: delete the row and insert it"
    return RouteError(ErrorCode.KEY_UPDATE, message)
