"""The `schema` elements and their tables, in all that does not depend on their spelling."""

from collections.abc import Callable
from dataclasses import replace

from shardroute.model import limits
from shardroute.model.errors import ConfigError
from shardroute.model.layout import ConfigLine, DataNode, Schema, Shard, Table, TableKind
from shardroute.placement import java
from shardroute.proxies.loading.names import column_name, split
from shardroute.proxies.loading.nodes import Nodes
from shardroute.proxies.loading.problems import LoadError, Problems
from shardroute.proxies.loading.xml import Element


class SchemaReader:
    """Reads one schema. A proxy's subclass says what each of its elements means."""

    table_tags: tuple[str, ...] = ("table",)
    join_attributes = ("joinKey", "parentKey")

    def __init__(self, element: Element, nodes: Nodes, problems: Problems) -> None:
        self.element = element
        self.name = element.get("name")
        self.nodes = nodes
        self.problems = problems
        self._tables: dict[str, Table] = {}
        self._sources: dict[str, ConfigLine] = {}

    def place(self, table: Table, element: Element) -> Table:
        """A table that is no child, with its kind, shards and rule. Raises LoadError."""
        raise NotImplementedError

    def describe(self, table: Table, element: Element) -> Table:
        """Any table, with what the attributes that do not place it say."""
        raise NotImplementedError

    def names(self, element: Element) -> list[str]:
        """Raises LoadError."""
        if names := split(element.get("name").replace("`", "")):
            return names
        raise element.lack_of("name")

    def has_own_children(self, element: Element, names: list[str]) -> bool:
        return len(names) == 1

    def schema(self) -> Schema:
        if not self._tables and not self.element.get(self.nodes.tag):
            message = f"schema {self.name} has neither tables nor a {self.nodes.tag}"
            fix = f"Give it a {self.nodes.tag}."
            self.problems.error("missing-attribute", self.element.source, message, fix)
        # A table that is defined twice gets its fault after its first children were made.
        for key, table in self._tables.items():
            parent_fault = table.parent and self._tables[table.parent.name.lower()].fault
            if parent_fault and not table.fault:
                self._tables[key] = replace(table, fault=parent_fault)
        limit = java.read_integer(self.element.get("sqlMaxLimit"), java.INT_MAX)
        limit = limit if limit is not None and limit >= 0 else None
        return Schema(self.name, self._tables, self.default_node(), limit)

    def default_node(self) -> DataNode | None:
        if not self.element.get(self.nodes.tag):
            return None
        try:
            shards = self.nodes.shards(self.element)
            if len(shards) > 1:
                message = f"schema {self.name} has {len(shards)} default nodes"
                raise LoadError("bad-list", self.element.source, message, "Name one.")
        except LoadError as fault:
            self.problems.add(fault.problem)
            return None
        return shards[0].node

    def add_tables(self, element: Element, parent: Table | None = None) -> None:
        try:
            names = self.names(element)
        except LoadError as fault:
            self.problems.add(fault.problem)
            return
        if len(self._tables) + len(names) > limits.LIST_NAMES:
            message = f"schema {self.name} has more tables than the limit of {limits.LIST_NAMES:,}"
            raise ConfigError(message, *element.source)
        has_children = self.has_own_children(element, names)
        for name in names:
            with self.problems.gather() as found:
                table = self._add(self._read(name, element, parent), element.source)
            self.problems.charge(self.name, name, found)
            for child in element.children("childTable"):
                if has_children:
                    self.add_tables(child, table)
                else:
                    message = f"{child.get('name')} is ignored, as its parent has several names"
                    fix = f"Give the parent a <{element.name}> of its own."
                    self.problems.warn("ignored-child", child.source, message, fix)

    def _read(self, name: str, element: Element, parent: Table | None) -> Table:
        kind = TableKind.CHILD if parent else TableKind.SHARDED
        table = Table(name, self.name, kind, (), source=element.source)
        try:
            table = self._under(parent, table, element) if parent else self.place(table, element)
        except LoadError as fault:
            table = replace(table, fault=str(self.problems.add(fault.problem)))
        return self.describe(table, element)

    def _under(self, parent: Table, table: Table, element: Element) -> Table:
        join_key, parent_key = (column_name(element.require(key)) for key in self.join_attributes)
        table = replace(table, fault=parent.fault)
        if len(parent.nodes) == 1 and (parent.sub_tables or not parent.rules):
            return replace(table, kind=TableKind.SINGLE, shards=(Shard(parent.nodes[0]),))
        table = replace(table, shards=parent.shards, rules=parent.rules)
        return replace(table, parent=parent, join_key=join_key, parent_key=parent_key)

    def _add(self, table: Table, source: ConfigLine) -> Table:
        key = table.name.lower()
        if key in self._tables:
            problem = self.problems.duplicate(f"table {table.name}", source, self._sources[key])
            table = replace(table, fault=str(problem))
        self._sources.setdefault(key, source)
        self._tables[key] = table
        return table


def read_schemas(root: Element, reader_of: Callable[[Element], SchemaReader]) -> dict[str, Schema]:
    readers: dict[str, SchemaReader] = {}
    for element in root.descendants("schema"):
        reader = readers.setdefault(element.get("name").lower(), reader_of(element))
        if reader.element is not element:
            first = reader.element.source
            reader.problems.duplicate(f"schema {reader.name}", element.source, first)
        for table in element.descendants(*reader.table_tags):
            reader.add_tables(table)
    if not readers:
        raise ConfigError("defines no <schema>", *root.source)
    return {name: reader.schema() for name, reader in readers.items()}
