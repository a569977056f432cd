"""The `schema` elements and their tables."""

from dataclasses import replace

from shardroute.model import limits
from shardroute.model.errors import ConfigError
from shardroute.model.layout import (
    ConfigLine,
    DataNode,
    Problem,
    Rule,
    Schema,
    Shard,
    Table,
    TableKind,
)
from shardroute.placement import java
from shardroute.proxies.loading.problems import LoadError, Problems
from shardroute.proxies.mycat.config import names
from shardroute.proxies.mycat.config.nodes import Nodes
from shardroute.proxies.mycat.config.rules import Rules, column_name
from shardroute.proxies.mycat.config.xml import Element


def read_schemas(
    root: Element, nodes: Nodes, rules: Rules, problems: Problems
) -> dict[str, Schema]:
    readers: dict[str, _SchemaReader] = {}
    for element in root.descendants("schema"):
        name = element.get("name")
        if name.lower() in readers:
            problems.duplicate(f"schema {name}", element.source, readers[name.lower()].source)
        else:
            readers[name.lower()] = _SchemaReader(element, nodes, rules, problems)
        for table in element.descendants("table"):
            readers[name.lower()].add_tables(table)
    if not readers:
        raise ConfigError("defines no <schema>", root.source.file, root.source.line)
    return {name: reader.schema() for name, reader in readers.items()}


