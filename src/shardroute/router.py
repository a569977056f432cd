"""The Router, and the sessions that it opens."""

import datetime as dt
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from shardroute.model.errors import ConfigError, RouteError
from shardroute.model.layout import Layout, Schema
from shardroute.model.proxy import LoadOptions
from shardroute.placement.zone import find_timezone
from shardroute.planning.catalog import Catalog, Definitions
from shardroute.planning.changes import ZONE_VARIABLE, SessionChange, SetZones, UseSchema
from shardroute.planning.planner import Planners
from shardroute.proxies.registry import load_layout
from shardroute.readers.definitions import read_definitions
from shardroute.route import Route
from shardroute.routing import Params, Routing, SessionRouting
from shardroute.sql.clocks import UNKNOWN_ZONE, Clock
from shardroute.sql.scanner import scan

FilePath = str | os.PathLike[str]
OwnFunctions = Mapping[str, Callable[[dict[str, str]], Any]] | None


class Router(Routing):
    """Routes statements in one schema of a config.

    It remembers nothing from one statement to the next, is thread-safe and can be pickled.
    """

    def __init__(
        self,
        layout: Layout,
        schema: str | None = None,
        now: dt.datetime | None = None,
        definitions: Definitions | None = None,
    ) -> None:
        self._layout = layout
        self._schema = _chosen_schema(layout, schema)
        clock = Clock(now, find_timezone(layout.timezone) if layout.timezone else None)
        super().__init__(Planners(layout, definitions or {}, None), self._schema.name, clock)

    @classmethod
    def from_mycat(
        cls,
        path: FilePath,
        schema: str | None = None,
        timezone: str | None = None,
        now: dt.datetime | None = None,
        mycat_version: str | None = None,
        functions: OwnFunctions = None,
        encoding: str = "utf-8",
        ddl: Sequence[FilePath] = (),
        exact_text: bool = False,
    ) -> "Router":
        """Read a Mycat `conf` folder, or the installation above it. Raises ConfigError.

        `schema` may be left out if there is only one. A naive `now` is in the router's zone.
        `functions` maps Java class names to your own. `encoding` is that of the map files, and of
        the files of CREATE TABLE statements in `ddl`. `exact_text` says that each text key is
        always spelt one way.
        """
        options = LoadOptions(
            timezone, {"mycat": mycat_version}, None, functions, encoding, exact_text, schema
        )
        return cls(load_layout(path, options, "mycat"), schema, now).with_ddl(ddl, encoding)

    @classmethod
    def from_dble(
        cls,
        path: FilePath,
        schema: str | None = None,
        timezone: str | None = None,
        now: dt.datetime | None = None,
        dble_version: str | None = None,
        functions: OwnFunctions = None,
        encoding: str = "utf-8",
        ddl: Sequence[FilePath] = (),
        exact_text: bool = False,
    ) -> "Router":
        """Read a dble `conf` folder, of 2.x or 3.x. The arguments are as for `from_mycat`."""
        options = LoadOptions(
            timezone, {"dble": dble_version}, None, functions, encoding, exact_text, schema
        )
        return cls(load_layout(path, options, "dble"), schema, now).with_ddl(ddl, encoding)

    @classmethod
    def from_shardingsphere(
        cls,
        path: FilePath,
        schema: str | None = None,
        timezone: str | None = None,
        now: dt.datetime | None = None,
        profile: str | None = None,
        functions: OwnFunctions = None,
        ddl: Sequence[FilePath] = (),
        exact_text: bool = False,
    ) -> "Router":
        """Read a Proxy `conf` folder, a JDBC YAML file, or a Spring Boot file under `profile`."""
        options = LoadOptions(
            timezone, {}, profile, functions, exact_text=exact_text, schema=schema
        )
        return cls(load_layout(path, options, "shardingsphere"), schema, now).with_ddl(ddl)

    def with_ddl(self, paths: Sequence[FilePath], encoding: str = "utf-8") -> "Router":
        """A router that also knows the tables and views of some SQL files. Raises InputError."""
        if not paths:
            return self
        session = self.session(physical_names=True)
        for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
            read_definitions(os.fspath(path), encoding, session.route)
            session.use(self.schema)
        return type(self)(self._layout, self.schema, self._clock.fixed, session.catalog.definitions)

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def schema(self) -> str:
        return self._schema.name

    def session(self, physical_names: bool = False) -> "Session":
        """Something that, like a connection, follows USE and learns from CREATE TABLE.

        With `physical_names`, it takes nodes' databases and sub-tables for their logical names.
        """
        planners = self._planners
        if physical_names:
            planners = Planners(self._layout, planners.definitions, self._schema)
        return Session(planners, self._schema.name, self._clock)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (
            self._layout,
            self._schema.name,
            self._clock.fixed,
            self._planners.definitions,
        )

    def __repr__(self) -> str:
        return f"<Router {self._schema.name}: {len(self._schema.tables)} tables>"


class Session(SessionRouting):
    """What one connection remembers. Get one from `Router.session`, and keep it to one thread."""

    def __init__(self, planners: Planners, schema: str, clock: Clock) -> None:
        super().__init__(planners, schema, clock)
        self._saved_zones: dict[str, str] = {}  # by user variable

    @property
    def now(self) -> dt.datetime | None:
        """The time that NOW() stands for, if it is fixed. It can be set."""
        return self._clock.fixed

    @now.setter
    def now(self, now: dt.datetime | None) -> None:
        self._clock = Clock(now, self._clock.zone, self._clock.session_zone)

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

    def _apply(self, change: SessionChange) -> None:
        if isinstance(change, UseSchema):
            self.use(change.name)
        elif isinstance(change, SetZones):
            self._set_zones(change)
        else:
            merged = {**self._planners.definitions, **change.tables}
            self.resume(self.schema, {name: table for name, table in merged.items() if table})

    def _set_zones(self, change: SetZones) -> None:
        zones = {**self._saved_zones, ZONE_VARIABLE: self._clock.session_zone}
        for name, value in change.steps:
            zones[name] = value[1:-1] if value.startswith("'") else zones.get(value, UNKNOWN_ZONE)
        self._saved_zones = zones
        self.set_zone(zones[ZONE_VARIABLE])

    def set_zone(self, zone: str) -> None:
        """As `SET time_zone` does. "" is the server's own."""
        self._clock = Clock(self._clock.fixed, self._clock.zone, zone)


def plan_ahead(session: Session, sql: str) -> None:
    """For the package's own jobs: give a shape its own plan at once, rather than borrow one."""
    session._planner.plan(scan(sql))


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
