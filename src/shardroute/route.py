"""A statement's route."""

from typing import Final

from shardroute.model.errors import RouteError
from shardroute.model.findings import Finding
from shardroute.model.routes import ColumnRoute, Kind, Target
from shardroute.planning.planner import Planner, Planners
from shardroute.planning.run.plan import Binding
from shardroute.proxies.mycat import hints
from shardroute.proxies.mycat.prediction.comparison import Prediction, compare
from shardroute.sql.bound import Bound, Clock, checked_params
from shardroute.sql.scanner import scan
from shardroute.sql.shapes import display


class Route:
    """Where a statement goes, and why. All but `nodes` is worked out when first asked for."""

    __slots__ = ("_binding", "_findings", "_mycat", "_planner", "_planners", "_targets")

    def __init__(self, planners: Planners, planner: Planner, binding: Binding) -> None:
        self._planners: Final = planners
        self._planner: Final = planner
        self._binding: Final = binding
        self._targets: tuple[Target, ...] | None = None
        self._findings: tuple[Finding, ...] | None = None
        self._mycat: Prediction | None = None

    @property
    def sql(self) -> str:
        return self._binding.bound.scan.text

    @property
    def shape(self) -> str:
        return display(self._binding.bound.scan.shape)

    @property
    def kind(self) -> Kind:
        return self._binding.kind()

    @property
    def nodes(self) -> tuple[str, ...]:
        return self._binding.index.names(self._binding.nodes)

    @property
    def targets(self) -> tuple[Target, ...]:
        if self._targets is None:
            self._targets = tuple(self._binding.targets())
        return self._targets

    @property
    def conditions(self) -> tuple[ColumnRoute, ...]:
        return tuple(self._binding.conditions())

    @property
    def reason(self) -> str:
        return self._binding.reason()

    @property
    def findings(self) -> tuple[Finding, ...]:
        if self._findings is None:
            self._findings = (*self._binding.findings(), *self.mycat.findings)
        return self._findings

    @property
    def mycat(self) -> Prediction:
        if self._mycat is None:
            self._mycat = compare(self._planners, self._planner, self._binding)
        return self._mycat

    def explain(self) -> str:
        from shardroute.explanation import explain_route

        return explain_route(self._planners.layout, self._binding, self.mycat, self.findings)

    def __repr__(self) -> str:
        return f"<Route {self.kind.value} {' '.join(self.nodes)}".rstrip() + ">"


def binding_of(route: Route) -> Binding:
    """What lies under a route, for the package's own jobs."""
    return route._binding


def route_statement(
    planners: Planners, planner: Planner, clock: Clock, sql: str, params: object
) -> Route:
    return Route(planners, planner, _bind(planners, planner, clock, sql, params, True))


def _bind(
    planners: Planners,
    planner: Planner,
    clock: Clock,
    sql: str,
    params: object,
    follows_hints: bool,
) -> Binding:
    scanned = scan(sql)
    bound = Bound(scanned, None if params is None else checked_params(scanned, params), clock)
    if scanned.hint_end == 0 or not follows_hints:
        return planner.plan(scanned).bind(bound)
    kind, value = hints.read_hint(scanned.hint)
    if kind == hints.SCHEMA:
        planner = planners.of(planner.catalog.schema_named(value).name)
    if kind == hints.SCHEMA or kind == hints.DB_TYPE:
        return planner.plan(scanned).bind(bound)
    index = planner.catalog.index
    guide = _bind(planners, planner, clock, value, None, False) if kind == hints.SQL else None
    nodes = hints.named_node(index, value) if guide is None else guide.nodes
    own: Binding | None
    try:
        own = planner.plan(scanned).bind(bound)
    except RouteError:
        own = None  # hints exist for the statements that have no route of their own
    return hints.HintedBinding(bound, index, nodes, guide, own)
