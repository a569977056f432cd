"""The plan of a statement that finds rows: the nodes of its tables, each narrowed by itself."""

from itertools import product
from math import prod
from typing import Final

from shardroute.model import limits
from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.layout import DataNode
from shardroute.model.routes import Kind, Target
from shardroute.placement.keys.keysets import NOTHING, KeySet
from shardroute.placement.positions import members
from shardroute.placement.tables import NodeIndex, PlacedTable, is_several
from shardroute.planning.run.conditions import Condition
from shardroute.planning.run.crossings import Meeting, missing_copy
from shardroute.planning.run.plan import Binding, Plan, Use
from shardroute.planning.run.rewriting import NameEdit, rewritten
from shardroute.sql.bound import Bound
from shardroute.sql.constants import Constant
from shardroute.sql.functions import compare
from shardroute.sql.values import Unknown, as_text


class Access:
    """One mention of a table."""

    def __init__(self, placed: PlacedTable, condition: Condition) -> None:
        self.placed: Final = placed
        self.condition: Final = condition
        self.needs_key: bool = placed.table.rule_required and placed.column is not None
        self.is_strict = False  # the statement names its keys, so each must have a node
        self.is_written = False
        self.is_inserted = False
        self.is_required = False  # without its rows the statement has none
        self.group = 0  # accesses of one group have their matching rows at the same position
        self.why = ""  # why it scatters, if the shape alone shows that

    def use(self, bound: Bound) -> Use:
        placed = self.placed
        keys = self.condition.keys(bound)
        column = placed.column
        if column is None or keys.has_null:
            use = Use(placed, keys, 0 if keys.is_empty() else placed.everywhere)
        else:
            use = Use(placed, keys, column.at(bound).reach(keys, self.is_strict))
        if self.needs_key and not keys.is_bounded() and _is_wide(use, bound):
            reason = f"`{placed.table.name}` is ruleRequired, but {self.why_wide(keys)}"
            raise RouteError(ErrorCode.KEY_MISSING, reason)
        return use

    def is_copy(self) -> bool:
        """Whether any one node would do."""
        return self.placed.is_global and not self.is_written

    def why_wide(self, keys: KeySet) -> str:
        column = self.placed.column
        if self.why or column is None:
            return self.why
        if keys.has_null and not keys.spans:
            return f"a NULL `{column.name}` may be on any node"
        if keys.all_text_but is not None:
            if keys.all_text_but or len(keys.spans) > 2:
                return f"leaving out some values of `{column.name}` spares no node"
            return column.why_not_narrowed()
        return f"the range of `{column.name}` reaches every node"


class KeyUpdate:
    """An assignment to a key. It is harmless if WHERE pins the key to the same value."""

    def __init__(self, column: str, value: Constant | None, pins: list[Constant]) -> None:
        self.column: Final = column
        self.value: Final = value
        self.pins: Final = pins

    def check(self, bound: Bound) -> None:
        if self.value is not None:
            value = self.value.value(bound)
            for pin in self.pins:
                pinned = pin.values(bound)
                if len(pinned) == 1 and _may_be_same(value, pinned[0]):
                    return
        raise key_update_error(self.column)


class QueryPlan(Plan):
    def __init__(self, index: NodeIndex, accesses: list[Access], edits: list[NameEdit]) -> None:
        self.index: Final = index
        self.accesses: Final = accesses
        self.edits: Final = edits
        self.meetings: list[Meeting] = []
        self.key_updates: list[KeyUpdate] = []
        self.has_write_limit = False
        self.written_copies: Final = [
            at
            for at, access in enumerate(accesses)
            if access.is_written and access.placed.is_global
        ]
        self.has_sub_tables: Final = any(access.placed.has_sub_tables for access in accesses)
        self._reads_copies: Final = any(access.is_copy() for access in accesses)

    def bind(self, bound: Bound) -> "QueryBinding":
        for update in self.key_updates:
            update.check(bound)
        uses: list[Use] = []
        nodes = 0
        has_rows = True
        for access in self.accesses:
            use = access.use(bound)
            uses.append(use)
            if use.reach == 0:
                has_rows = has_rows and not access.is_required
            elif not access.is_copy():
                nodes |= use.nodes()
        if not has_rows:
            return QueryBinding(bound, self, 0, [Use(use.placed, NOTHING, 0) for use in uses])
        if self._reads_copies:
            nodes = self._with_copies(nodes, uses)
        return QueryBinding(bound, self, nodes, uses)

    def after(self, first: "QueryPlan") -> "QueryPlan":
        """The tables of both plans, for a statement that fills one table from a query."""
        shift = len(first.accesses)
        edits = [
            NameEdit(e.start, e.end, e.table + shift if e.table >= 0 else e.table)
            for e in self.edits
        ]
        for access in self.accesses:
            access.group += shift
            access.is_required = False
        return QueryPlan(self.index, first.accesses + self.accesses, first.edits + edits)

    def _with_copies(self, nodes: int, uses: list[Use]) -> int:
        copies = [use.nodes() for use in uses if use.placed.is_global and use.reach]
        if copies and not nodes:
            nodes = copies[0]
            for copy in copies:
                nodes &= copy
        for copy in copies:
            if not copy & nodes:
                nodes |= copy & -copy
        return nodes


