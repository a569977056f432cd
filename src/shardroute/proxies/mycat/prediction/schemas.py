"""Tables as Mycat finds them."""

from shardroute.model.layout import Schema
from shardroute.placement.private import Private
from shardroute.placement.tables import PlacedTable
from shardroute.planning.catalog import Catalog
from shardroute.proxies.mycat import releases
from shardroute.proxies.mycat.prediction.errors import UnsureError
from shardroute.proxies.mycat.prediction.keys import KeyRouter


class SchemaView:
    def __init__(self, catalog: Catalog, schema: Schema) -> None:
        self.catalog = catalog
        self.schema = schema
        self.name = schema.name
        self.stripped = schema.name.lower() if schema.strips_own_name else ""
        self.default_node = 1 << schema.default_node.order if schema.default_node else 0

    def table(self, name: str) -> PlacedTable | None:
        """A listed table, by its name in lower case."""
        if name in self.schema.tables:
            return self.catalog.placed(self.catalog.table(name, self.name))
        if self.catalog.physical is not None:
            database, _, own = name.rpartition(".")
            if self.catalog.table(own, database or self.name).source is not None:
                raise UnsureError("it names a physical table, so it did not pass through Mycat")
        return None

    def all_nodes(self) -> int:
        orders = {node.order for table in self.schema.tables.values() for node in table.nodes}
        return sum(1 << order for order in orders) | self.default_node

    def first_nodes(self) -> int:
        orders = {table.nodes[0].order for table in self.schema.tables.values() if table.nodes}
        return sum(1 << order for order in orders) | self.default_node

    def switched_to(self, name: str) -> "SchemaView":
        """The schema that a statement moves to when its last table is qualified by `name`."""
        other = self.catalog.layout.schemas.get(name.lower())
        if other is None or other.name != name or not self.stripped:
            return self
        return SchemaView(self.catalog, other)

    def placer(self, placed: PlacedTable) -> KeyRouter | None:
        """Mycat reads a child's join key only directly under the root's sharding key."""
        table, column = placed.table, placed.column
        if column is None or not table.keys or (table.parent and table.parent.parent):
            return None
        release = self.catalog.layout.release
        doubt = ""
        if release < releases.DEFAULT:
            doubt = f"BETWEEN has not been checked against Mycat {releases.release_name(release)}"
        elif isinstance(column.algorithm, Private):
            doubt = "how your own function routes BETWEEN is not known"
        return KeyRouter(column, doubt)
