"""The order in which a config is read, in either form."""

import os
from collections.abc import Mapping

from shardroute.model.errors import ConfigError
from shardroute.model.layout import Layout
from shardroute.model.proxy import LoadOptions, Proxy
from shardroute.proxies.dble import releases
from shardroute.proxies.dble.config import grammars
from shardroute.proxies.dble.config.forms import find_config
from shardroute.proxies.dble.config.functions import build_function
from shardroute.proxies.dble.config.hosts import DataNodes, ShardingNodes
from shardroute.proxies.dble.config.schemas import SchemaReader2, SchemaReader3
from shardroute.proxies.dble.config.users import check_user_file
from shardroute.proxies.loading.files import Folder
from shardroute.proxies.loading.functions import Functions
from shardroute.proxies.loading.installation import Installation, read_installation
from shardroute.proxies.loading.names import expand
from shardroute.proxies.loading.problems import LoadError, Problems, undefined
from shardroute.proxies.loading.schemas import read_schemas
from shardroute.proxies.loading.table_rules import TableRules
from shardroute.proxies.loading.users import check_granted, properties_of, read_if_present
from shardroute.proxies.loading.xml import Element, read_xml


def read_layout(proxies: Mapping[int, Proxy], path: str, options: LoadOptions) -> Layout:
    """Read a `conf` folder, or the installation above it. `proxies` are by major release."""
    found = find_config(path)
    if found is None:
        message = "holds neither a sharding.xml nor a schema.xml of dble's; name its conf folder"
        raise ConfigError(message, path)
    proxy, folder = proxies[found.major], Folder(found.folder, options.encoding)
    if found.major == 2:
        return _read_2(read_installation(proxy, folder, options, releases.DEFAULT_2))
    return _read_3(read_installation(proxy, folder, options, releases.DEFAULT_3, "bootstrap.cnf"))


def _read_3(installation: Installation) -> Layout:
    folder, problems = installation.folder, Problems()
    root = read_xml(folder.file("sharding.xml"), grammars.SHARDING.root)
    grammars.of_release(grammars.SHARDING, installation).check(root, problems)
    groups = None
    if os.path.exists(folder.file("db.xml")):
        groups = read_xml(folder.file("db.xml"), grammars.DB.root)
        grammars.of_release(grammars.DB, installation).check(groups, problems)
    else:
        problems.missing_file(folder.file("db.xml"), "sharding.xml")
    nodes = ShardingNodes(root, groups, problems)
    functions = Functions(root.descendants("function"), build_function, installation, problems)
    schemas = read_schemas(root, lambda each: SchemaReader3(each, nodes, functions, problems))
    _check_analytics(root, nodes, problems)
    check_user_file(installation, schemas, nodes, problems)
    return installation.layout(schemas, nodes.finish(), problems)


def _check_analytics(root: Element, nodes: ShardingNodes, problems: Problems) -> None:
    """An `apNode` is a ClickHouse server, and is no shard."""
    known: list[str] = []
    for element in root.children("apNode"):
        try:
            known += expand(element.get("name"), element.source)
            for group in expand(element.get("dbGroup"), element.source):
                nodes.check_host(group, element.source, engine="clickhouse")
        except LoadError as fault:
            problems.add(fault.problem)
    for schema in root.children("schema"):
        if schema.get("apNode") not in ("", *known):
            problems.add(undefined("node", schema.get("apNode"), schema.source, known).problem)


def _read_2(installation: Installation) -> Layout:
    folder, problems = installation.folder, Problems()
    grammar = grammars.of_release(grammars.SCHEMA, installation)
    root = read_xml(folder.file("schema.xml"), grammar.root)
    grammar.check(root, problems)
    nodes = DataNodes(root, root, problems)
    file = folder.file("rule.xml")
    rules = TableRules(file, grammars.RULE, build_function, installation, problems)
    schemas = read_schemas(root, lambda each: SchemaReader2(each, nodes, rules, problems))
    server = read_if_present(folder.file("server.xml"), "dble:server", problems)
    for user in server.children("user") if server else ():
        if granted := properties_of(user).get("schemas"):
            check_granted(granted.text(), granted.source, schemas, problems)
    return installation.layout(schemas, nodes.finish(), problems)
