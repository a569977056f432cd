"""The file that names a proxy's users. Routing does without it, but the proxy does not."""

import os
from collections.abc import Mapping

from shardroute.model.errors import ConfigError
from shardroute.model.layout import ConfigLine, Schema
from shardroute.proxies.loading.names import split
from shardroute.proxies.loading.problems import Problems, undefined
from shardroute.proxies.loading.xml import Element, read_xml


def read_if_present(file: str, root_name: str, problems: Problems) -> Element | None:
    try:
        return read_xml(file, root_name) if os.path.exists(file) else None
    except ConfigError as error:
        problems.error("bad-file", ConfigLine(file, error.line or 0), error.message, "Correct it.")
        return None


def properties_of(element: Element) -> dict[str, Element]:
    return {each.get("name"): each for each in element.children("property")}


def check_granted(
    granted: str, source: ConfigLine, schemas: Mapping[str, Schema], problems: Problems
) -> None:
    """For a list of the schemas that a user may use."""
    for name in split(granted):
        if name.lower() not in schemas:
            known = [schema.name for schema in schemas.values()]
            problems.add(undefined("schema", name, source, known).problem)
