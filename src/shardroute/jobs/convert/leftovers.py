"""What the old config does that the written one does not."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from shardroute.jobs.convert.names import replicas_of
from shardroute.jobs.convert.writer import PASSWORD, USER, ConfigWriter, Offer
from shardroute.model.layout import Table
from shardroute.placement.abilities import extra_column_of


class Leftover(NamedTuple):
    code: str
    message: str
    names: tuple[str, ...] = ()  # of the tables, schemas or servers that it concerns


def leftovers(writer: ConfigWriter[Any], chosen: Mapping[Table, Offer[Any]]) -> list[Leftover]:
    old, new = writer.layout.proxy, writer.title
    always = [
        Leftover("users", f"Users, passwords and pools: replace each {USER} and {PASSWORD}."),
        Leftover(
            "hints", f"Hints: {new} does not follow one such as {old.node_hint.format('dn1')}."
        ),
    ]
    return always + [each for each in _concerning(writer, chosen) if each.names]


def _concerning(
    writer: ConfigWriter[Any], chosen: Mapping[Table, Offer[Any]]
) -> Iterator[Leftover]:
    layout, new = writer.layout, writer.title
    tables, schemas = layout.tables(), layout.schemas.values()
    yield Leftover(
        "sequences",
        f"Sequences: set up {new}'s own, above the last value, or each node will number its rows",
        tuple(f"{table.name}.{table.sequence_column}" for table in tables if table.sequence_column),
    )
    if not writer.keeps_default_limit:
        yield Leftover(
            "default-limit",
            "sqlMaxLimit: a SELECT with no LIMIT now returns all its rows",
            tuple(schema.name for schema in schemas if schema.default_limit is not None),
        )
    yield Leftover(
        "parent-lookup",
        "Children that need a lookup of their parent",
        tuple(table.name for table in tables if table.follows_parent and writer.obstacle(table)),
    )
    nodes = writer.names.used_by(schemas).values()
    replicas = {replica for node in nodes for replica in replicas_of(node)}
    if not writer.keeps_standbys:
        yield Leftover(
            "standbys",
            f"Replicas that serve no reads, which {new} would read from",
            tuple(sorted(each.address for each in replicas if not each.serves_reads)),
        )
    yield Leftover(
        "failover",
        f"Failover: {new} does not switch to another server by itself",
        tuple(dict.fromkeys(node.host for node in nodes if replicas_of(node))),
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
        "name-case",
        f"Capitals: {new} may ask a server for a table as the config spells it, so check that "
        "the servers spell it so",
        tuple(table.name for table in tables if table.name != table.name.lower()),
    )
    remarks = {table: offer.remark for table, offer in chosen.items() if offer.domain}
    for remark in dict.fromkeys(filter(None, remarks.values())):
        yield Leftover(
            "rule", remark, tuple(t.name for t, each in remarks.items() if each == remark)
        )
