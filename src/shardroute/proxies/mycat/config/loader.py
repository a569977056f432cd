"""The order in which a config is read."""

from shardroute.model.errors import ConfigError
from shardroute.model.layout import Layout
from shardroute.model.proxy import LoadOptions, Proxy
from shardroute.proxies.loading.files import Folder, conf_folder
from shardroute.proxies.loading.installation import read_installation
from shardroute.proxies.loading.problems import Problems
from shardroute.proxies.loading.schemas import read_schemas
from shardroute.proxies.loading.table_rules import TableRules
from shardroute.proxies.loading.xml import read_xml
from shardroute.proxies.mycat import releases
from shardroute.proxies.mycat.config import grammars
from shardroute.proxies.mycat.config.functions import build_function
from shardroute.proxies.mycat.config.hosts import MycatNodes
from shardroute.proxies.mycat.config.schemas import MycatSchemaReader


def read_layout(proxy: Proxy, path: str, options: LoadOptions) -> Layout:
    """Read a `conf` folder, or the installation above it."""
    found = conf_folder(path, "schema.xml")
    if found is None:
        message = "holds neither schema.xml nor conf/schema.xml; name Mycat's conf folder"
        raise ConfigError(message, path)
    folder = Folder(found, options.encoding)
    installation = read_installation(proxy, folder, options, [releases.DEFAULT])
    problems = Problems()
    root = read_xml(folder.file("schema.xml"), grammars.SCHEMA.root)
    grammars.SCHEMA.check(root, problems)
    nodes = MycatNodes(root, root, problems)
    rules = TableRules(grammars.RULE, build_function, installation, problems)
    schemas = read_schemas(root, lambda each: MycatSchemaReader(each, nodes, rules, problems))
    return installation.layout(schemas, nodes.all(), problems)
