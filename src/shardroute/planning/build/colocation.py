"""Find the tables whose matching rows are on the same shard.

    orders o JOIN users u ON u.id = o.user_id        both placed by one function over one list

puts `o` and `u` in one group, so each shard can join its own rows.
"""

from shardroute.model.layout import Rule
from shardroute.planning.build.formulas import Column
from shardroute.planning.build.projection import ROOT_KEY, Groups, tied_to, ties_in
from shardroute.planning.build.relations import TableSource


def colocate(tables: dict[int, TableSource]) -> dict[int, int]:
    """The group of each table, by their numbers."""
    together: Groups[int] = Groups()
    for source in tables.values():
        ties = ties_in(source.context)
        if not ties or not source.table.rules:
            continue
        tied = {
            column: tied_to(tables, column, ties)
            for rule in source.table.rules
            for column in _columns(source, rule)
        }
        others = {column.source for columns in tied.values() for column in columns} & tables.keys()
        partners = [tables[n] for n in others if _are_colocated(source, tables[n], tied)]
        # Only the first: that this table's rows match two others does not bring those together.
        first = min(partners, key=lambda other: other.join_order, default=source)
        together.join(source.number, first.number)
    return {number: min(together.of(number)) for number in tables}


def _are_colocated(
    first: TableSource, second: TableSource, tied: dict[Column, set[Column]]
) -> bool:
    ours, theirs = first.table, second.table
    if len(ours.rules) != len(theirs.rules) or ours.size != theirs.size:
        return False
    for own, other in zip(ours.rules, theirs.rules, strict=True):
        if own.shards_by_token != other.shards_by_token or not _agree(
            first, own, second, other, tied
        ):
            return False
    return ours.shards is theirs.shards or all(
        a.node == b.node for a, b in zip(ours.shards, theirs.shards, strict=True)
    )


def _agree(
    first: TableSource, own: Rule, second: TableSource, other: Rule, tied: dict[Column, set[Column]]
) -> bool:
    """Whether two rules give the same token to rows that match."""
    ours, theirs = _columns(first, own), _columns(second, other)
    if not ours or len(ours) != len(theirs) or not own.places_like(other):
        return False
    return all(b in tied[a] for a, b in zip(ours, theirs, strict=True))


def _columns(source: TableSource, rule: Rule) -> list[Column]:
    names = (source.table.keys or (ROOT_KEY,)) if source.table.parent else rule.columns
    return [Column(source.number, name) for name in names]
