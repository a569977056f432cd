"""The text files that functions name. Their lines are cited but never quoted."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from shardroute.model.errors import ConfigError
from shardroute.model.layout import ConfigLine
from shardroute.placement import java
from shardroute.placement.ranges import Range, first_matches
from shardroute.proxies.loading.problems import LoadError
from shardroute.proxies.mycat.config.properties import Properties

_JAVA_SPACE = "".join(map(chr, range(33)))
_UNDECODED = re.compile("[\udc80-\udcff\0]")
_SCALED = re.compile(r"(?i)([^KM]+)([KM])(.*)")
_SCALES = {"K": 1_000, "M": 10_000}
_PROPERTY = re.compile(r"([^=:\s]+)\s*[=:\s]\s*(.*)")


class Line(NamedTuple):
    left: str
    right: str
    source: ConfigLine


def named_file(properties: Properties, name: str) -> str:
    relative = properties.text(name)
    file = properties.folder.file(relative)
    outside = os.path.isabs(relative) or os.path.normpath(relative).startswith(os.pardir)
    if outside or not os.path.isfile(file):
        message = f"{name} {relative} of function {properties.name} is not in the conf folder"
        fix = "Add the file, or remove the function: Mycat needs it even if no table does."
        raise LoadError("missing-map-file", properties.source_of(name), message, fix)
    return file


def _content(
    properties: Properties, file: str, comments: tuple[str, ...]
) -> Iterator[tuple[str, ConfigLine]]:
    try:
        text = properties.folder.read_text(file)
    except ConfigError as error:
        raise LoadError("bad-map-file", ConfigLine(file, 0), error.message, "Replace it.") from None
    if text.startswith("\ufeff"):
        message = "the file starts with a byte order mark, so Mycat cannot read its first line"
        properties.problems.warn(
            "bad-map-line", ConfigLine(file, 1), message, "Save it without one."
        )
    for number, raw in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        line = raw.strip(_JAVA_SPACE)
        if not line or line.startswith(comments):
            continue
        if _UNDECODED.search(line):
            message = f"the line is not {properties.folder.encoding} text; give --encoding"
            raise LoadError(
                "bad-map-file", ConfigLine(file, number), message, "Name the file's encoding."
            )
        yield line, ConfigLine(file, number)


def map_lines(properties: Properties) -> Iterator[Line]:
    for line, source in _content(properties, named_file(properties, "mapFile"), ("#", "//")):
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
    message = f"Mycat skips this line, as {cause}"
    properties.problems.warn("bad-map-line", source, message, "Correct it, or start it with #.")


def bad_line(line: Line, form: str) -> LoadError:
    message = f"the line is not of the form {form}"
    return LoadError("bad-map-line", line.source, message, "Correct it, or start it with #.")


def read_int(text: str) -> int | None:
    return java.read_integer(text.strip(), java.INT_MAX)


def _read_bound(text: str, scaled: bool) -> int | None:
    match = _SCALED.fullmatch(text.strip()) if scaled else None
    if not match:
        return java.read_integer(text.strip(), java.LONG_MAX)
    number, extra = java.read_integer(match[1], java.LONG_MAX), read_int(match[3] or "0")
    return None if number is None or extra is None else number * _SCALES[match[2].upper()] + extra


def read_ranges(
    properties: Properties, *, scaled: bool = True, groups: bool = False
) -> list[Range]:
    """Lines of `low-high=position`, or of `low-high=size` where groups follow one another."""
    ranges: list[Range] = []
    sources: list[ConfigLine] = []
    faults: list[LoadError] = []
    for line in map_lines(properties):
        bounds = [_read_bound(text, scaled) for text in line.left.split("-")[:2]]
        low, high, number = bounds[0], bounds[-1], read_int(line.right)
        if (
            len(bounds) < 2
            or low is None
            or high is None
            or number is None
            or (groups and number < 1)
        ):
            faults.append(bad_line(line, "low-high=" + ("group size" if groups else "position")))
            properties.problems.add(faults[-1].problem)
            continue
        first = ranges[-1].first + ranges[-1].width if ranges else 0
        ranges.append(Range(low, high, first, number) if groups else Range(low, high, number))
        sources.append(line.source)
    _warn_of_overlaps(properties, ranges, sources)
    if faults:
        raise faults[0]
    _warn_of_gaps(properties, ranges, sources)
    return ranges


def _warn_of_overlaps(
    properties: Properties, ranges: list[Range], sources: list[ConfigLine]
) -> None:
    changes = first_matches(ranges)
    edges = [edge for edge, _ in changes]
    for index, each in enumerate(ranges):
        if each.low > each.high:
            skipped(properties, sources[index], "its range ends before it starts")
            continue
        at = bisect_right(edges, each.low) - 1
        if changes[at][1] == index:
            at += 1
        if edges[at] <= each.high:
            earlier = changes[at][1]
            low, high = max(edges[at], each.low), min(ranges[earlier].high, each.high)
            properties.problems.warn(
                "range-overlap",
                sources[index],
                f"this range overlaps line {sources[earlier].line}, "
                f"which already takes {_stretch(low, high)}",
                "The first match wins; make the ranges meet without sharing a number.",
            )


def _warn_of_gaps(properties: Properties, ranges: list[Range], sources: list[ConfigLine]) -> None:
    for (start, match), (end, following) in pairwise(first_matches(ranges)):
        if match < 0:
            properties.problems.warn(
                "range-gap",
                sources[following],
                f"no range holds {_stretch(start, end - 1)}, just before this one",
                "Extend a range over the gap, unless no key or only the defaultNode belongs there.",
            )


def _stretch(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"


def read_remainders(properties: Properties, modulus: int, *, scaled: bool) -> list[Range]:
    """Ranges that must between them hold every remainder of `modulus`."""
    ranges = read_ranges(properties, scaled=scaled)
    lowest = min((each.low for each in ranges), default=modulus)
    highest = max((each.high for each in ranges), default=modulus)
    for low, high in ((0, lowest - 1), (highest + 1, modulus - 1)):
        if low <= high:
            properties.problems.warn(
                "range-gap",
                properties.source_of("mapFile"),
                f"no range holds the remainder {_stretch(low, high)}, so such keys have no node",
                f"Cover every remainder from 0 to {modulus - 1}.",
            )
    return ranges
