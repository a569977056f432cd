"""Data sources as nodes. A read-write group is one node, at its primary."""

import re
from collections import defaultdict
from typing import NamedTuple

from shardroute.model.layout import ConfigLine, DataNode
from shardroute.proxies.loading.problems import Problems, undefined
from shardroute.proxies.shardingsphere.config.forms import Database
from shardroute.proxies.shardingsphere.config.settings import Setting

# Only a host, a port and a database's name can match; credentials may stand on either side.
_NAME = r"(?:[\w.$-]|\$\{[\w.-]+\})+"
_HOST = rf"(?:{_NAME}|\[[0-9a-fA-F:]+\])(?::(?:[0-9]{{1,5}}|\$\{{[\w.-]+\}}))?"
_URL = re.compile(
    rf"jdbc:([\w:-]+)://(?:[^=]*@)?({_HOST})(?:,{_HOST})*(?:/({_NAME})?)?(?:[?;][^@=]*(?:=.*)?)?",
    re.S,
)
_MYSQL_DRIVERS = re.compile(r"mysql|mariadb|oceanbase")
_PRIMARY = ("writeDataSourceName", "masterDataSourceName", "primaryDataSourceName")
_REPLICAS = ("readDataSourceNames", "slaveDataSourceNames", "replicaDataSourceNames")


class Server(NamedTuple):
    host: str
    database: str
    address: str


class Sources(NamedTuple):
    """Those of one logical database."""

    nodes: dict[str, DataNode]  # by the names that rules use
    members: dict[str, DataNode]  # by the names of the sources inside groups
    groups: frozenset[str]

    def named(self, name: str, source: ConfigLine) -> DataNode:
        node = self.nodes.get(name) or self.members.get(name)
        if node is None:
            raise undefined("node", name, source, self.nodes)
        return node


def read_sources(
    databases: list[Database], chosen: str | None, problems: Problems
) -> tuple[list[Sources], tuple[DataNode, ...]]:
    """Where databases use one name for different servers, all but `chosen` put their own first."""
    found = [_servers(database, problems) for database in databases]
    meanings = defaultdict(set)
    for servers, _ in found:
        for name, server in servers.items():
            meanings[name].add(server)
    nodes: dict[str, DataNode] = {}
    sources = []
    for database, (servers, groups) in zip(databases, found, strict=True):
        own = {}
        for name, server in servers.items():
            is_plain = len(meanings[name]) == 1 or database.name.lower() == (chosen or "").lower()
            title = name if is_plain else f"{database.name}.{name}"
            node = DataNode(title, server.host, server.database, len(nodes), server.address)
            own[name] = nodes.setdefault(title, node)
        members = {name: own[group] for name, group in groups.items() if group in own}
        sources.append(Sources(own, members, frozenset(own.keys() - database.sources.keys())))
    return sources, tuple(nodes.values())


def _servers(database: Database, problems: Problems) -> tuple[dict[str, Server], dict[str, str]]:
    """The server of each node, and the group of each source that is in one."""
    servers = {name: _server(name, pool, problems) for name, pool in database.sources.items()}
    known = dict(servers)
    groups: dict[str, str] = {}
    for name, members, source in _groups(database):
        for member in members:
            if member not in known:
                problems.add(undefined("node", member, source, known).problem)
        if members and members[0] in known:
            known[name] = known[members[0]]
            for member in members:
                servers.pop(member, None)
            servers[name] = known[name]
            groups = {each: name if old in members else old for each, old in groups.items()}
            groups |= dict.fromkeys(members, name)
    first_names: dict[Server, str] = {}
    for name, server in servers.items():
        if (first := first_names.setdefault(server, name)) != name and server.address:
            problems.warn(
                "shared-database",
                (database.sources.get(name) or database.root).source,
                f"{first} and {name} are both the database {server.database} on {server.host}, "
                "so a table on both returns its rows twice",
                "Give each source a database of its own.",
            )
    return servers, groups


def _groups(database: Database) -> list[tuple[str, list[str], ConfigLine]]:
    """Each with its members, the primary first. A group may be a member of a later one."""
    groups = []
    for name, group in database.rule("dbDiscovery")["dataSources"].children.items():
        groups.append((name, group["dataSourceNames"].names(), group.source))
    splitting = database.rule("readwriteSplitting").first("dataSourceGroups", "dataSources")
    for name, group in splitting.children.items():
        inner = group.first("staticStrategy", "dynamicStrategy", "props") or group
        holder = group if group.first(*_PRIMARY, "autoAwareDataSourceName") else inner
        primary = holder.first(*_PRIMARY, "autoAwareDataSourceName").names()
        groups.append((name, primary + _listed(holder.first(*_REPLICAS)), group.source))
    for name, group in database.rule("shadow")["dataSources"].children.items():
        production = group.first("productionDataSourceName", "sourceDataSourceName").names()
        groups.append((name, production + group["shadowDataSourceName"].names(), group.source))
    return groups


def _listed(replicas: Setting) -> list[str]:
    return [name for name in replicas.names() if re.fullmatch(r"[\w.-]+", name)]


def _server(name: str, pool: Setting, problems: Problems) -> Server:
    url = pool.first("url", "jdbcUrl", "standardJdbcUrl", "props.url", "hikari.jdbcUrl")
    parts = _URL.fullmatch(url.text)
    if parts is None:
        message = f"the source {name} has no JDBC URL that names a server, so its host is not known"
        problems.note("unknown-server", url.source, message, "Routes are not affected.")
        return Server(name, name, "")
    driver, host, database = parts.groups()
    if not _MYSQL_DRIVERS.search(driver):
        message = f"the source {name} is not MySQL, but statements are read as MySQL's"
        problems.warn("other-database", url.source, message, "Other dialects may not be read.")
        return Server(host, database or name, host)
    has_port = re.search(r":[^:\]]+$", host)
    return Server(host, database or name, host if has_port else f"{host}:3306")