class _SchemaReader:
    def __init__(self, element: Element, nodes: Nodes, rules: Rules, problems: Problems) -> None:
        self.source = element.source
        self._element = element
        self._name = element.get("name")
        self._nodes = nodes
        self._rules = rules
        self._problems = problems
        self._tables: dict[str, Table] = {}
        self._sources: dict[str, ConfigLine] = {}

    def schema(self) -> Schema:
        if not self._tables and not self._element.get("dataNode"):
            message = f"schema {self._name} has neither tables nor a dataNode"
            self._problems.error("missing-attribute", self.source, message, "Give it a dataNode.")
        # A table that is defined twice gets its fault after its first children were made.
        for key, table in self._tables.items():
            parent_fault = table.parent and self._tables[table.parent.name.lower()].fault
            if parent_fault and not table.fault:
                self._tables[key] = replace(table, fault=parent_fault)
        strips_name = self._element.flag("checkSQLschema")
        return Schema(self._name, self._tables, self._default_node(), self._limit(), strips_name)

    def _default_node(self) -> DataNode | None:
        name = self._element.get("dataNode")
        try:
            nodes = self._nodes.listed(name, self.source) if name else ()
            if len(nodes) > 1:
                message = f"schema {self._name} has {len(nodes)} default nodes"
                raise LoadError("bad-list", self.source, message, "Name one.")
        except LoadError as fault:
            self._problems.add(fault.problem)
            return None
        return nodes[0] if nodes else None

    def _limit(self) -> int | None:
        limit = java.read_integer(self._element.get("sqlMaxLimit") or "-1", java.INT_MAX)
        if limit is None:
            message = "sqlMaxLimit is not a whole number"
            self._problems.error("bad-attribute", self.source, message, "Correct it.")
        return limit if limit is not None and limit >= 0 else None

    def add_tables(self, element: Element) -> None:
        listed = self._names(element)
        if len(self._tables) + len(listed) > limits.LIST_NAMES:
            message = f"schema {self._name} has more tables than the limit of {limits.LIST_NAMES:,}"
            raise ConfigError(message, *element.source)
        for name in listed:
            with self._problems.gather() as found:
                table = self._add(self._root_table(name, element), element.source)
            self._problems.charge(self._name, name, found)
            if len(listed) == 1:
                self._add_children(table, element)
        if len(listed) > 1:
            for child in element.children("childTable"):
                message = f"Mycat ignores {child.get('name')}, as its parent has several names"
                fix = "Give the parent a <table> of its own."
                self._problems.warn("ignored-child", child.source, message, fix)

    def _names(self, element: Element) -> list[str]:
        name, suffix = element.get("name").replace("`", ""), element.get("nameSuffix")
        try:
            if not names.split(name):
                raise LoadError(
                    "missing-attribute", element.source, "a table has no name", "Name it."
                )
            return (
                names.with_suffixes(name, suffix, element.source) if suffix else names.split(name)
            )
        except LoadError as fault:
            self._problems.add(fault.problem)
            return []

    def _add(self, table: Table, source: ConfigLine) -> Table:
        key = table.name.lower()
        if key in self._tables:
            problem = self._problems.duplicate(f"table {table.name}", source, self._sources[key])
            table = replace(table, fault=str(problem))
        self._sources.setdefault(key, source)
        self._tables[key] = table
        return table

    def _root_table(self, name: str, element: Element) -> Table:
        faults: list[Problem] = []
        nodes: tuple[DataNode, ...] = ()
        sub_tables: tuple[str, ...] = ()
        try:
            nodes = self._nodes.listed(element.get("dataNode"), element.source)
            sub_tables = self._sub_tables(element, nodes)
        except LoadError as fault:
            faults.append(self._problems.add(fault.problem))
        size = len(sub_tables or nodes)
        shards = tuple(Shard(nodes[0], each) for each in sub_tables) or self._nodes.shards(nodes)
        found = self._rule(name, element, limits.LIST_NAMES if faults else size)
        faults += [
            each for each in (found, self._nodes.fault_in(nodes)) if isinstance(each, Problem)
        ]
        kind = _kind(element, size)
        rule = found if isinstance(found, Rule) and kind is TableKind.SHARDED else None
        table = self._table(name, element, kind, shards, rule, str(faults[0]) if faults else None)
        required = element.flag("ruleRequired") and kind is TableKind.SHARDED
        return replace(table, rule_required=required)

    def _sub_tables(self, element: Element, nodes: tuple[DataNode, ...]) -> tuple[str, ...]:
        sub_tables = tuple(names.expand(element.get("subTables"), element.source))
        if sub_tables and len(nodes) > 1:
            message = f"subTables need a single dataNode, not {len(nodes)}"
            raise LoadError(
                "bad-list", element.source, message, "Shard by node or by table, not both."
            )
        return sub_tables

    def _rule(self, table: str, element: Element, size: int) -> Rule | Problem | None:
        name = element.get("rule")
        try:
            if name:
                return self._rules.for_table(name, self._name, table, size, element.source)
            if element.flag("ruleRequired"):
                message = "ruleRequired is set, but there is no rule"
                raise LoadError("missing-attribute", element.source, message, "Name a rule.")
        except LoadError as fault:
            return self._problems.add(fault.problem)
        return None

    def _add_children(self, parent: Table, parent_element: Element) -> None:
        for element in parent_element.children("childTable"):
            for name in self._names(element):
                with self._problems.gather() as found:
                    child = self._add(self._child_table(name, element, parent), element.source)
                self._problems.charge(self._name, name, found)
                self._add_children(child, element)

    def _child_table(self, name: str, element: Element, parent: Table) -> Table:
        fault = parent.fault
        join_key, parent_key = (column_name(element.get(key)) for key in ("joinKey", "parentKey"))
        if not join_key or not parent_key:
            message = f"child table {name} needs a joinKey and a parentKey"
            fault = str(
                self._problems.error("missing-attribute", element.source, message, "Add it.")
            )
        if len(parent.nodes) == 1 and (parent.sub_tables or not parent.rules):
            return self._table(
                name, element, TableKind.SINGLE, (Shard(parent.nodes[0]),), None, fault
            )
        table = self._table(name, element, TableKind.CHILD, parent.shards, None, fault)
        return replace(
            table, rules=parent.rules, parent=parent, join_key=join_key, parent_key=parent_key
        )

    def _table(
        self,
        name: str,
        element: Element,
        kind: TableKind,
        shards: tuple[Shard, ...],
        rule: Rule | None,
        fault: str | None,
    ) -> Table:
        primary_key = column_name(element.get("primaryKey"))
        return Table(
            name,
            self._name,
            kind,
            shards,
            rules=(rule,) if rule else (),
            primary_key=primary_key or None,
            sequence_column=primary_key if element.flag("autoIncrement") else None,
            takes_default_limit=element.flag("needAddLimit", default=True),
            source=element.source,
            fault=fault,
        )


def _kind(element: Element, size: int) -> TableKind:
    if element.get("type").lower() == "global":
        return TableKind.GLOBAL
    if element.get("rule"):
        return TableKind.SHARDED
    return TableKind.UNRULED if size > 1 else TableKind.SINGLE
