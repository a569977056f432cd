"""Plan SELECT, UPDATE and DELETE, and whatever else finds rows."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.planning.build.colocation import Colocation
from shardroute.planning.build.formulas import TRUE, AllOf, Column, ColumnTest
from shardroute.planning.build.lanes import choose_lanes
from shardroute.planning.build.projection import (
    project,
    tied_to,
    ties_in,
)
from shardroute.planning.build.reasons import why_scatter
from shardroute.planning.build.relations import (
    Block,
    Derived,
    Join,
    Joins,
    Query,
    RowSource,
    SystemTable,
    TableSource,
)
from shardroute.planning.build.scopes import RelationReader, Scope
from shardroute.planning.catalog import Catalog
from shardroute.planning.run.accesses import Role, TableAccess
from shardroute.planning.run.crossings import Crossing, JoinSides, SubTablesInView, UnionArms
from shardroute.planning.run.key_updates import KeyUpdate, key_update_error
from shardroute.planning.run.query_plan import QueryPlan
from shardroute.planning.run.rewriting import SCHEMA_PREFIX, NameEdit
from shardroute.sql.folding import fold
from shardroute.sql.parser import Parsed
from shardroute.sql.shapes import ShapeSyntaxError


class QueryPlanner:
    """Gathers the tables of one statement, over all its readings, into one QueryPlan."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.reader = RelationReader(catalog)
        self.joins = Joins()
        self._key_updates: list[KeyUpdate] = []
        self._has_write_limit = False
        self._readings: list[tuple[Parsed, int]] = []  # each with the index of its first table
        self._targets: list[tuple[exp.Table, TableSource]] = []  # of a multi-table DELETE

    def begin(self, parsed: Parsed) -> Scope:
        self._readings.append((parsed, len(self.reader.tables)))
        return self.reader.start(parsed)

    def add(self, parsed: Parsed) -> None:
        """Add one reading of a SELECT, UPDATE or DELETE."""
        tree, scope = parsed.tree, self.begin(parsed)
        query: Query
        if isinstance(tree, exp.Update | exp.Delete):
            query = self._read_write(tree, self.reader.with_ctes(tree, scope))
        elif isinstance(tree, exp.Query | exp.Values):
            query = self.reader.query(tree, scope)
        else:
            raise ShapeSyntaxError("", 0)
        query.collect(TRUE, [], self.joins)
        if isinstance(query, Block) and query.relation and not query.result_subqueries:
            for source in query.relation.required():
                if isinstance(source, TableSource):
                    source.is_required = True

    def _read_write(self, tree: exp.Update | exp.Delete, scope: Scope) -> Block:
        using = tree.args.get("using")
        start = using[0] if using else tree.this
        if (
            not start
            or not isinstance(tree.this, exp.Table | exp.Subquery)
            or (isinstance(tree, exp.Update) and not tree.expressions)
            or tree.args.get("from_")
        ):
            raise ShapeSyntaxError("", 0)
        block = self.reader.block(tree, start, scope)
        if block.relation is None:
            raise ShapeSyntaxError("", 0)
        self._has_write_limit |= bool(tree.args.get("limit"))
        leaves = block.relation.leaves()
        if isinstance(tree, exp.Update):
            self._read_assignments(tree.expressions, block, scope.within(block.relation))
            return block
        named = tree.args.get("tables") or []
        if using:
            named = [tree.this, *(join.this for join in tree.this.args.get("joins") or [])]
        for leaf in leaves:
            own = [table for table in named if table.name.lower() == leaf.alias]
            if own or not named:
                self._mark_written(leaf)
            if isinstance(leaf, TableSource):
                self._targets += [(table, leaf) for table in own]
        return block

    def _mark_written(self, leaf: RowSource) -> list[TableSource]:
        """The table, or those behind a view."""
        if isinstance(leaf, SystemTable):
            raise RouteError(ErrorCode.UNSUPPORTED, "a write to a server's own table has no route")
        is_writable = isinstance(leaf, TableSource) or (isinstance(leaf, Derived) and leaf.is_view)
        tables = [each for each in self.reader.tables if each.number in leaf.numbers]
        for table in tables if is_writable else ():
            table.role = Role.WRITTEN
        return tables if is_writable else []

    def _read_assignments(self, assignments: list[exp.Expr], block: Block, scope: Scope) -> None:
        # Each assignment sees those before it, so WHERE no longer says what such a column holds.
        assigned = [sides_of(assignment)[0].name.lower() for assignment in assignments]
        for at, assignment in enumerate(assignments):
            target, value = sides_of(assignment)
            column, name = scope.resolve(target), target.name.lower()
            if isinstance(value, exp.Column) and value.name.lower() in assigned[:at] + (
                assigned[at + 1 :] if isinstance(block.relation, Join) else []
            ):
                value = None
            for leaf in block.relation.leaves() if block.relation else []:
                may_own = (
                    leaf.number == column.source
                    if column
                    else name in leaf.known or not leaf.is_complete
                )
                for table in self._mark_written(leaf) if may_own else ():
                    if table is not leaf:
                        self._check_through_view(table, leaf.column(name), leaf)
                    elif name in table.table.placing_columns:
                        self._note_key_update(table, name, value, block, scope)
                    else:
                        self._check_generated(table, name)

    def _check_through_view(self, table: TableSource, column: Column, view: RowSource) -> None:
        """Unless the view's column is known to be some other one, it may be the key."""
        ties = ties_in(view.facts())
        tied = tied_to({}, column, ties)
        for key in table.table.placing_columns:
            if table.column(key) in tied or not any(
                each.source in self._numbers() for each in tied
            ):
                raise key_update_error(f"`{table.table.name}`.`{key}`")
        for each in tied:
            if each.source == table.number:
                self._check_generated(table, each.name)

    def _numbers(self) -> set[int]:
        return {source.number for source in self.reader.tables}

    def _check_generated(self, table: TableSource, name: str) -> None:
        if key := self.catalog.key_computed_from(table.table, name):
            raise key_update_error(f"`{name}`, and with it `{table.table.name}`.`{key}`")

    def _note_key_update(
        self, source: TableSource, name: str, value: exp.Expr | None, block: Block, scope: Scope
    ) -> None:
        facts = block.facts([])
        tied = tied_to({}, source.column(name), ties_in(facts))
        if isinstance(value, exp.Column) and scope.resolve(value) in tied:
            return
        tests = (
            [part for part in facts.parts if isinstance(part, ColumnTest)]
            if isinstance(facts, AllOf)
            else []
        )
        pins = [test.equals for test in tests if test.column in tied and test.equals]
        self._key_updates.append(KeyUpdate(f"`{source.table.name}`.`{name}`", fold(value), pins))

    def plan(self) -> QueryPlan:
        """Run the passes that follow the reading of the tree. See `planning/__init__.py`."""
        sources = self.reader.tables
        tables = {source.number: source for source in sources}
        pruners = [project(self.catalog, tables, source) for source in sources]
        colocation = Colocation(self.catalog, tables)
        lanes = choose_lanes(sources, colocation, self.joins)
        reasons = [
            None if pruner.narrows() else why_scatter(tables, source)
            for source, pruner in zip(sources, pruners, strict=True)
        ]
        accesses = [
            TableAccess(
                self.catalog.placed(source.table),
                pruner,
                source.role,
                lane,
                source.is_required and len(self._readings) == 1,
                reason,
            )
            for source, pruner, lane, reason in zip(sources, pruners, lanes, reasons, strict=True)
        ]
        plan = QueryPlan(self.catalog.index, accesses, self.edits())
        plan.key_updates = self._key_updates
        plan.has_write_limit = self._has_write_limit
        plan.crossings = list(self._crossings(colocation))
        return plan

    def _crossings(self, colocation: Colocation) -> Iterator[Crossing]:
        places = {source.number: at for at, source in enumerate(self.reader.tables)}

        def side(sources: list[TableSource]) -> list[int]:
            return [places[source.number] for source in sources]

        for source in self.reader.tables:
            if source.view and source.table.sub_tables:
                yield SubTablesInView(source.view, source.table.name)
        for left, right, keeps_left in self.joins.sides:
            shard, node = (
                colocation.on_one_shard(left + right),
                colocation.on_one_node(left + right),
            )
            yield JoinSides(side(left), side(right), keeps_left, shard, node)
        for arms in self.joins.unions:
            yield UnionArms([side(arm) for arm in arms])

    def edits(self) -> list[NameEdit]:
        """Where the statement names a logical schema or a table that has sub-tables."""
        edits: dict[int, NameEdit] = {}
        tables = self.reader.tables
        ends = [first for _, first in self._readings[1:]] + [len(tables)]
        for (parsed, first), end in zip(self._readings, ends, strict=True):
            names = [(at, name) for at in range(first, end) for name in self._names_of(tables[at])]
            for at, name in names:
                start, stop = parsed.span(name)
                edits.setdefault(start, NameEdit(start, stop, at))
            for start, stop in parsed.schema_prefixes():
                edits[start] = NameEdit(start, stop, SCHEMA_PREFIX)
        return [edits[start] for start in sorted(edits)]

    def _names_of(self, source: TableSource) -> list[exp.Expr]:
        if not source.table.sub_tables or source.view:
            return []
        targets = [
            table.this for table, leaf in self._targets if leaf is source and not source.node.alias
        ]
        return [source.node.this, *targets, *(column.args["table"] for column in source.qualifiers)]


def sides_of(assignment: exp.Expr) -> tuple[exp.Column, exp.Expr | None]:
    """The column and the value. The value is None if sqlglot bound `=` before an operator in it."""
    first = assignment
    while isinstance(first.this, exp.Expr) and not isinstance(first, exp.Column):
        first = first.this
    if not isinstance(first, exp.Column) or not isinstance(first.parent, exp.EQ):
        raise ShapeSyntaxError("expected `column = value` after SET", 0)
    return first, assignment.expression if first.parent is assignment else None
