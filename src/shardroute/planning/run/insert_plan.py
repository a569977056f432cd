"""The plan of an INSERT or REPLACE with rows: each row is placed, and sliced from the text."""

# mypyc: compile

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from shardroute.model.errors import RouteError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.layout import DataNode
from shardroute.model.reasons import Reason, Why, because
from shardroute.model.routes import Kind, Target
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.keysets import EVERYTHING, NO_NUMBERS, KeySet, anything
from shardroute.placement.tables import NodeIndex, PlacedTable, awaited, is_several
from shardroute.planning.run.cells import CellPlan, cell_value, planned_cell
from shardroute.planning.run.plan import Plan, Resolution
from shardroute.planning.run.pruning import TableRoute
from shardroute.planning.run.query_plan import QueryPlan
from shardroute.planning.run.rewriting import NameEdit, rewritten
from shardroute.sql.bound import BoundStatement
from shardroute.sql.constants import Constant
from shardroute.sql.scanner import CELL_PREFIX, Scan, cell_start
from shardroute.sql.values import UNKNOWN, Unknown

_MAX_HARMLESS_CELLS: Final = 16
_SEQUENCE: Final = Unknown("the next value of a sequence")
_NO_READS: Final[list[Resolution]] = []


class InsertPlan(Plan):
    def __init__(
        self,
        index: NodeIndex,
        placed: PlacedTable,
        edits: list[NameEdit],
        plan_cell: Callable[[Scan], CellPlan],
    ) -> None:
        self.index: Final = index
        self.placed: Final = placed
        self.edits: Final = edits
        self.plan_cell: Final = plan_cell
        self.width: i64 = -1  # how many columns a row must have, if that is known
        self.key_cells: list[int] = []  # where a row has each of the table's keys, or -1
        self.key_constants: list[Constant | None] = []  # in their stead, for INSERT … SET
        self.waits_for = ""  # what every row needs besides its own values
        self.reads: QueryPlan | None = None  # subqueries outside the rows
        self._places_rows: Final = bool(placed.table.rules) and not placed.table.follows_parent
        self._harmless_cells: Final[set[str]] = set()  # such as NOW(): valid, and read no table

    def run(self, bound: BoundStatement) -> "InsertResolution":
        scan = bound.scan
        if scan.rows and self.width >= 0 and scan.row_width != self.width:
            message = f"this row has {scan.row_width} values for {self.width} columns"
            raise scan.syntax_error(message, scan.rows[0])
        reads = _NO_READS
        if scan.computed_cells or self.reads is not None:
            reads = self._bind_reads(bound)
        placed = self.placed
        within = placed.hinted_reach(bound.hint)
        if not self._places_rows:
            return InsertResolution(bound, self, NO_NUMBERS, within, self.waits_for, reads)
        positions: list[int] = []
        reach = 0
        waits_for = self.waits_for
        if placed.hinted_rules and within == placed.everywhere:
            waits_for = waits_for or "the value of a hint"
        values: list[object] = [None] * len(self.key_cells)
        for row in range(row_count(scan)):
            for key in range(len(values)):
                values[key] = self.key_value(bound, row, key)
            waits_for = waits_for or awaited(values)
            try:
                if waits_for:
                    reach |= placed.reach_of_row(values, bound, within)
                else:
                    positions.append(placed.position_of_row(values, bound, within))
                    reach |= 1 << positions[-1]
            except RouteError as error:
                raise _in_row(error, scan, row) from None
        return InsertResolution(bound, self, positions, reach, waits_for, reads)

    def key_value(self, bound: BoundStatement, row: i64, key: i64 = 0) -> object:
        """The SQL value that a row has for the table's `key`-th key."""
        scan = bound.scan
        cell: i64 = self.key_cells[key]
        if cell < 0:
            return _SEQUENCE
        if not scan.rows:
            constant = self.key_constants[key]
            return UNKNOWN if constant is None else constant.value(bound)
        return cell_value(bound, cell_start(scan.codes, scan.rows[2 * row], cell), self.plan_cell)

    def _bind_reads(self, bound: BoundStatement) -> list[Resolution]:
        reads: list[Resolution] = [] if self.reads is None else [self.reads.run(bound)]
        text, spans = bound.scan.text, bound.scan.computed_cells
        for at in range(0, len(spans), 2):
            written = text[spans[at] : spans[at + 1]]
            if written not in self._harmless_cells:
                cell, part = planned_cell(bound, spans[at], spans[at + 1], self.plan_cell)
                if cell.reads is not None:
                    reads.append(cell.reads.run(part))
                elif not part.scan.slots and len(self._harmless_cells) < _MAX_HARMLESS_CELLS:
                    self._harmless_cells.add(written)
        return reads


