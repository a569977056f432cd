"""What the `schema` elements and their tables mean, in 3.x and in 2.x."""

from collections import Counter
from dataclasses import replace

from shardroute.model.layout import DataNode, Schema, Shard, Table, TableKind
from shardroute.proxies.dble.config.hosts import is_true
from shardroute.proxies.dble.default_function import DefaultFunction
from shardroute.proxies.loading.functions import Functions, Use
from shardroute.proxies.loading.names import column_name
from shardroute.proxies.loading.nodes import Nodes
from shardroute.proxies.loading.problems import LoadError, Problems
from shardroute.proxies.loading.schemas import SchemaReader
from shardroute.proxies.loading.table_rules import TableRules
from shardroute.proxies.loading.xml import Element

_KINDS = {
    "shardingTable": TableKind.SHARDED,
    "globalTable": TableKind.GLOBAL,
    "singleTable": TableKind.SINGLE,
}
_UNLISTED = "(unlisted tables)"


class SchemaReader3(SchemaReader):
    table_tags = tuple(_KINDS)
    join_attributes = ("joinColumn", "parentColumn")

    def __init__(
        self, element: Element, nodes: Nodes, functions: Functions, problems: Problems
    ) -> None:
        super().__init__(element, nodes, problems)
        self._functions = functions
        self._has_function = bool(element.get("function") and element.get("shardingNode"))

    def schema(self) -> Schema:
        default = DefaultFunction(self._unlisted()) if self._has_function else None
        return replace(super().schema(), strips_own_name=True, facts=default)

    def default_node(self) -> DataNode | None:
        return None if self._has_function else super().default_node()

    def _unlisted(self) -> Table:
        table = Table(_UNLISTED, self.name, TableKind.SHARDED, ())
        with self.problems.gather() as found:
            try:
                table = self._sharded(table, self.element, "(its key)")
            except LoadError as fault:
                table = replace(table, fault=str(self.problems.add(fault.problem)))
        self.problems.charge(self.name, _UNLISTED, found)
        return table

    def place(self, table: Table, element: Element) -> Table:
        kind, shards = _KINDS[element.name], self._shards(element)
        if kind is TableKind.SINGLE and len(shards) > 1:
            message = f"a singleTable needs one node, not {len(shards)}"
            raise LoadError("bad-list", element.source, message, "Make it a globalTable.")
        if kind is not TableKind.SINGLE and len(shards) == 1:
            message = f"dble refuses a {element.name} on one node"
            self.problems.error("bad-list", element.source, message, "Make it a singleTable.")
        if kind is not TableKind.SHARDED:
            return replace(table, kind=kind, shards=shards)
        table = self._sharded(table, element, column_name(element.require("shardingColumn")))
        return replace(table, rule_required=is_true(element, "sqlRequiredSharding"))

    def _sharded(self, table: Table, element: Element, column: str) -> Table:
        shards = self._shards(element)
        use = Use(self.name, table.name, len(shards), element.source)
        rule = self._functions.rule(element.require("function"), column, use)
        return replace(table, shards=shards, rules=(rule,))

    def _shards(self, element: Element) -> tuple[Shard, ...]:
        shards = self.nodes.shards(element)
        name, count = Counter(shard.node.name for shard in shards).most_common(1)[0]
        if count > 1:
            message = f"the list names {name} {count} times"
            raise LoadError("bad-list", element.source, message, "Name each node once.")
        return shards

    def describe(self, table: Table, element: Element) -> Table:
        if table.parent and table.parent.parent and table.parent.parent.parent:
            message = "dble refuses children that are nested three deep"
            fix = "Make it a child of a table further up."
            self.problems.error("element-order", element.source, message, fix)
        return replace(
            table,
            sequence_column=column_name(element.get("incrementColumn")) or None,
            takes_default_limit=element.get("sqlMaxLimit") != "-1",
        )


class SchemaReader2(SchemaReader):
    def __init__(
        self, element: Element, nodes: Nodes, rules: TableRules, problems: Problems
    ) -> None:
        super().__init__(element, nodes, problems)
        self._rules = rules

    def schema(self) -> Schema:
        return replace(super().schema(), strips_own_name=True)

    def place(self, table: Table, element: Element) -> Table:
        shards = self.nodes.shards(element)
        rules = self._rules.of(element, Use(self.name, table.name, len(shards), element.source))
        if element.get("type").lower() == "global":
            return replace(table, kind=TableKind.GLOBAL, shards=shards)
        if len(shards) == 1:
            return replace(table, kind=TableKind.SINGLE, shards=shards)
        if not rules:
            message = f"dble refuses a table on {len(shards)} nodes with no rule"
            raise LoadError("no-rule", element.source, message, 'Give it a rule, or type="global".')
        is_required = element.flag("ruleRequired")
        return replace(table, shards=shards, rules=rules, rule_required=is_required)

    def describe(self, table: Table, element: Element) -> Table:
        primary_key = column_name(element.get("primaryKey")) or None
        counted = primary_key if element.flag("autoIncrement") else None
        return replace(
            table,
            primary_key=primary_key,
            sequence_column=column_name(element.get("incrementColumn")) or counted,
            takes_default_limit=element.flag("needAddLimit", default=True),
        )
