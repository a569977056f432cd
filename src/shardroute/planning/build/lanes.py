"""Choose which mentions of tables take the same position in each target.

    SELECT id FROM clicks UNION ALL SELECT id FROM clicks

names `clicks_0` twice in one target and `clicks_1` twice in the next, so each row comes twice. Only
tables that are joined without being co-located are combined in every way.
"""

from shardroute.planning.build.colocation import Colocation, lie_alike
from shardroute.planning.build.projection import Groups
from shardroute.planning.build.relations import Joins, TableSource


def choose_lanes(sources: list[TableSource], colocation: Colocation, joins: Joins) -> list[int]:
    """The lane of each table."""
    if not any(source.table.sub_tables for source in sources):
        return [source.number for source in sources]
    lanes: Groups[int] = Groups()
    mentions: dict[int, int] = {}
    for source in sources:
        lanes.join(source.number, colocation.group(source))
        # The uses of a CTE share their text, and so their physical names.
        lanes.join(source.number, mentions.setdefault(id(source.node), source.number))
    partners: dict[int, set[int]] = {source.number: set() for source in sources}
    for left, right, _ in joins.sides:
        for near, far in ((left, right), (right, left)):
            for source in near:
                partners[source.number].update(other.number for other in far)
    leaders: list[TableSource] = []
    for source in sources:
        joined = set().union(*(partners[number] for number in lanes.of(source.number)))
        for leader in leaders:
            if lie_alike(leader.table, source.table) and joined.isdisjoint(lanes.of(leader.number)):
                lanes.join(leader.number, source.number)
                break
        else:
            leaders.append(source)
    return [min(lanes.of(source.number)) for source in sources]
