"""Plan SELECT, UPDATE and DELETE, and whatever else finds rows."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.planning.build.colocation import colocate
from shardroute.planning.build.formulas import TRUE, AllOf, ColumnTest
from shardroute.planning.build.projection import (
    project,
    tied_to,
    ties_in,
)
from shardroute.planning.build.reasons import why_scatter
from shardroute.planning.build.relations import Block, Joins, Query, RowSource, TableSource
from shardroute.planning.build.scopes import RelationReader, Scope
from shardroute.planning.catalog import Catalog
from shardroute.planning.run.crossings import JoinSides
from shardroute.planning.run.query_plan import KeyUpdate, QueryPlan, Role, TableAccess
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
            for assignment in tree.expressions:
                self._read_assignment(assignment, block, scope.within(block.relation))
            return block
        named = tree.args.get("tables") or []
        if using:
            named = [tree.this, *(join.this for join in tree.this.args.get("joins") or [])]
        for leaf in leaves:
            own = [table for table in named if table.name.lower() == leaf.alias]
            if isinstance(leaf, TableSource) and (own or not named):
                leaf.role = Role.WRITTEN
                self._targets += [(table, leaf) for table in own]
        return block

    def _read_assignment(self, assignment: exp.Expr, block: Block, scope: Scope) -> None:
        target, value = sides_of(assignment)
        column, name = scope.resolve(target), target.name.lower()
        leaves: list[RowSource] = block.relation.leaves() if block.relation else []
        for leaf in leaves:
            is_candidate = (
                leaf.number == column.source
                if column
                else not leaf.is_complete or name in leaf.known
            )
            if not isinstance(leaf, TableSource) or not is_candidate:
                continue
            leaf.role = Role.WRITTEN
            if name in leaf.table.placing_columns:
                self._note_key_update(leaf, name, value, block, scope)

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
        groups = colocate(tables)
        reasons = [
            None if pruner.narrows() else why_scatter(tables, source)
            for source, pruner in zip(sources, pruners, strict=True)
        ]
        accesses = [
            TableAccess(
                self.catalog.placed(source.table),
                pruner,
                source.role,
                groups[source.number],
                source.is_required and len(self._readings) == 1,
                reason,
            )
            for source, pruner, reason in zip(sources, pruners, reasons, strict=True)
        ]
        plan = QueryPlan(self.catalog.index, accesses, self.edits())
        plan.key_updates = self._key_updates
        plan.has_write_limit = self._has_write_limit
        if self.joins.sides:
            plan.joins = list(self._meetings(accesses))
        return plan

    def _meetings(self, accesses: list[TableAccess]) -> Iterator[JoinSides]:
        places = {source.number: at for at, source in enumerate(self.reader.tables)}
        for left, right, keeps_left in self.joins.sides:
            first, second = ([places[source.number] for source in side] for side in (left, right))
            groups = {
                accesses[at].group for at in first + second if not accesses[at].placed.is_global
            }
            yield JoinSides(first, second, len(groups) > 1, keeps_left)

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
        if not source.table.sub_tables:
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
