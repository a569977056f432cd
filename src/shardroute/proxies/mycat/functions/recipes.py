"""What each of Mycat's functions computes, where another proxy might do the same."""

from shardroute.model import recipes
from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.model.wallclock import DAY
from shardroute.placement.recipes import bands_of, shared_recipe_of
from shardroute.proxies.mycat.functions.date import DatePeriods, DayOfMonth
from shardroute.proxies.mycat.functions.hash_mod import HashMod
from shardroute.proxies.mycat.functions.jump_hash import JumpHash
from shardroute.proxies.mycat.functions.latest_month import LatestMonth
from shardroute.proxies.mycat.functions.long_slot import LongSlot
from shardroute.proxies.mycat.functions.mod import Mod
from shardroute.proxies.mycat.functions.month import Months
from shardroute.proxies.mycat.functions.prefix_pattern import PrefixPattern
from shardroute.proxies.mycat.functions.range_date_hash import RangeDateHash
from shardroute.proxies.mycat.functions.string_slot import StringSlot
from shardroute.proxies.mycat.functions.substring import SubString


def recipe_of(function: Algorithm) -> recipes.Recipe | None:
    match function:
        case Mod():
            return recipes.Remainder(function.count, function.key_type is not KeyType.NUMBER)
        case LongSlot():
            return recipes.NumberSlots(tuple(function.owners), function.folds)
        case StringSlot():
            return recipes.SliceSlots(
                tuple(function.owners), function.slice.start, function.slice.end
            )
        case PrefixPattern():
            return recipes.PrefixSum(function.length, function.modulus, bands_of(function.ranges))
        case SubString():
            return recipes.SliceNumber(
                function.start, function.end, function.count, function.default
            )
        case LatestMonth():
            return recipes.DayAndHour(function.parts_of_day)
        case HashMod():
            return recipes.MixedHash(function.count)
        case JumpHash():
            return recipes.JumpedHash(function.count)
        case DatePeriods():
            days = function.period // DAY
            return recipes.DayPeriods(function.begin, function.end, days, function.count)
        case RangeDateHash(group=1):
            return recipes.DayPeriods(function.begin, None, function.period // DAY, 0)
        case Months():
            return recipes.CalendarMonths(function.first_month, function.count, function.clamps)
        case DayOfMonth():
            return recipes.DaysOfMonth()
    return shared_recipe_of(function)
