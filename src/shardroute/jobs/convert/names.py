"""Names that are safe in a file name, an XML list and a Groovy template."""

import re
from collections.abc import Hashable, Iterable

from shardroute.jobs.diff.places import server_of
from shardroute.model.layout import DataNode, Layout, Replica, Schema

_LONGEST = 60


class PlainNames:
    """Gives each thing a plain name of its own, as near as may be to the one that it asks for."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._taken: set[str] = set()

    def name(self, thing: Hashable, wish: str) -> str:
        if thing not in self._names:
            name = stem = re.sub(r"^-|[^A-Za-z0-9_-]", "_", wish)[:_LONGEST] or "_"
            count = 1
            while name.lower() in self._taken:
                count += 1
                name = f"{stem}_{count}"
            self._names[thing] = name
            self._taken.add(name.lower())
        return self._names[thing]


class NodeNames:
    """The nodes' new names. Nodes that are one database on one server become one node."""

    def __init__(self, layout: Layout) -> None:
        self.namer = PlainNames()
        self._names = [
            self.namer.name((server_of(node.address), node.database), node.name)
            for node in layout.nodes
        ]

    def node(self, node: DataNode) -> str:
        return self._names[node.order]

    def used_by(self, schemas: Iterable[Schema]) -> dict[str, DataNode]:
        """The nodes on which the schemas have tables, by their new names."""
        used: dict[str, DataNode] = {}
        for node in nodes_used_by(schemas):
            used.setdefault(self.node(node), node)
        return used


def nodes_used_by(schemas: Iterable[Schema]) -> list[DataNode]:
    """In the config's order."""
    nodes: dict[int, DataNode] = {}
    for schema in schemas:
        lists = {id(table.shards): table for table in schema.tables.values()}.values()
        for node in [schema.default_node, *(node for table in lists for node in table.nodes)]:
            nodes |= {node.order: node} if node else {}
    return [nodes[order] for order in sorted(nodes)]


def replicas_of(node: DataNode) -> list[Replica]:
    """Each server once, and not the primary, which configs often list as its own replica."""
    reads: dict[str, bool] = {}
    for address, serves_reads in node.replicas:
        reads[server_of(address)] = reads.get(server_of(address), False) or serves_reads
    return [Replica(*each) for each in reads.items() if each[0] != server_of(node.address)]


def one_line(text: str) -> str:
    """Text that cannot end the comment that it stands in."""
    return re.sub(r"-(?=-)", "- ", "".join(char if char.isprintable() else " " for char in text))
