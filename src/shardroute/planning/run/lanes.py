"""Which physical tables each target of a node names.

Mentions in one *lane* take the same position in each target: tables that are co-located, and those
that are never joined, such as the arms of a UNION. A node's targets are the product of its lanes.
"""

# mypyc: compile

from typing import Final

from shardroute.placement.positions import members
from shardroute.planning.run.accesses import TableAccess
from shardroute.planning.run.pruning import TableRoute

# Only a join across shards has more than one lane to multiply, and that is flagged as it is.
_MAX_PRODUCT: Final = 4096


def needed_by_lane(
    accesses: list[TableAccess], routes: list[TableRoute], order: int
) -> dict[int, int]:
    """For each lane on a node, the positions that it takes there in turn."""
    needed: dict[int, int] = {}
    for at, access in enumerate(accesses):
        here = access.placed.shards_on(order)
        if here:
            needed[access.lane] = needed.get(access.lane, 0) | routes[at].reach & here
    for access in accesses:
        if needed.get(access.lane) == 0:
            # A table with no matching rows must still be named, as in an outer join.
            here = access.placed.shards_on(order)
            needed[access.lane] = here & -here
    return needed


def physical_names(
    accesses: list[TableAccess], routes: list[TableRoute], order: int
) -> list[list[str]]:
    """For each target on a node, a sub-table or "" for each access."""
    if len(accesses) == 1:
        placed = accesses[0].placed
        here = placed.shards_on(order)
        return [
            [placed.sub_tables[at]] for at in members(routes[0].reach & here or here & -here)
        ] or [[""]]
    targets = [[""] * len(accesses)]
    for lane, reach in needed_by_lane(accesses, routes, order).items():
        positions = members(reach)
        count = len(targets) * len(positions)
        if count > _MAX_PRODUCT:
            count = max(len(targets), len(positions))  # each shard is still named
            pairs = [(at % len(targets), at % len(positions)) for at in range(count)]
        else:
            pairs = [divmod(at, len(positions)) for at in range(count)]
        targets = [_with_lane(targets[old], accesses, lane, positions[new]) for old, new in pairs]
    return targets


def _with_lane(
    names: list[str], accesses: list[TableAccess], lane: int, position: int
) -> list[str]:
    names = names.copy()
    for at, access in enumerate(accesses):
        if access.lane == lane:
            names[at] = access.placed.sub_tables[position]
    return names
