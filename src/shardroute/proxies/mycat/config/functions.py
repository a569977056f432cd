"""Mycat's function classes: their properties, and the placement that each describes."""

from collections.abc import Callable

from shardroute.model.spelling import nearest
from shardroute.proxies.loading.functions import Function, by_release, counted, unsupplied
from shardroute.proxies.loading.properties import Properties
from shardroute.proxies.mycat import releases
from shardroute.proxies.mycat.config import date_functions, map_functions
from shardroute.proxies.mycat.functions.hash_mod import HashMod
from shardroute.proxies.mycat.functions.jump_hash import JumpHash
from shardroute.proxies.mycat.functions.latest_month import LatestMonth
from shardroute.proxies.mycat.functions.long_slot import SLOTS, LongSlot
from shardroute.proxies.mycat.functions.mod import Mod
from shardroute.proxies.mycat.functions.string_slot import StringSlot
from shardroute.proxies.mycat.functions.substring import SubString

_PACKAGES = ("io.mycat.route.function", "org.opencloudb.route.function")
_ALL_SLOTS = range(SLOTS, SLOTS + 1)


def _by_mod(properties: Properties) -> Function:
    count = properties.number("count", least=1)
    return by_release(
        properties,
        releases.MOD_HASHES_TEXT,
        "",
        lambda hashes_text: counted(Mod(count, hashes_text)),
    )


def _by_hash_mod(properties: Properties) -> Function:
    return counted(HashMod(properties.number("count", least=1)))


def _by_jump_hash(properties: Properties) -> Function:
    return counted(JumpHash(properties.number("totalBuckets", least=1)))


def _by_long(properties: Properties) -> Function:
    lengths = properties.slot_lengths(_ALL_SLOTS, least=0)
    return by_release(
        properties,
        releases.LONG_FOLDS_UPPER_BITS,
        "reads a key's upper 32 bits",
        lambda folds: Function(LongSlot(lengths, folds), 0, len(lengths) - 1),
    )


def _by_string(properties: Properties) -> Function:
    lengths = properties.slot_lengths(_ALL_SLOTS, least=0)
    name = "hashSlice" if properties.has("hashSlice") else "hashLength"
    algorithm = StringSlot(lengths, properties.slice(name, "8"))
    return Function(algorithm, len(lengths), len(lengths) - 1)


def _by_substring(properties: Properties) -> Function:
    start, length = properties.number("startIndex", 0, least=0), properties.number("size", least=1)
    count, default = (
        properties.number("partitionCount", 0),
        properties.number("defaultPartition", 0),
    )
    return Function(SubString(start, length, count, default), count, max(count - 1, default))


def _by_latest_month(properties: Properties) -> Function:
    parts = properties.number("splitOneDay", least=1)
    if parts > 24:
        raise properties.bad("splitOneDay", "must be at most 24")
    algorithm = LatestMonth(parts)
    return Function(algorithm, 0, algorithm.place("3123"))


_CLASSES: dict[str, tuple[Callable[[Properties], Function], str]] = {
    "PartitionByDate": (
        date_functions.by_date,
        "dateFormat sBeginDate sEndDate sPartionDay sNaturalDay",
    ),
    "PartitionByMonth": (date_functions.by_month, "dateFormat sBeginDate sEndDate"),
    "PartitionByMonthAndHistory": (
        date_functions.by_month_and_history,
        "dateFormat sBeginDate sEndDate",
    ),
    "PartitionByHotDate": (date_functions.by_hot_date, "dateFormat sLastDay sPartionDay"),
    "PartitionByRangeDateHash": (
        date_functions.by_range_date_hash,
        "dateFormat sBeginDate sPartionDay groupPartionSize",
    ),
    "LatestMonthPartion": (_by_latest_month, "splitOneDay"),
    "PartitionByMod": (_by_mod, "count"),
    "PartitionByLong": (_by_long, "partitionCount partitionLength"),
    "PartitionByString": (_by_string, "partitionCount partitionLength hashSlice hashLength"),
    "AutoPartitionByLong": (map_functions.by_long_range, "mapFile defaultNode"),
    "PartitionByRangeMod": (map_functions.by_range_mod, "mapFile defaultNode"),
    "PartitionByFileMap": (map_functions.by_file_map, "mapFile type defaultNode"),
    "PartitionByPattern": (map_functions.by_pattern, "mapFile patternValue defaultNode"),
    "PartitionByPrefixPattern": (
        map_functions.by_prefix_pattern,
        "mapFile patternValue prefixLength",
    ),
    "PartitionDirectBySubString": (
        _by_substring,
        "startIndex size partitionCount defaultPartition",
    ),
    "PartitionByHashMod": (_by_hash_mod, "count"),
    "PartitionByJumpConsistentHash": (_by_jump_hash, "totalBuckets"),
    "PartitionByMurmurHash": (
        map_functions.by_murmur_hash,
        "seed count virtualBucketTimes weightMapFile",
    ),
    "PartitionByCRC32PreSlot": (map_functions.by_crc32_slot, ""),
}


def build_function(properties: Properties) -> Function:
    """Raises LoadError if the function cannot place keys."""
    full_name = properties.class_name
    package, _, name = full_name.rpartition(".")
    if package not in _PACKAGES or name not in _CLASSES:
        # A class in a package of the user's own is private, whatever its name.
        is_foreign = package and not nearest(package, _PACKAGES, likeness=0.9)
        near = None if is_foreign else nearest(name, _CLASSES, likeness=0.9)
        return unsupplied(properties, f"Did you mean {_PACKAGES[0]}.{near}?" if near else "")
    wanted = _PACKAGES[properties.installation.is_before(releases.RENAMED)]
    if package != wanted:
        message = f"this release of Mycat has its functions in {wanted}, not in {package}"
        fix = "Correct the package, or give --mycat-version if the release is another."
        properties.problems.error("unknown-class", properties.source, message, fix)
    build, known = _CLASSES[name]
    for source, complaint, fix in properties.others(known.split()):
        properties.problems.warn("unknown-property", source, f"{complaint}; Mycat ignores it", fix)
    return build(properties)
