"""The recipes of the functions that several proxies have."""

from shardroute.model import recipes
from shardroute.model.algorithm import Algorithm
from shardroute.placement.file_map import TextMap
from shardroute.placement.mapped import Mapped
from shardroute.placement.pattern import Pattern
from shardroute.placement.ranges import Ranges


def shared_recipe_of(function: Algorithm) -> recipes.Recipe | None:
    match function:
        case Mapped(ranges=ranges):
            return recipes.NumberBands(bands_of(ranges), ranges.otherwise.first, function.most)
        case Pattern():
            bands = bands_of(function.ranges)
            return recipes.RemainderBands(function.modulus, bands, function.default)
        case TextMap():
            return recipes.ListedText(tuple(function.positions.items()), function.default)
    return None


def bands_of(ranges: Ranges) -> recipes.Bands:
    return tuple(
        recipes.Band(low, end - 1, piece.first, piece.width)
        for low, end, piece in zip(ranges.edges, ranges.edges[1:], ranges.pieces[1:], strict=False)
        if piece is not ranges.otherwise
    )
