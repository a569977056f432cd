"""The text files that functions name. Their lines are cited but never quoted."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from shardroute.model.algorithm import NOWHERE
from shardroute.model.errors import ConfigError
from shardroute.model.layout import ConfigLine
from shardroute.placement import java
from shardroute.proxies.loading.problems import LoadError
from shardroute.proxies.loading.properties import Properties

_JAVA_SPACE = "".join(map(chr, range(33)))
_UNDECODED = re.compile("[\udc80-\udcff\0]")
_PROPERTY = re.compile(r"([^=:\s]+)\s*[=:\s]\s*(.*)")


class Line(NamedTuple):
    left: str
    right: str
    source: ConfigLine


def named_file(properties: Properties, name: str) -> str:
    relative = properties.text(name)
    file = properties.installation.folder.file(relative)
    outside = os.path.isabs(relative) or os.path.normpath(relative).startswith(os.pardir)
    if outside or not os.path.isfile(file):
        message = f"{name} {relative} of function {properties.name} is not in the conf folder"
        fix = f"Add the file, or remove the function: {properties.title} reads even an unused one."
        raise LoadError("missing-map-file", properties.source_of(name), message, fix)
    return file


def _content(
    properties: Properties, file: str, comments: tuple[str, ...]
) -> Iterator[tuple[str, ConfigLine]]:
    try:
        text = properties.installation.folder.read_text(file)
    except ConfigError as error:
        raise LoadError("bad-map-file", ConfigLine(file, 0), error.message, "Replace it.") from None
    if text.startswith("\ufeff"):
        message = f"a byte order mark keeps {properties.title} from reading the first line"
        properties.problems.warn(
            "bad-map-line", ConfigLine(file, 1), message, "Save it without one."
        )
    for number, raw in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        line = raw.strip(_JAVA_SPACE)
        if not line or line.startswith(comments):
            continue
        if _UNDECODED.search(line):
            message = (
                f"the line is not {properties.installation.folder.encoding} text; give --encoding"
            )
            raise LoadError(
                "bad-map-file", ConfigLine(file, number), message, "Name the file's encoding."
            )
        yield line, ConfigLine(file, number)


def map_lines(properties: Properties, name: str) -> Iterator[Line]:
    for line, source in _content(properties, named_file(properties, name), ("#", "//")):
        left, equals, right = line.partition("=")
        if equals:
            yield Line(left.strip(_JAVA_SPACE), right.strip(_JAVA_SPACE), source)
        else:
            skipped(properties, source, "it has no =")


def property_lines(properties: Properties, file: str) -> Iterator[Line]:
    """The entries of a Java properties file that holds only numbers and ranges."""
    for line, source in _content(properties, file, ("#", "!")):
        match = _PROPERTY.fullmatch(line)
        yield Line(match[1], match[2], source) if match else Line(line, "", source)


def skipped(properties: Properties, source: ConfigLine, cause: str) -> None:
    message = f"{properties.title} skips this line, as {cause}"
    properties.problems.warn("bad-map-line", source, message, "Correct it, or start it with #.")


def bad_line(line: Line, form: str) -> LoadError:
    message = f"the line is not of the form {form}"
    return LoadError("bad-map-line", line.source, message, "Correct it, or start it with #.")


def read_int(text: str) -> int | None:
    return java.read_integer(text.strip(), java.INT_MAX)


def read_listed_keys(
    properties: Properties, numeric: bool, name: str = "mapFile"
) -> tuple[dict[str, int], int]:
    """Lines of `key=position`, and the position of any other key."""
    default = properties.default_node()
    positions: dict[str, int] = {}
    for left, right, source in map_lines(properties, name):
        number, position = read_int(left), read_int(right)
        if position is None:
            skipped(properties, source, "its position is not a whole number")
        elif numeric and number is None:
            skipped(properties, source, "its key is not an int (text needs type 1)")
        else:
            key = str(number) if numeric else left
            if positions.get(key, position) != position:
                message = "an earlier line gives this key another position; the last one wins"
                properties.problems.warn("duplicate-key", source, message, "Remove one of them.")
            positions[key] = position
    # The default is kept in the same map, under this name.
    listed_default = positions.pop("DEFAULT_NODE", NOWHERE)
    return positions, listed_default if default == NOWHERE else default
