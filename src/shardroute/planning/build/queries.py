"""Plan SELECT, UPDATE and DELETE, and whatever else finds rows, by running the passes in order."""

from sqlglot import exp

from shardroute.planning.build.blocks import Block
from shardroute.planning.build.colocation import Colocation
from shardroute.planning.build.crossings import find_crossings
from shardroute.planning.build.edits import ParsedReading, find_edits
from shardroute.planning.build.formulas import TRUE
from shardroute.planning.build.lanes import choose_lanes
from shardroute.planning.build.projection import project
from shardroute.planning.build.reasons import why_scatter
from shardroute.planning.build.relation_reader import RelationReader
from shardroute.planning.build.relations import Joins, Query, TableSource
from shardroute.planning.build.scopes import Scope
from shardroute.planning.build.writes import WriteReader
from shardroute.planning.catalog import Catalog
from shardroute.planning.run.accesses import TableAccess
from shardroute.planning.run.query_plan import QueryPlan
from shardroute.planning.run.rewriting import NameEdit
from shardroute.sql.parser import Parsed
from shardroute.sql.shapes import ShapeSyntaxError


class QueryPlanner:
    """Gathers the tables of one statement, over all its readings, into one QueryPlan."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.reader = RelationReader(catalog)
        self.joins = Joins()
        self._writes = WriteReader(catalog, self.reader)
        self._readings: list[ParsedReading] = []

    def begin(self, parsed: Parsed) -> Scope:
        self._readings.append(ParsedReading(parsed, len(self.reader.tables)))
        return self.reader.start(parsed)

    def add(self, parsed: Parsed) -> None:
        """Read one tree into relations, and push its conditions down to its tables."""
        tree, scope = parsed.tree, self.begin(parsed)
        query: Query
        if isinstance(tree, exp.Update | exp.Delete):
            query = self._writes.read(tree, self.reader.with_ctes(tree, scope))
        elif isinstance(tree, exp.Query | exp.Values):
            query = self.reader.query(tree, scope)
        else:
            raise ShapeSyntaxError("", 0)
        query.collect(TRUE, [], self.joins)
        if isinstance(query, Block) and query.relation and not query.result_subqueries:
            for source in query.relation.required():
                if isinstance(source, TableSource):
                    source.is_required = True

    def plan(self) -> QueryPlan:
        """The remaining passes. `planning/__init__.py` tells the whole story."""
        catalog, sources = self.catalog, self.reader.tables
        tables = {source.number: source for source in sources}
        pruners = [project(catalog, tables, source) for source in sources]
        colocation = Colocation(catalog, tables)
        lanes = choose_lanes(sources, colocation, self.joins)
        crossings = find_crossings(sources, colocation, self.joins)
        accesses = [
            TableAccess(
                catalog.placed(source.table),
                pruner,
                source.role,
                lane,
                source.is_required and len(self._readings) == 1,
                None if pruner.narrows() else why_scatter(tables, source),
            )
            for source, pruner, lane in zip(sources, pruners, lanes, strict=True)
        ]
        writes = self._writes
        return QueryPlan(
            catalog.index, accesses, self.edits(), crossings, writes.key_updates, writes.has_limit
        )

    def edits(self) -> list[NameEdit]:
        return find_edits(self.catalog, self.reader.tables, self._readings)
