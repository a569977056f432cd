"""Table names, as one connection resolves them."""

import difflib
from collections.abc import Mapping

from shardroute.model.algorithm import KeyType
from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.layout import Layout, Schema, Table, TableKind
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.dates import DateColumn
from shardroute.placement.keys.numbers import NumberColumn, TextColumn
from shardroute.placement.tables import NodeIndex, PlacedTable
from shardroute.sql.definitions import Holds, TableDefinition

Definitions = Mapping[tuple[str, str], TableDefinition]


class Catalog:
    """With `physical`, the names of nodes' databases and of sub-tables stand for logical ones.

    A database that several schemas use is then taken for that one.
    """

    def __init__(
        self,
        layout: Layout,
        index: NodeIndex,
        current: str,
        definitions: Definitions,
        physical: Schema | None,
    ) -> None:
        self.layout = layout
        self.index = index
        self.current = current  # the database in use, which the config may not know
        self.definitions = definitions
        self.physical = physical
        self._placed: dict[Table, PlacedTable] = {}

    def schema_named(self, name: str) -> Schema:
        """The named schema or, for "", the current one."""
        name = name or self.current
        schema = self.layout.schemas.get(name.lower())
        if schema is None and self.physical is not None:
            schemas = (self.physical, *self.layout.schemas.values())
            schema = next((s for s in schemas if name.lower() in _databases(s)), None)
        if schema is None:
            known = [schema.name for schema in self.layout.schemas.values()]
            message = f"the config has no schema `{name}`{_suggestion(name, known)}"
            raise RouteError(ErrorCode.UNKNOWN_TABLE, message)
        return schema

    def table(self, name: str, schema_name: str = "") -> Table:
        schema = self.schema_named(schema_name)
        table = schema.tables.get(name.lower())
        if table is None and self.physical:
            table = _owner_of_sub_table(schema, name.lower())
        if table is not None:
            if table.fault:
                raise RouteError(
                    ErrorCode.CONFIG, f"`{table.name}` cannot be routed: {table.fault}"
                )
            return table
        if schema.default_node is None:
            known = [table.name for table in schema.tables.values()]
            absence = f"schema `{schema.name}` has no table `{name}` and no default node"
            raise RouteError(ErrorCode.UNKNOWN_TABLE, absence + _suggestion(name, known))
        return Table(name, schema.name, TableKind.SINGLE, (schema.default_node,))

    def definition(self, table: Table) -> TableDefinition | None:
        return self.definitions.get(definition_key(table)) if self.definitions else None

    def placed(self, table: Table) -> PlacedTable:
        placed = self._placed.get(table)
        if placed is None:
            placed = PlacedTable(table, self._key_column(table))
            if table.source is not None:  # unlisted names never end
                self._placed[table] = placed
        return placed

    def _key_column(self, table: Table) -> KeyColumn | None:
        if table.rule is None:
            return None
        key, algorithm = table.key, table.rule.algorithm
        if key is None:
            assert table.parent is not None
            return self.placed(table.parent).column
        definition = self.definition(table)
        declared = definition.column(key) if definition else None
        holds = declared.holds if declared else None
        if algorithm.key_type is KeyType.DATE:
            return DateColumn(table, key, algorithm, holds)
        if holds is Holds.NUMBER or (holds is None and algorithm.key_type is not KeyType.TEXT):
            return NumberColumn(table, key, algorithm, holds is None)
        return TextColumn(table, key, algorithm, holds is None)


def definition_key(table: Table) -> tuple[str, str]:
    return table.schema.lower(), table.name.lower()


def _databases(schema: Schema) -> set[str]:
    nodes = {node for nodes in {t.nodes for t in schema.tables.values()} for node in nodes}
    return {node.database.lower() for node in (*nodes, schema.default_node) if node}


def _owner_of_sub_table(schema: Schema, name: str) -> Table | None:
    tables = schema.tables.values()
    return next((table for table in tables if name in map(str.lower, table.sub_tables)), None)


def _suggestion(name: str, known: list[str]) -> str:
    by_lower_case = {other.lower(): other for other in known}
    near = difflib.get_close_matches(name.lower()[:100], by_lower_case, n=1)
    return f"; did you mean `{by_lower_case[near[0]]}`?" if near else ""