class QueryBinding(Binding):
    def __init__(self, bound: Bound, plan: QueryPlan, nodes: int, uses: list[Use]) -> None:
        super().__init__(bound, plan.index, nodes)
        self.plan: Final = plan
        self._uses: Final = uses

    def uses(self) -> list[Use]:
        return self._uses

    def kind(self) -> Kind:
        if self.nodes == 0:
            return Kind.NONE
        is_any = True
        for index, access in enumerate(self.plan.accesses):
            placed = access.placed
            if access.is_written and placed.is_copied:
                return Kind.BROADCAST
            has_all = placed.is_global and self.nodes & placed.all_nodes == self.nodes
            is_any = is_any and (has_all or self._uses[index].reach == 0)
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
        return any(use.placed.has_sub_tables and is_several(use.reach) for use in self._uses)

    def _first_scatter(self) -> int:
        for index, use in enumerate(self._uses):
            if is_several(use.reach) and not use.placed.is_global and _is_wide(use, self.bound):
                return index
        return -1

    def _waiting_insert(self) -> int:
        for index, access in enumerate(self.plan.accesses):
            if access.is_inserted and is_several(self._uses[index].reach):
                return index
        return -1

    def _waits_for(self) -> str:
        if self._waiting_insert() >= 0:
            return "the keys of the selected rows"
        for use in self._uses:
            if use.keys.waits_for and is_several(use.reach):
                return use.keys.waits_for
        return ""

    def reason(self) -> str:
        kind = self.kind()
        if kind is Kind.DEFERRED:
            return f"waits for {self._waits_for()}"
        if kind is Kind.SCATTER:
            index = self._first_scatter()
            access = self.plan.accesses[index]
            why = access.why_wide(self._uses[index].keys)
            return why if len(self._uses) == 1 else f"{access.placed.table.name}: {why}"
        if kind is Kind.BROADCAST:
            return "every copy is written"
        return "no row can match" if kind is Kind.NONE else ""

    def own_findings(self) -> list[Finding]:
        findings: list[Finding] = []
        if self.plan.meetings and is_several(self.nodes):
            crossing = self._crossing()
            if crossing:
                findings.append(Finding(FindingCode.CROSS_NODE_JOIN, crossing))
        if self.plan.has_write_limit and self._has_several_targets():
            message = "each target applies the LIMIT by itself, so more or other rows may change"
            findings.append(Finding(FindingCode.LIMIT_PER_NODE, message))
        return findings

    def _crossing(self) -> str:
        for meeting in self.plan.meetings:
            crossing = meeting.crossing(self._uses, self.plan.written_copies)
            if crossing:
                return crossing
        return missing_copy(self._uses, self.nodes, self.index)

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
        for index, use in enumerate(self._uses):
            name = names[index] or use.placed.table.name
            if use.placed.all_nodes >> node.order & 1 and name not in tables:
                tables.append(name)
        return tuple(tables)

    def _physical_names(self, node: DataNode) -> list[list[str]]:
        """For each target on a node, a sub-table or "" for each access."""
        if not self.plan.has_sub_tables:
            return [[""] * len(self._uses)]
        groups: dict[int, int] = {}
        for access, use in zip(self.plan.accesses, self._uses, strict=True):
            if use.placed.has_sub_tables and use.placed.all_nodes >> node.order & 1:
                groups[access.group] = groups.get(access.group, 0) | use.reach
        # A table with no matching rows must still be named, as in an outer join.
        choices = [members(reach or 1) for reach in groups.values()]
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


def _is_wide(use: Use, bound: Bound) -> bool:
    """Whether nothing narrowed the table, and nothing will."""
    if use.keys.is_finite() or use.keys.waits_for:
        return False
    column = use.placed.column
    return (
        column is None
        or use.reach == column.everywhere
        or use.reach == column.at(bound).reachable()
    )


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