class InsertResolution(Resolution):
    def __init__(
        self,
        bound: BoundStatement,
        plan: InsertPlan,
        positions: list[int],
        reach: int,
        waits_for: str,
        reads: list[Resolution],
    ) -> None:
        nodes = plan.placed.nodes_of(reach)
        for read in reads:
            if not read.nodes & nodes or read.kind() is not Kind.ANY:
                nodes |= read.nodes & -read.nodes if read.kind() is Kind.ANY else read.nodes
        super().__init__(bound, plan.index, nodes)
        self.plan: Final = plan
        self.positions: Final = positions  # one for each row, if all are placed by their keys
        self.reach: Final = reach
        self.waits_for: Final = waits_for
        self.reads: Final = reads

    def kind(self) -> Kind:
        if self.plan.placed.is_copied:
            return Kind.BROADCAST
        if not is_several(self.reach) and not is_several(self.nodes):
            return Kind.SINGLE
        return Kind.DEFERRED if self.waits_for else Kind.MULTI

    def reason(self) -> Reason | None:
        kind = self.kind()
        if kind is Kind.BROADCAST:
            return because(Why.EVERY_COPY_WRITTEN)
        return because(Why.WAITS, self.waits_for) if kind is Kind.DEFERRED else None

    def _inserted_keys(self, column: KeyColumn) -> KeySet:
        if self.waits_for:
            return anything(self.waits_for)
        keys, index = KeySet([], NO_NUMBERS), column.table.keys.index(column.name)
        for row in range(len(self.positions)):
            key = column.stored(self.plan.key_value(self.bound, row, index))
            if key is None:
                keys.has_null = True
            else:
                keys.add_key(key)
        return keys

    def table_routes(self) -> list[TableRoute]:
        placed = self.plan.placed
        keysets = [self._inserted_keys(key.column) for key in placed.keys] or [EVERYTHING]
        routes = [TableRoute(placed, keysets[0], keysets[1:], self.reach)]
        for read in self.reads:
            routes += read.table_routes()
        return routes

    def own_findings(self) -> list[Finding]:
        written = self.plan.placed.nodes_of(self.reach)
        for read in self.reads:
            is_copy = read.kind() is Kind.ANY
            if (
                written & ~read.nodes
                if is_copy
                else read.nodes and is_several(written | read.nodes)
            ):
                source, target = self.index.listed(read.nodes), self.index.listed(written)
                message = f"a subquery reads {source}, but rows are written to {target}"
                return [Finding(FindingCode.CROSS_NODE_JOIN, message)]
        return []

    def is_split(self) -> bool:
        return is_several(self.reach) and bool(self.positions) and not self.waits_for

    def _rows_by_position(self) -> list[list[str]]:
        """For each position, the text of its rows. Neighbours are sliced in one piece."""
        scan = self.bound.scan
        text, spans = scan.text, scan.rows
        rows: list[list[str]] = [[] for _ in range(self.reach.bit_length())]
        positions = self.positions
        count: i64 = len(positions)
        row: i64 = 0
        while row < count:
            position, first = positions[row], row
            row += 1
            while row < count and positions[row] == position:
                row += 1
            rows[position].append(text[spans[2 * first] : spans[2 * row - 1]])
        return rows

    def targets(self) -> list[Target]:
        placed, scan = self.plan.placed, self.bound.scan
        table, edits = placed.table, self.plan.edits
        rows = self._rows_by_position() if self.is_split() else None
        targets: list[Target] = []
        for position in placed.in_node_order(self.reach):
            name = table.name_at(position)
            names = [name if placed.has_sub_tables else ""]
            if rows is None:
                sql = rewritten(scan, edits, names, 0, len(scan.text))
                params = self.bound.params
            else:
                head = rewritten(scan, edits, names, 0, scan.rows[0])
                tail = rewritten(scan, edits, names, scan.rows[-1], len(scan.text))
                sql = f"{head}{self._separator().join(rows[position])}{tail}"
                params = self._params_at(position)
            targets.append(_target(table.node_at(position), (name,), sql, params))
        return self._with_read_targets(targets) if self.reads else targets

    def _separator(self) -> str:
        scan = self.bound.scan
        return "," if scan.rows[2] == scan.rows[1] + 1 else ", "

    def _params_at(self, position: int) -> object:
        if self.bound.params is None:
            return None
        rows = self.bound.scan.rows
        spans = [0, rows[0]]
        for row, placed_at in enumerate(self.positions):
            if placed_at == position:
                spans += rows[2 * row : 2 * row + 2]
        return self.bound.params_between([*spans, rows[-1], len(self.bound.scan.text)])

    def _with_read_targets(self, targets: list[Target]) -> list[Target]:
        """A node that is only read gets the subquery, where that stands alone in a row."""
        names = self.index.names(self.nodes)
        written = {target.node for target in targets}
        for read in self.reads:
            for target in read.targets():
                if target.node in names and target.node not in written:
                    sql = target.sql.replace(CELL_PREFIX, "SELECT ", 1)
                    targets.append(target._replace(sql=sql))
        return sorted(
            dict.fromkeys(targets) if self.bound.params is None else targets,
            key=lambda target: names.index(target.node),
        )


def row_count(scan: Scan) -> int:
    return len(scan.rows) // 2 or 1


def _in_row(error: RouteError, scan: Scan, row: int) -> RouteError:
    if len(scan.rows) <= 2:
        return error
    return RouteError(error.code, f"row {row + 1}: {error.message}", summary=error.summary)


def _target(node: DataNode, tables: tuple[str, ...], sql: str, params: object) -> Target:
    return Target(node.name, node.host, node.database, tables, sql, params)
