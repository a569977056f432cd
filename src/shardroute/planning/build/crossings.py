"""List the places at which a statement's tables meet, for `run/crossings.py` to judge."""

from shardroute.planning.build.colocation import Colocation
from shardroute.planning.build.relations import Joins, TableSource
from shardroute.planning.run.crossings import Crossing, JoinSides, SubTablesInView, UnionArms


def find_crossings(
    sources: list[TableSource], colocation: Colocation, joins: Joins
) -> list[Crossing]:
    places = {source.number: at for at, source in enumerate(sources)}

    def side(tables: list[TableSource]) -> list[int]:
        return [places[source.number] for source in tables]

    crossings: list[Crossing] = [
        SubTablesInView(source.view, source.table.name)
        for source in sources
        if source.view and source.table.sub_tables
    ]
    for left, right, keeps_left in joins.sides:
        shard, node = colocation.on_one_shard(left + right), colocation.on_one_node(left + right)
        crossings.append(JoinSides(side(left), side(right), keeps_left, shard, node))
    return crossings + [UnionArms([side(arm) for arm in arms]) for arms in joins.unions]
