"""Which logical table a name in a dump stands for."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.layout import Table
from shardroute.planning.catalog import Catalog

# Longer numbers are years and months, which name archives as often as sub-tables.
_NUMBERED = re.compile(r"(.*\D)\d{1,3}")


class Choice(NamedTuple):
    """What the user says about the names in some dumps."""

    databases: Sequence[str] = ()  # if any, only these are read, as the schema
    renames: Sequence[tuple[str, str]] = ()  # a glob pattern, and the logical table for it


class Names:
    def __init__(self, catalog: Catalog, choice: Choice) -> None:
        self.schema = catalog.schema_named("")
        self.notes: dict[str, None] = {}  # the guesses made, in order
        self._catalog = catalog
        self._chosen = {name.lower() for name in choice.databases}
        self._renames = [(pattern.lower(), name) for pattern, name in choice.renames]
        self._node_databases = {node.database.lower() for node in catalog.layout.nodes}
        self._tables: dict[str, Table] = {}
        self._stems = {
            numbered[1]: table.name
            for table in self.schema.tables.values()
            for name in table.sub_tables
            if (numbered := _NUMBERED.fullmatch(name.lower()))
        }

    def is_left_out(self, database: str) -> bool:
        return bool(database and self._chosen) and database.lower() not in self._chosen

    def is_known(self, database: str) -> bool:
        """Whether the user or the config says what the database is."""
        try:
            return bool(self._chosen or self._catalog.schema_named(database))
        except RouteError:
            return False

    def check_database(self, database: str) -> None:
        """Raises RouteError unless its tables are the schema's."""
        if not database or database.lower() in self._chosen:
            return
        if not self.is_known(database) or self._catalog.schema_named(database) is not self.schema:
            fault = f"database `{database}` is not part of schema `{self.schema.name}`"
            raise RouteError(ErrorCode.UNKNOWN_TABLE, f"{fault}: name those to use with --database")

    def is_of_a_node(self, database: str) -> bool:
        """Whether it is a node's database, as against the schema under some name."""
        return database.lower() in self._node_databases - {self.schema.name.lower()}

    def is_table(self, name: str) -> bool:
        """Whether the config lists it, or the input has used it."""
        return name.lower() in self._tables or name.lower() in self.schema.tables

    def table(self, name: str) -> Table:
        """Always the same object for one table. Raises RouteError."""
        table = self._tables.get(name.lower())
        if table is None:
            table = self._catalog.table(self._logical(name))
            table = self._tables.setdefault(table.name.lower(), table)
            self._tables[name.lower()] = table
        return table

    def _logical(self, name: str) -> str:
        lower = name.lower()
        for pattern, logical in self._renames:
            if fnmatchcase(lower, pattern):
                return logical
        numbered = _NUMBERED.fullmatch(lower)
        if lower in self.schema.tables or not numbered or numbered[1] not in self._stems:
            return name
        owner = self._stems[numbered[1]]
        for table in self.schema.tables.values():
            if lower in map(str.lower, table.sub_tables):
                return table.name
        self.notes[f"`{name}` is taken for a former sub-table of `{owner}`"] = None
        return owner
