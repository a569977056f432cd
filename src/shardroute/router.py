"""The Router, and the sessions that it opens."""

import datetime as dt
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from shardroute.location import Location, locate_key
from shardroute.model.errors import ConfigError, RouteError
from shardroute.model.layout import Layout, Schema
from shardroute.placement.zone import find_timezone
from shardroute.planning.catalog import Catalog, Definitions
from shardroute.planning.planner import Planners
from shardroute.planning.run.fixed_plan import Define, UseSchema
from shardroute.planning.run.plan import Change
from shardroute.proxies.mycat.config import load_layout
from shardroute.route import Route, binding_of, route_statement
from shardroute.sql.bound import Clock

if TYPE_CHECKING:
    from shardroute.placement.custom import Factory

Params = Sequence[object] | Mapping[str, object] | None


class Router:
    """Routes statements in one schema of a config.

    It remembers nothing from one statement to the next, is thread-safe and can be pickled.
    """

    def __init__(
        self, layout: Layout, schema: str | None = None, now: dt.datetime | None = None
    ) -> None:
        self._layout = layout
        self._schema = _chosen_schema(layout, schema)
        self._clock = Clock(now, find_timezone(layout.timezone) if layout.timezone else None)
        self._planners = Planners(layout, {}, None)
        self._planner = self._planners.of(self._schema.name)

    @classmethod
    def from_mycat(
        cls,
        path: str | os.PathLike[str],
        schema: str | None = None,
        timezone: str | None = None,
        now: dt.datetime | None = None,
        mycat_version: str | None = None,
        functions: "Mapping[str, Factory] | None" = None,
        encoding: str = "utf-8",
    ) -> "Router":
        """Read a Mycat `conf` folder, or the installation above it. Raises ConfigError.

        `schema` may be left out if there is only one. A naive `now` is in the router's zone.
        `functions` maps Java class names to your own. `encoding` is that of the map files.
        """
        layout = load_layout(
            path,
            timezone=timezone,
            mycat_version=mycat_version,
            functions=functions,
            encoding=encoding,
        )
        return cls(layout, schema, now)

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def schema(self) -> str:
        return self._schema.name

    def route(self, sql: str, params: Params = None) -> Route:
        """The route of one statement. Raises RouteError."""
        return route_statement(self._planners, self._planner, self._clock, sql, params)

    def locate(self, table: str, key: object) -> Location:
        """Where a row with this key belongs. Raises RouteError."""
        return locate_key(self._planner.catalog, self._clock, table, key)

    def session(self, physical_names: bool = False) -> "Session":
        """Something that, like a connection, follows USE and learns from CREATE TABLE.

        With `physical_names`, it takes nodes' databases and sub-tables for their logical names.
        """
        planners = Planners(self._layout, {}, self._schema) if physical_names else self._planners
        return Session(planners, self._schema.name, self._clock)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._layout, self._schema.name, self._clock.now)

    def __repr__(self) -> str:
        return f"<Router {self._schema.name}: {len(self._schema.tables)} tables>"


class Session:
    """What one connection remembers. Get one from `Router.session`, and keep it to one thread."""

    def __init__(self, planners: Planners, schema: str, clock: Clock) -> None:
        self._planners = planners
        self._planner = planners.of(schema)
        self._clock = clock

    @property
    def now(self) -> dt.datetime | None:
        """The time that NOW() stands for, if it is fixed. It can be set."""
        return self._clock.now

    @now.setter
    def now(self, now: dt.datetime | None) -> None:
        self._clock = Clock(now, self._clock.zone)

    @property
    def schema(self) -> str:
        return self._planner.catalog.current

    @property
    def clock(self) -> Clock:
        return self._clock

    @property
    def catalog(self) -> Catalog:
        return self._planner.catalog

    def use(self, schema: str) -> None:
        """Change the current schema.

        One that the config does not know raises RouteError, and so do its tables until the next
        change: they must not be taken for those of the schema before.
        """
        self._planner = self._planners.of(schema)
        self.catalog.schema_named(schema)

    def resume(self, schema: str, definitions: Definitions) -> None:
        """Carry on from where a session had this schema, known or not, and these definitions."""
        old = self._planners
        if definitions is not old.definitions and definitions != old.definitions:
            self._planners = Planners(old.layout, definitions, old.physical)
        self._planner = self._planners.of(schema)

    def route(self, sql: str, params: Params = None) -> Route:
        """The route of one statement. Raises RouteError."""
        route = route_statement(self._planners, self._planner, self._clock, sql, params)
        if (change := binding_of(route).change()) is not None:
            self._apply(change)
        return route

    def route_many(
        self, statements: Iterable[str | tuple[str, Params]]
    ) -> Iterator[Route | RouteError]:
        """Lazily, a route or an error for each statement, or pair of statement and parameters."""
        for statement in statements:
            try:
                yield (
                    self.route(statement) if isinstance(statement, str) else self.route(*statement)
                )
            except RouteError as error:
                yield error

    def locate(self, table: str, key: object) -> Location:
        """Where a row with this key belongs. Raises RouteError."""
        return locate_key(self.catalog, self._clock, table, key)

    def _apply(self, change: Change) -> None:
        if isinstance(change, UseSchema):
            self.use(change.name)
        elif isinstance(change, Define):
            merged = {**self._planners.definitions, **change.tables}
            self.resume(self.schema, {name: table for name, table in merged.items() if table})


def _chosen_schema(layout: Layout, name: str | None) -> Schema:
    schemas = layout.schemas
    if name is None and len(schemas) == 1:
        return next(iter(schemas.values()))
    if name is not None and name.lower() in schemas:
        return schemas[name.lower()]
    names = ", ".join(schema.name for schema in schemas.values()) or "none"
    if name is None:
        raise ConfigError(f"name a schema with --schema; the config has {names}")
    raise ConfigError(f"there is no schema `{name}`; the config has {names}")
