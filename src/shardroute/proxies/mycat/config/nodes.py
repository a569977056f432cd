"""The `dataHost` and `dataNode` elements, and the lists by which tables name nodes."""

import re
from itertools import product, zip_longest

from shardroute.model import limits
from shardroute.model.layout import ConfigLine, DataNode, Problem, Shard
from shardroute.placement.java import hash_code
from shardroute.proxies.loading.problems import LoadError, Problems, undefined
from shardroute.proxies.mycat.config.names import expand
from shardroute.proxies.mycat.config.xml import Element

_DISTRIBUTE = re.compile(r"(?s)distribute\((.*)\)")
# A JDBC URL can carry credentials before the host, or among the parameters after it.
_ADDRESS = re.compile(
    r"(?:[\w:]*://)?(?:[^=]*@/*)?([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]+)?(?:[/?;,]|$)"
)


def _address(host: Element) -> str:
    for writer in host.children("writeHost"):
        if match := _ADDRESS.match(writer.get("url").replace(" ", "")):
            return match[1] + (match[2] or "")
    return ""


class Nodes:
    def __init__(self, root: Element, problems: Problems) -> None:
        self._problems = problems
        self._hosts: dict[str, tuple[str, ConfigLine]] = {}
        self._nodes: dict[str, DataNode] = {}
        self._sources: dict[str, ConfigLine] = {}
        self._faults: dict[str, Problem] = {}
        self._lists: dict[str, tuple[DataNode, ...]] = {}
        self._shards: dict[int, tuple[Shard, ...]] = {}
        self._databases: dict[tuple[str, str], str] = {}
        for element in root.descendants("dataHost"):
            self._add_host(element)
        for element in root.descendants("dataNode"):
            try:
                self._add_nodes(element)
            except LoadError as fault:
                problems.add(fault.problem)

    def all(self) -> tuple[DataNode, ...]:
        return tuple(self._nodes.values())

    def listed(self, text: str, source: ConfigLine) -> tuple[DataNode, ...]:
        """The nodes of a `dataNode` attribute. Tables with the same list share one tuple."""
        if text not in self._lists:
            dealt = _DISTRIBUTE.fullmatch(text)
            names = expand(dealt[1] if dealt else text, source)
            if not names:
                raise LoadError(
                    "missing-attribute", source, "dataNode is missing", "Name its nodes."
                )
            try:
                nodes = tuple(map(self._nodes.__getitem__, names))
            except KeyError as error:
                raise undefined("node", error.args[0], source, self._nodes) from None
            self._lists[text] = _distribute(nodes, len(self._hosts)) if dealt else nodes
        return self._lists[text]

    def shards(self, nodes: tuple[DataNode, ...]) -> tuple[Shard, ...]:
        """For a tuple from `listed`. Tables share these too, since there may be thousands."""
        if id(nodes) not in self._shards:
            self._shards[id(nodes)] = tuple(map(Shard, nodes))
        return self._shards[id(nodes)]

    def fault_in(self, nodes: tuple[DataNode, ...]) -> Problem | None:
        doubtful = (self._faults.get(node.name) for node in nodes) if self._faults else ()
        fault = next(filter(None, doubtful), None)
        return fault and self._problems.add(fault)

    def _add_host(self, element: Element) -> None:
        name = element.get("name")
        if name in self._hosts:
            self._problems.duplicate(f"dataHost {name}", element.source, self._hosts[name][1])
        self._hosts.setdefault(name, (_address(element), element.source))

    def _add_nodes(self, element: Element) -> None:
        source = element.source
        names, hosts, databases = (
            expand(element.get(attribute), source) for attribute in ("name", "dataHost", "database")
        )
        if not (names and hosts and databases):
            message = "<dataNode> needs a name, a dataHost and a database"
            raise LoadError("missing-attribute", source, message, "Add the one that is missing.")
        if len(names) == 1:  # Mycat reads lists only where the name is one
            hosts, databases = [element.get("dataHost")], [element.get("database")]
        if len(names) != len(hosts) * len(databases):
            message = f"{len(names)} names for {len(hosts)} hosts × {len(databases)} databases"
            raise LoadError(
                "bad-list", source, message, "Give one name for each host and database."
            )
        if len(self._nodes) + len(names) > limits.LIST_NAMES:
            message = f"there are more nodes than the limit of {limits.LIST_NAMES:,}"
            raise LoadError("bad-list", source, message, "Correct the range.")
        for host in hosts:
            if host not in self._hosts:
                self._problems.add(undefined("host", host, source, self._hosts).problem)
        for name, (host, database) in zip(names, product(hosts, databases), strict=True):
            self._add_node(name, host, database, source)

    def _add_node(self, name: str, host: str, database: str, source: ConfigLine) -> None:
        if name in self._nodes:
            what = f"dataNode {name}"
            self._faults[name] = self._problems.duplicate(what, source, self._sources[name])
            return
        address = self._hosts[host][0] if host in self._hosts else ""
        self._nodes[name] = DataNode(name, host, database, len(self._nodes), address)
        self._sources[name] = source
        first = self._databases.setdefault((address or host, database), name)
        if first != name:
            self._problems.warn(
                "shared-database",
                source,
                f"{first} and {name} are both the database {database} on {address or host}, "
                "so a table on both returns its rows twice",
                "Give each node a database of its own.",
            )


def _distribute(nodes: tuple[DataNode, ...], host_count: int) -> tuple[DataNode, ...]:
    """Deal nodes out host by host, with hosts in the order of Mycat's `java.util.HashMap`."""
    by_host: dict[str, list[DataNode]] = {}
    for node in nodes:
        by_host.setdefault(node.host, []).append(node)
    buckets = 1 << max(host_count - 1, 0).bit_length()
    while len(by_host) > buckets * 3 // 4:
        buckets *= 2

    def bucket(host: str) -> int:
        code = int(hash_code(host)) & 0xFFFF_FFFF
        return (code ^ (code >> 16)) % buckets

    rounds = zip_longest(*(by_host[host] for host in sorted(by_host, key=bucket)))
    return tuple(node for dealt in rounds for node in dealt if node)
