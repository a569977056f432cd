"""Map files whose lines are ranges of numbers."""

import re
from bisect import bisect_right
from itertools import pairwise

from shardroute.model.layout import ConfigLine
from shardroute.placement import java
from shardroute.placement.ranges import Range, first_matches
from shardroute.proxies.loading.map_files import bad_line, map_lines, read_int, skipped
from shardroute.proxies.loading.problems import LoadError
from shardroute.proxies.loading.properties import Properties

_SCALED = re.compile(r"(?i)([^KM]+)([KM])(.*)")
_SCALES = {"K": 1_000, "M": 10_000}


def _read_bound(text: str, scaled: bool) -> int | None:
    match = _SCALED.fullmatch(text.strip()) if scaled else None
    if not match:
        return java.read_integer(text.strip(), java.LONG_MAX)
    number, extra = java.read_integer(match[1], java.LONG_MAX), read_int(match[3] or "0")
    return None if number is None or extra is None else number * _SCALES[match[2].upper()] + extra


def read_ranges(
    properties: Properties,
    name: str = "mapFile",
    *,
    scaled: bool = True,
    groups: bool = False,
    by_start: bool = False,
) -> list[Range]:
    """Lines of `low-high=position`, or of `low-high=size` where groups follow one another.

    The first that holds a number wins. `by_start` sorts them, with the later line first on a tie.
    """
    ranges: list[Range] = []
    sources: list[ConfigLine] = []
    faults: list[LoadError] = []
    for line in map_lines(properties, name):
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
    if by_start:
        order = sorted(range(len(ranges)), key=lambda at: (ranges[at].low, -at))
        ranges, sources = [ranges[at] for at in order], [sources[at] for at in order]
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
            # The sample maps that come with the proxies share their end points so.
            is_harmless = low == high == each.low == ranges[earlier].high and each.high > high
            report = properties.problems.note if is_harmless else properties.problems.warn
            report(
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


def warn_of_remainders(properties: Properties, ranges: list[Range], modulus: int) -> None:
    """For ranges that should between them hold every remainder of `modulus`."""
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
