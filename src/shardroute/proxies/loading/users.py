"""The file that names a proxy's users. Routing does without it, but the proxy does not."""

import os
import re
from collections.abc import Mapping

from shardroute.model.errors import ConfigError
from shardroute.model.layout import ConfigLine, Schema
from shardroute.placement import java
from shardroute.proxies.loading.names import split
from shardroute.proxies.loading.problems import Problems, undefined
from shardroute.proxies.loading.xml import Element, read_xml

_ENCRYPTED = re.compile(r"[A-Za-z0-9+/]{86}==")  # one block of 512-bit RSA, in Base64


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


def check_encrypted(password: str, source: ConfigLine, problems: Problems) -> None:
    """For a password under usingDecrypt. Only its form is looked at."""
    if not _ENCRYPTED.fullmatch(password.strip()):
        message = "usingDecrypt is set, but the password is not an encrypted one"
        problems.error("bad-password", source, message, "Encrypt it, or remove usingDecrypt.")


def check_numbers(
    properties: Mapping[str, Element], names: str, most: int, problems: Problems
) -> None:
    """Those of `names` that are set must be whole numbers, of a type that ends at `most`."""
    for name in filter(properties.__contains__, names.split()):
        text = properties[name].text().strip()
        number = java.read_integer(text, java.LONG_MAX)
        # The JVM's options fill in ${name}.
        if text and "${" not in text and (number is None or abs(number) > most):
            message = f"{name} is not a whole number of at most {most:,}"
            problems.error("bad-property", properties[name].source, message, "Correct it.")
