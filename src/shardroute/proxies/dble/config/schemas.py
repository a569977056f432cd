"""What the `schema` elements and their tables mean, in 3.x and in 2.x."""

from collections import Counter
from dataclasses import replace

from shardroute.model.layout import DataNode, Rule, Schema, Shard, Table, TableKind
from shardroute.proxies.dble.config.hosts import is_true
from shardroute.proxies.dble.default_function import DefaultFunction
from shardroute.proxies.loading.functions import Functions, Placing
from shardroute.proxies.loading.names import column_name
from shardroute.proxies.loading.nodes import Nodes
from shardroute.proxies.loading.problems import LoadError, Problems
from shardroute.proxies.loading.schemas import SchemaReader, Traits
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
        self._commonest: dict[str, tuple[str, int]] = {}  # of each list of nodes, which may be long
        self._has_function = bool(element.get("function") and element.get("shardingNode"))

    def schema(self) -> Schema:
        default = DefaultFunction(self._unlisted()) if self._has_function else None
        return replace(super().schema(), strips_own_name=True, facts=default)

    def default_node(self) -> DataNode | None:
        return None if self._has_function else super().default_node()

    def _unlisted(self) -> Table:
        with self.problems.gather() as found:
            table = self.placed(_UNLISTED, self.element, TableKind.SHARDED)
        self.problems.charge(self.name, _UNLISTED, found)
        return table

    def rules(self, element: Element, placing: Placing) -> tuple[Rule, ...]:
        if element is self.element:
            column = "(its key)"
        elif _KINDS[element.name] is TableKind.SHARDED:
            column = column_name(element.require("shardingColumn"))
        else:
            return ()
        return (self._functions.rule(element.require("function"), column, placing),)

    def kind(self, element: Element, size: int) -> TableKind:
        kind = _KINDS[element.name]
        if kind is TableKind.SINGLE and size > 1:
            message = f"a singleTable needs one node, not {size}"
            raise LoadError("bad-list", element.source, message, "Make it a globalTable.")
        if kind is not TableKind.SINGLE and size == 1:
            message = f"dble refuses a {element.name} on one node"
            self.problems.error("bad-list", element.source, message, "Make it a singleTable.")
        return kind

    def shards(self, element: Element) -> tuple[Shard, ...]:
        shards = self.nodes.shards(element)
        listed = element.get(self.nodes.tag)
        if listed not in self._commonest:
            self._commonest[listed] = Counter(each.node.name for each in shards).most_common(1)[0]
        name, count = self._commonest[listed]
        if count > 1:
            message = f"the list names {name} {count} times"
            raise LoadError("bad-list", element.source, message, "Name each node once.")
        return shards

    def child(self, name: str, element: Element, parent: Table) -> Table:
        if parent.parent and parent.parent.parent:
            message = "dble refuses children that are nested three deep"
            fix = "Make it a child of a table further up."
            self.problems.error("element-order", element.source, message, fix)
        return super().child(name, element, parent)

    def traits(self, element: Element, kind: TableKind) -> Traits:
        return Traits(
            sequence_column=column_name(element.get("incrementColumn")) or None,
            rule_required=is_true(element, "sqlRequiredSharding"),
            takes_default_limit=element is self.element or element.get("sqlMaxLimit") != "-1",
        )


class SchemaReader2(SchemaReader):
    def __init__(
        self, element: Element, nodes: Nodes, rules: TableRules, problems: Problems
    ) -> None:
        super().__init__(element, nodes, problems)
        self._rules = rules

    def schema(self) -> Schema:
        return replace(super().schema(), strips_own_name=True)

    def rules(self, element: Element, placing: Placing) -> tuple[Rule, ...]:
        return self._rules.of(element, placing)

    def kind(self, element: Element, size: int) -> TableKind:
        if element.get("type").lower() == "global":
            return TableKind.GLOBAL
        if size > 1 and not element.get("rule"):
            message = f"dble refuses a table on {size} nodes with no rule"
            raise LoadError("no-rule", element.source, message, 'Give it a rule, or type="global".')
        return TableKind.SINGLE if size == 1 else TableKind.SHARDED

    def traits(self, element: Element, kind: TableKind) -> Traits:
        traits, counted = super().traits(element, kind), column_name(element.get("incrementColumn"))
        return traits._replace(sequence_column=counted or traits.sequence_column)
