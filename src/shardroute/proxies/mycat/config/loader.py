"""The order in which a config is read."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from shardroute.model.layout import Layout
from shardroute.proxies.loading.files import Folder
from shardroute.proxies.loading.problems import Problems
from shardroute.proxies.mycat.config.nodes import Nodes
from shardroute.proxies.mycat.config.rules import Rules
from shardroute.proxies.mycat.config.schemas import read_schemas
from shardroute.proxies.mycat.config.settings import read_settings
from shardroute.proxies.mycat.config.xml import read_xml

if TYPE_CHECKING:
    from shardroute.placement.custom import Factory


def load_layout(
    path: str | os.PathLike[str],
    *,
    timezone: str | None = None,
    mycat_version: str | None = None,
    functions: "Mapping[str, Factory] | None" = None,
    encoding: str = "utf-8",
) -> Layout:
    """Read a `conf` folder, or the installation above it. `encoding` is that of its map files.

    Raises ConfigError if nothing can be routed. Any lesser fault is among the layout's `problems`,
    and is the `fault` of each table that it stops.
    """
    folder = Folder(path, encoding)
    settings = read_settings(folder, timezone, mycat_version, functions or {})
    problems = Problems()
    schema_xml = read_xml(folder.file("schema.xml"), "schema", problems)
    nodes = Nodes(schema_xml, problems)
    rules = Rules(folder, settings, problems)
    schemas = read_schemas(schema_xml, nodes, rules, problems)
    return Layout(
        schemas,
        nodes.all(),
        settings.release,
        settings.release_origin,
        settings.timezone,
        settings.timezone_origin,
        problems.all(),
    )
