"""What each of dble's functions computes, where another proxy might do the same."""

from shardroute.model import recipes
from shardroute.model.algorithm import Algorithm
from shardroute.model.wallclock import DAY
from shardroute.placement.recipes import shared_recipe_of
from shardroute.proxies.dble.functions.date import PeriodsOrDefault
from shardroute.proxies.dble.functions.hashes import NumberHash, StringHash


def recipe_of(function: Algorithm) -> recipes.Recipe | None:
    match function:
        case NumberHash():
            return recipes.NumberSlots(tuple(function.owners), folds=False)
        case StringHash(slice=part):
            return recipes.SliceSlots(tuple(function.owners), part.start, part.end)
        case PeriodsOrDefault(begin=begin, end=end, count=count):
            days = function.period // DAY
            return recipes.DayPeriods(begin, end, days, count, has_default=function.default >= 0)
    return shared_recipe_of(function)
