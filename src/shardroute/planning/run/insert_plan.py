"""The plan of an INSERT or REPLACE with rows: each row is placed, and sliced from the text."""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.layout import DataNode
from shardroute.model.routes import Kind, Target
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.keysets import EVERYTHING, NO_NUMBERS, KeySet, anything
from shardroute.placement.tables import NodeIndex, PlacedTable, is_several
from shardroute.planning.run.plan import Binding, Plan, Use
from shardroute.planning.run.query_plan import QueryPlan
from shardroute.planning.run.rewriting import NameEdit, rewritten
from shardroute.sql import lexer
from shardroute.sql.bound import Bound
from shardroute.sql.constants import Constant
from shardroute.sql.scanner import CELL_PREFIX, Scan, cell_start, scan_cell
from shardroute.sql.values import UNKNOWN, Unknown, read_bare_item

_MAX_HARMLESS_CELLS: Final = 16
_NO_READS: Final[list[Binding]] = []


class CellPlan:
    """A computed value of a row: a constant, or something that may read tables."""

    def __init__(self, constant: Constant | None, reads: QueryPlan | None) -> None:
        self.constant: Final = constant
        self.reads: Final = reads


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
        self.key_index: i64 = -1  # the key's place in a row
        self.key: Constant | None = None  # in its stead, for INSERT … SET
        self.waits_for = ""  # for rows that hold no key
        self.reads: QueryPlan | None = None  # subqueries outside the rows
        self._harmless_cells: Final[set[str]] = set()  # such as NOW(): valid, and read no table

    def bind(self, bound: Bound) -> "InsertBinding":
        scan = bound.scan
        if scan.rows and self.width >= 0 and scan.row_width != self.width:
            message = f"this row has {scan.row_width} values for {self.width} columns"
            raise scan.syntax_error(message, scan.rows[0])
        reads = _NO_READS
        if scan.computed_cells or self.reads is not None:
            reads = self._bind_reads(bound)
        column = self.placed.column
        if column is None or self.waits_for:
            return InsertBinding(
                bound, self, NO_NUMBERS, self.placed.everywhere, self.waits_for, reads
            )
        column = column.at(bound)
        positions: list[int] = []
        reach = 0
        waits_for = ""
        for row in range(row_count(scan)):
            value = self.key_value(bound, row)
            if isinstance(value, Unknown) and value.waits_for:
                waits_for = waits_for or value.waits_for
                reach = column.everywhere
            else:
                position = _place(column, value, scan, row)
                positions.append(position)
                reach |= 1 << position
        return InsertBinding(bound, self, positions, reach, waits_for, reads)

    def key_value(self, bound: Bound, row: i64) -> object:
        scan = bound.scan
        if not scan.rows:
            return UNKNOWN if self.key is None else self.key.value(bound)
        codes = scan.codes
        start = cell_start(codes, scan.rows[2 * row], self.key_index)
        value = read_bare_item(scan, start)
        if value is not None:
            return value
        end = lexer.literal_end(codes, start)
        if scan.computed_cells:
            cell_end = lexer.item_end(codes, start)
            if lexer.blank_end(codes, end) != cell_end:
                cell, part = self._cell(bound, start, cell_end)
                return UNKNOWN if cell.constant is None else cell.constant.value(part)
        return bound.value(start, end)

    def _cell(self, bound: Bound, start: int, end: int) -> tuple[CellPlan, Bound]:
        scan = scan_cell(bound.scan.text[start:end])
        try:
            return self.plan_cell(scan), bound.part(scan, start, end)
        except RouteError as error:
            if error.code is not ErrorCode.SYNTAX:
                raise
            raise bound.scan.syntax_error("this value is not valid MySQL", start) from None

    def _bind_reads(self, bound: Bound) -> list[Binding]:
        reads: list[Binding] = [] if self.reads is None else [self.reads.bind(bound)]
        text, spans = bound.scan.text, bound.scan.computed_cells
        for at in range(0, len(spans), 2):
            written = text[spans[at] : spans[at + 1]]
            if written not in self._harmless_cells:
                cell, part = self._cell(bound, spans[at], spans[at + 1])
                if cell.reads is not None:
                    reads.append(cell.reads.bind(part))
                elif not part.scan.slots and len(self._harmless_cells) < _MAX_HARMLESS_CELLS:
                    self._harmless_cells.add(written)
        return reads


class InsertBinding(Binding):
    def __init__(
        self,
        bound: Bound,
        plan: InsertPlan,
        positions: list[int],
        reach: int,
        waits_for: str,
        reads: list[Binding],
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

    def reason(self) -> str:
        kind = self.kind()
        if kind is Kind.BROADCAST:
            return "every copy is written"
        return f"waits for {self.waits_for}" if kind is Kind.DEFERRED else ""

    def uses(self) -> list[Use]:
        placed = self.plan.placed
        column = placed.column
        keys = anything(self.waits_for) if self.waits_for else EVERYTHING
        if column is not None and not self.waits_for:
            keys = KeySet([], NO_NUMBERS)
            for row in range(len(self.positions)):
                keys.add_key(column.stored(self.plan.key_value(self.bound, row)))
        uses = [Use(placed, keys, self.reach)]
        for read in self.reads:
            uses += read.uses()
        return uses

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


def _place(column: KeyColumn, value: object, scan: Scan, row: int) -> int:
    try:
        return column.position_of_row(value)
    except RouteError as error:
        if len(scan.rows) <= 2:
            raise
        raise RouteError(error.code, f"row {row + 1}: {error.message}") from None


def _target(node: DataNode, tables: tuple[str, ...], sql: str, params: object) -> Target:
    return Target(node.name, node.host, node.database, tables, sql, params)
