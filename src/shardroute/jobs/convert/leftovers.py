"""What the old config does that the written one does not."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from shardroute.jobs.convert.target import PASSWORD, USER, Offer, Target
from shardroute.model.layout import Table, TableKind
from shardroute.placement.abilities import extra_column_of


class Leftover(NamedTuple):
    code: str
    message: str
    names: tuple[str, ...] = ()  # of the tables, schemas or servers that it concerns


def leftovers(target: Target[Any], chosen: Mapping[Table, Offer[Any]]) -> list[Leftover]:
    old, new = target.layout.proxy, target.title
    always = [
        Leftover("users", f"Users, passwords and pools: replace each {USER} and {PASSWORD}."),
        Leftover(
            "hints", f"Hints: {new} does not follow one such as {old.node_hint.format('dn1')}."
        ),
    ]
    return always + [each for each in _concerning(target, chosen) if each.names]


def _concerning(target: Target[Any], chosen: Mapping[Table, Offer[Any]]) -> Iterator[Leftover]:
    layout, new = target.layout, target.title
    tables, schemas = layout.tables(), layout.schemas.values()
    yield Leftover(
        "sequences",
        f"Sequences: set up {new}'s own, above the last value, or each node will number its rows",
        tuple(f"{table.name}.{table.sequence_column}" for table in tables if table.sequence_column),
    )
    if not target.keeps_default_limit:
        yield Leftover(
            "default-limit",
            "sqlMaxLimit: a SELECT with no LIMIT now returns all its rows",
            tuple(schema.name for schema in schemas if schema.default_limit is not None),
        )
    yield Leftover(
        "parent-lookup",
        "Children that need a lookup of their parent",
        tuple(table.name for table in tables if table.follows_parent and target.obstacle(table)),
    )
    nodes = target.names.used_by(schemas).values()
    replicas = {replica for node in nodes for replica in node.replicas}
    if not target.keeps_standbys:
        yield Leftover(
            "standbys",
            f"Replicas that serve no reads, which {new} would read from",
            tuple(sorted(each.address for each in replicas if not each.serves_reads)),
        )
    yield Leftover(
        "failover",
        f"Failover: {new} does not switch to another server by itself",
        tuple(dict.fromkeys(node.host for node in nodes if node.replicas)),
    )
    yield Leftover(
        "extra-column",
        f"The column that {layout.proxy.title} adds to each row is no longer filled in",
        tuple(
            f"{table.name}.{column.name}"
            for table in tables
            for rule in table.rules
            if (column := extra_column_of(rule.algorithm))
        ),
    )
    yield Leftover(
        "unruled",
        "Tables on several nodes with no rule are now global, so a read sees only one node's rows",
        tuple(
            each.name for each in tables if each.kind is TableKind.UNRULED and not each.sub_tables
        ),
    )
    remarks = {table: offer.remark for table, offer in chosen.items() if offer.domain}
    for remark in dict.fromkeys(filter(None, remarks.values())):
        yield Leftover(
            "rule", remark, tuple(t.name for t, each in remarks.items() if each == remark)
        )
