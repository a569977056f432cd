"""The plan cache: sqlglot reads each shape once."""

from typing import Final

from shardroute.model.layout import Layout, Schema
from shardroute.placement.tables import NodeIndex
from shardroute.planning.catalog import Catalog, Definitions
from shardroute.planning.run.fixed_plan import Refusal
from shardroute.planning.run.insert_plan import CellPlan
from shardroute.planning.run.plan import Plan
from shardroute.sql.scanner import Scan

# Real traffic has a few hundred shapes. When either bound is reached, the cache starts afresh.
_MAX_SHAPES: Final = 8192
_MAX_CHARACTERS: Final = 4 * 1024 * 1024
_MAX_DATABASES: Final = 1024


class Planner:
    """Safe to share between threads: at worst, two of them build the same plan."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog: Final = catalog
        self._plans: Final[dict[str, Plan]] = {}
        self._cells: Final[dict[str, CellPlan | Refusal]] = {}
        self._characters = 0

    def plan(self, scan: Scan) -> Plan:
        plan = self._plans.get(scan.shape)
        if plan is None:
            from shardroute.planning.build.builder import build_plan

            self._make_room(scan.shape)
            plan = self._plans[scan.shape] = build_plan(self.catalog, scan, self.plan_cell)
        return plan

    def plan_cell(self, scan: Scan) -> CellPlan:
        cell = self._cells.get(scan.shape)
        if cell is None:
            from shardroute.planning.build.builder import build_cell

            self._make_room(scan.shape)
            cell = self._cells[scan.shape] = build_cell(self.catalog, scan)
        if isinstance(cell, Refusal):
            raise cell.error(scan)
        return cell

    def _make_room(self, shape: str) -> None:
        self._characters += len(shape)
        if len(self._plans) + len(self._cells) >= _MAX_SHAPES or self._characters > _MAX_CHARACTERS:
            self._plans.clear()
            self._cells.clear()
            self._characters = len(shape)


class Planners:
    """A planner for each database, over one set of table definitions."""

    def __init__(self, layout: Layout, definitions: Definitions, physical: Schema | None) -> None:
        self.layout: Final = layout
        self.definitions: Final = definitions
        self.physical: Final = physical
        self._index: Final = NodeIndex(layout.nodes)
        self._planners: Final[dict[str, Planner]] = {}

    def of(self, database: str) -> Planner:
        planner = self._planners.get(database)
        if planner is None:
            if len(self._planners) >= _MAX_DATABASES:
                self._planners.clear()
            catalog = Catalog(self.layout, self._index, database, self.definitions, self.physical)
            planner = self._planners[database] = Planner(catalog)
        return planner
