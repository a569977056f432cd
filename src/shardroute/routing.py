"""The calls that a router and a session share. They are compiled, which those two are not."""

# mypyc: compile

from collections.abc import Iterable, Mapping, Sequence

from mypy_extensions import mypyc_attr

from shardroute.batches import route_rows
from shardroute.location import Location, locate_key
from shardroute.model.routes import Target
from shardroute.planning.changes import SessionChange
from shardroute.planning.planner import Planners
from shardroute.route import Route, resolution_of
from shardroute.sql.clocks import Clock

Params = Sequence[object] | Mapping[str, object] | None


@mypyc_attr(allow_interpreted_subclasses=True)
class Routing:
    def __init__(self, planners: Planners, schema: str, clock: Clock) -> None:
        self._planners = planners
        self._planner = planners.of(schema)
        self._clock = clock

    def route(self, sql: str, params: Params = None) -> Route:
        """The route of one statement. Raises RouteError."""
        planners, planner = self._planners, self._planner
        return Route(planners, planner, planners.resolve(planner, self._clock, sql, params))

    def route_batch(self, sql: str, rows: Iterable[Params]) -> tuple[Target, ...]:
        """For `executemany`: the targets, each with a list of its own rows as `params`.

        Raises RouteError if any row has no certain place.
        """
        return route_rows(self._planners, self._planner, self._clock, sql, rows)

    def locate(self, table: str, key: object) -> Location:
        """Where a row belongs, by its key or by a mapping of its columns. Raises RouteError."""
        return locate_key(self._planner.catalog, self._clock, table, key)


@mypyc_attr(allow_interpreted_subclasses=True)
class SessionRouting(Routing):
    def route(self, sql: str, params: Params = None) -> Route:
        """The route of one statement. Raises RouteError."""
        route = Routing.route(self, sql, params)
        if (change := resolution_of(route).change()) is not None:
            self._apply(change)
        return route

    def _apply(self, change: SessionChange) -> None:
        raise NotImplementedError
