"""dble, as the rest of the package sees it."""

from typing import TYPE_CHECKING

from shardroute.model.algorithm import NOWHERE, Algorithm
from shardroute.model.hints import Hint
from shardroute.model.layout import Layout, Rule, Schema, Table
from shardroute.model.proxy import LoadOptions, Proxy
from shardroute.proxies.dble.config.forms import find_config
from shardroute.proxies.dble.default_function import DefaultFunction
from shardroute.proxies.dble.hints import find_hint
from shardroute.sql.definitions import TableDefinition
from shardroute.sql.scanner import Scan

if TYPE_CHECKING:
    from shardroute.model.recipes import Recipe


class Dble(Proxy):
    name = "dble"
    title = "dble"
    node_hint = "/*!dble:shardingNode={}*/"
    key_requirement = "is sqlRequiredSharding"
    numbers_null_keys = False
    node_word = "shardingNode"
    routeless_hints: tuple[str, ...] = ("db_type", "plan")

    def recognises(self, path: str) -> bool:
        return find_config(path) is not None

    def load(self, path: str, options: LoadOptions) -> Layout:
        from shardroute.proxies.dble.config.loader import read_layout

        return read_layout({2: Dble2(), 3: Dble()}, path, options)

    def unlisted_table(
        self, schema: Schema, name: str, definition: TableDefinition | None
    ) -> Table | None:
        default = schema.facts
        return default.table(name, definition) if isinstance(default, DefaultFunction) else None

    def recipe_of(self, algorithm: Algorithm) -> "Recipe | None":
        from shardroute.proxies.dble.functions.recipes import recipe_of

        return recipe_of(algorithm)

    def read_hint(self, scan: Scan) -> Hint | None:
        return find_hint(scan, self.node_word, self.routeless_hints)

    def no_node_message(self, table: Table, rule: Rule, key: str, token: int) -> str:
        path = f"{table.name} -> {rule.columns[0].upper()} -> {key}"
        if token == NOWHERE:
            return f"can't find any valid {self.node_word} :{path}"
        lack = f"Can't find a valid {self.node_word} for specified node index"
        return f"{lack} :{path} -> Index : {token}"

    def unknown_node_message(self, name: str) -> str:
        return f"can't find hint sharding node:{name}"


class Dble2(Dble):
    """The proxy of a layout in the form of 2.x, which has other words."""

    node_hint = "/*!dble:dataNode={}*/"
    key_requirement = "is ruleRequired"
    node_word = "dataNode"
    routeless_hints = ("db_type",)

    def unknown_node_message(self, name: str) -> str:
        return f"can't find hint dataNode:{name}"
