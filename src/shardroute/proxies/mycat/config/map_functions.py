"""From properties to placement, for the functions that read a file."""

import os
from collections.abc import Iterable
from functools import cache

from shardroute.model import limits
from shardroute.model.algorithm import NOWHERE, Algorithm
from shardroute.model.layout import ConfigLine
from shardroute.placement.file_map import NumberMap, TextMap
from shardroute.placement.pattern import Pattern
from shardroute.placement.ranges import Range, Ranges
from shardroute.proxies.loading import map_files
from shardroute.proxies.loading.functions import Function
from shardroute.proxies.loading.map_files import read_int
from shardroute.proxies.loading.problems import LoadError
from shardroute.proxies.loading.properties import Properties
from shardroute.proxies.loading.range_files import read_ranges, warn_of_remainders
from shardroute.proxies.mycat.functions import crc32_slot
from shardroute.proxies.mycat.functions.long_range import LongRange
from shardroute.proxies.mycat.functions.murmur import Murmur
from shardroute.proxies.mycat.functions.prefix_pattern import PrefixPattern
from shardroute.proxies.mycat.functions.range_mod import RangeMod


def _counted(algorithm: Algorithm, positions: Iterable[int], default: int = NOWHERE) -> Function:
    distinct = set(positions)
    return Function(algorithm, len(distinct), max(distinct | {default}))


def by_long_range(properties: Properties) -> Function:
    ranges, default = read_ranges(properties), properties.default_node()
    return _counted(LongRange(Ranges(ranges, default)), (each.first for each in ranges), default)


def by_range_mod(properties: Properties) -> Function:
    ranges, default = read_ranges(properties, groups=True), properties.default_node()
    total = sum(each.width for each in ranges)
    return Function(RangeMod(Ranges(ranges, default)), total, max(total - 1, default))


def by_pattern(properties: Properties) -> Function:
    modulus = properties.number("patternValue", 1024, least=1)
    default = properties.number("defaultNode", 0)
    ranges = read_ranges(properties, scaled=False)
    warn_of_remainders(properties, ranges, modulus)
    pattern = Pattern(Ranges(ranges), modulus, default)
    return _counted(pattern, (each.first for each in ranges), default)


def by_prefix_pattern(properties: Properties) -> Function:
    modulus = properties.number("patternValue", 1024, least=1)
    ranges = read_ranges(properties)
    warn_of_remainders(properties, ranges, modulus)
    pattern = PrefixPattern(Ranges(ranges), modulus, properties.number("prefixLength", 0))
    return _counted(pattern, (each.first for each in ranges))


def by_file_map(properties: Properties) -> Function:
    numeric = properties.number("type", 0) == 0
    positions, default = map_files.read_listed_keys(properties, numeric)
    algorithm = (
        NumberMap({int(key): position for key, position in positions.items()}, default)
        if numeric
        else TextMap(positions, default)
    )
    return _counted(algorithm, {*positions.values(), default} - {NOWHERE})


def by_murmur_hash(properties: Properties) -> Function:
    count = properties.number("count", least=1)
    points = properties.number("virtualBucketTimes", 160, least=1)
    weights: dict[int, int] = {}
    if properties.has("weightMapFile"):
        file = map_files.named_file(properties, "weightMapFile")
        for line in map_files.property_lines(properties, file):
            position, weight = read_int(line.left), read_int(line.right)
            if position is None or weight is None:
                raise map_files.bad_line(line, "position=weight")
            if 0 <= position < count:
                weights[position] = max(weight, 1)
    if (count + sum(weights.values()) - len(weights)) * points > limits.RING_POINTS:
        raise properties.bad("count", f"gives more than the limit of {limits.RING_POINTS:,} points")
    return Function(Murmur(properties.number("seed", 0), count, points, weights), count, count - 1)


def by_crc32_slot(properties: Properties) -> Function:
    @cache
    def evenly(count: int) -> Algorithm:
        return crc32_slot.Crc32Slot(Ranges([Range(*run) for run in crc32_slot.equal_runs(count)]))

    def for_table(data_name: str, count: int) -> Algorithm:
        file = properties.installation.folder.file("ruledata", f"{data_name}.properties")
        return _saved_slots(properties, file, count) if os.path.isfile(file) else evenly(count)

    return Function(for_table)


def _saved_slots(properties: Properties, file: str, count: int) -> Algorithm:
    runs: dict[int, list[Range]] = {}
    for line in map_files.property_lines(properties, file):
        position = read_int(line.left)
        if position is None:
            raise map_files.bad_line(line, "position=low-high,…")
        runs[position] = []
        for item in filter(str.strip, line.right.split(",")):
            low, high = read_int(item.partition("-")[0]), read_int(item.rpartition("-")[2])
            if low is None or high is None or high >= crc32_slot.SLOTS:
                raise map_files.bad_line(line, "position=low-high,…")
            runs[position].append(Range(low, high, position))
    if len(runs) != count:
        message = f"deals its slots to {len(runs)} positions, but the table has {count}"
        raise LoadError(
            "bad-map-file", ConfigLine(file, 0), message, "Migrate the slots to every node."
        )
    # The highest position wins a slot that is listed twice, and the first takes those left out.
    ranges = [each for position in sorted(runs, reverse=True) for each in runs[position]]
    return crc32_slot.Crc32Slot(Ranges(ranges, 0))
