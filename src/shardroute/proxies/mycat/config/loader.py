"""The order in which a config is read."""

from shardroute.model.layout import Layout
from shardroute.model.proxy import LoadOptions, Proxy
from shardroute.proxies.loading.files import Folder
from shardroute.proxies.loading.problems import Problems
from shardroute.proxies.mycat.config.nodes import Nodes
from shardroute.proxies.mycat.config.rules import Rules
from shardroute.proxies.mycat.config.schemas import read_schemas
from shardroute.proxies.mycat.config.settings import read_settings
from shardroute.proxies.mycat.config.xml import read_xml


def read_layout(proxy: Proxy, path: str, options: LoadOptions) -> Layout:
    """Read a `conf` folder, or the installation above it."""
    folder = Folder(path, options.encoding)
    version = options.versions.get(proxy.name)
    settings = read_settings(folder, options.timezone, version, options.functions or {})
    problems = Problems()
    schema_xml = read_xml(folder.file("schema.xml"), "schema", problems)
    nodes = Nodes(schema_xml, problems)
    rules = Rules(folder, settings, problems)
    schemas = read_schemas(schema_xml, nodes, rules, problems)
    return Layout(
        proxy,
        schemas,
        nodes.all(),
        settings.release,
        settings.release_origin,
        settings.timezone,
        settings.timezone_origin,
        problems.all(),
    )
