"""The `dbGroup` elements of 3.x, and the `dataHost` elements of 2.x."""

from shardroute.model.layout import ConfigLine, Replica
from shardroute.placement import java
from shardroute.proxies.loading.nodes import Host, Nodes, address_of, check_plain_url
from shardroute.proxies.loading.problems import Problems, correction
from shardroute.proxies.loading.users import check_numbers, properties_of
from shardroute.proxies.loading.xml import Element

_POOL_SWITCHES = ("testOnCreate", "testOnBorrow", "testOnReturn", "testWhileIdle")
_POOL_NUMBERS = (
    "connectionTimeout connectionHeartbeatTimeout idleTimeout heartbeatPeriodMillis "
    "timeBetweenEvictionRunsMillis evictorShutdownTimeoutMillis numTestsPerEvictionRun "
    "flowHighLevel flowLowLevel"
)


def is_true(element: Element, attribute: str) -> bool:
    """As an XML schema reads a boolean."""
    return element.get(attribute) in ("true", "1")


def _host(servers: list[Element], naming: str, splits_reads: bool, nodes: Nodes) -> Host:
    """The first server takes the writes."""
    nodes.check_servers(servers, naming)
    for server in servers:
        check_plain_url(server, nodes.problems, "Write host:port; dble takes no JDBC URL.")
    if not servers:
        return Host()
    replicas = tuple(Replica(address_of(each), splits_reads) for each in servers[1:])
    return Host(address_of(servers[0]), replicas, servers[0].get("databaseType").lower() or "mysql")


def _check_pool(settings: dict[str, Element], problems: Problems) -> None:
    check_numbers(settings, _POOL_NUMBERS, java.LONG_MAX, problems)
    known = [*_POOL_NUMBERS.split(), *_POOL_SWITCHES]
    for name, each in settings.items():
        if name not in known:
            fix = correction(name, known)
            message = f"<dbInstance> has no property {name}"
            problems.error("unknown-property", each.source, message, fix)
        elif name in _POOL_SWITCHES and each.text().strip().lower() not in ("", "true", "false"):
            problems.error(
                "bad-property", each.source, f"{name} is not true or false", "Correct it."
            )


class ShardingNodes(Nodes):
    tag = "shardingNode"
    host_tag = "dbGroup"
    engine = "mysql"
    distributes = False
    drops_unused = True
    decrypts_on = ("true",)
    is_strict = True

    def read_host(self, host: Element) -> Host:
        name, servers = host.get("name"), host.children("dbInstance")
        primaries = sum(is_true(each, "primary") for each in servers)
        if servers and primaries != 1:
            message = f"dbGroup {name} has {primaries} primary instances"
            fix = 'Give exactly one of them primary="true".'
            self.problems.error("bad-primary", host.source, message, fix)
        if len({each.get("databaseType").lower() or "mysql" for each in servers}) > 1:
            message = f"the instances of dbGroup {name} differ in their databaseType"
            self.problems.error("bad-attribute", host.source, message, "Give them all the same.")
        for server in servers:
            _check_pool(properties_of(server), self.problems)
        addresses: dict[str, ConfigLine] = {}
        for server in filter(address_of, servers):
            what = f"the server {address_of(server)} of dbGroup {name}"
            self.problems.unique(what, server.source, addresses)
        servers.sort(key=lambda each: not is_true(each, "primary"))
        return _host(servers, "name", host.get("rwSplitMode") != "0", self)


class DataNodes(Nodes):
    decrypts_on = ("1",)
    is_strict = True

    def read_host(self, host: Element) -> Host:
        servers = list(host.descendants("writeHost", "readHost"))
        return _host(servers, "host", host.get("balance") != "0", self)
