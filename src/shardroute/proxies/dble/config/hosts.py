"""The `dbGroup` elements of 3.x, and the `dataHost` elements of 2.x."""

from shardroute.model.layout import Replica
from shardroute.proxies.loading.nodes import Host, Nodes, address_of, check_plain_url, check_servers
from shardroute.proxies.loading.problems import Problems
from shardroute.proxies.loading.xml import Element


def is_true(element: Element, attribute: str) -> bool:
    """As an XML schema reads a boolean."""
    return element.get(attribute) in ("true", "1")


def _host(servers: list[Element], naming: str, splits_reads: bool, problems: Problems) -> Host:
    """The first server takes the writes."""
    check_servers(servers, naming, problems)
    for server in servers:
        check_plain_url(server, problems, "Write host:port; dble takes no JDBC URL.")
    if not servers:
        return Host()
    replicas = tuple(Replica(address_of(each), splits_reads) for each in servers[1:])
    return Host(address_of(servers[0]), replicas, servers[0].get("databaseType").lower() or "mysql")


class ShardingNodes(Nodes):
    tag = "shardingNode"
    host_tag = "dbGroup"
    distributes = False
    is_strict = True

    def read_host(self, host: Element) -> Host:
        name, servers = host.get("name"), list(host.children("dbInstance"))
        primaries = sum(is_true(each, "primary") for each in servers)
        if servers and primaries != 1:
            message = f"dbGroup {name} has {primaries} primary instances"
            fix = 'Give exactly one of them primary="true".'
            self.problems.error("bad-primary", host.source, message, fix)
        first_at: dict[str, Element] = {}
        for server in filter(address_of, servers):
            first = first_at.setdefault(address_of(server), server)
            if first is not server:
                what = f"the server {address_of(server)} of dbGroup {name}"
                self.problems.duplicate(what, server.source, first.source)
        servers.sort(key=lambda each: not is_true(each, "primary"))
        return _host(servers, "name", host.get("rwSplitMode") != "0", self.problems)


class DataNodes(Nodes):
    is_strict = True

    def read_host(self, host: Element) -> Host:
        servers = list(host.descendants("writeHost", "readHost"))
        return _host(servers, "host", host.get("balance") != "0", self.problems)
