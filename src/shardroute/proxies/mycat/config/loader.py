"""The order in which a config is read."""

import os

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
from shardroute.proxies.mycat.config.hosts import MycatNodes, check_switches
from shardroute.proxies.mycat.config.schemas import MycatSchemaReader
from shardroute.proxies.mycat.config.users import read_server_file

# Mycat's migration tool reads the next config from these, beside the files in use.
_DRAFTS = {"schema.xml": "newSchema.xml", "rule.xml": "newRule.xml"}


def draft_beside(path: str) -> str | None:
    folder = conf_folder(path, "schema.xml")
    drafts = [os.path.join(folder, name) for name in _DRAFTS.values()] if folder else []
    return next(filter(os.path.isfile, drafts), None)


def read_layout(proxy: Proxy, path: str, options: LoadOptions) -> Layout:
    """Read a `conf` folder, or the installation above it. A draft's path stands for both drafts."""
    found = conf_folder(path, "schema.xml")
    if found is None:
        message = "holds neither schema.xml nor conf/schema.xml; name Mycat's conf folder"
        raise ConfigError(message, path)
    folder = Folder(found, options.encoding)
    installation = read_installation(proxy, folder, options, releases.DEFAULT)
    problems = Problems()

    def file(name: str) -> str:
        draft = folder.file(_DRAFTS[name])
        is_wanted = os.path.basename(path) in _DRAFTS.values()
        return draft if is_wanted and os.path.isfile(draft) else folder.file(name)

    root = read_xml(file("schema.xml"), grammars.SCHEMA.root)
    grammars.of_release(grammars.SCHEMA, installation).check(root, problems)
    nodes = MycatNodes(root, root, problems)
    check_switches(root, folder.file("dnindex.properties"), problems)
    rule_grammar = grammars.of_release(grammars.RULE, installation)
    rules = TableRules(file("rule.xml"), rule_grammar, build_function, installation, problems)
    schemas = read_schemas(
        root, lambda each: MycatSchemaReader(each, nodes, rules, installation, problems)
    )
    facts = read_server_file(installation, schemas, problems)
    return installation.layout(schemas, nodes.finish(), problems, facts)
