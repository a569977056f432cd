"""What the loader keeps for the prediction."""

from dataclasses import dataclass
from typing import NamedTuple

from shardroute.model.layout import DataNode, ProxyFacts, Rule, Schema, Table

# The names of a table's two rules.
DATABASE_STRATEGY = "databaseStrategy"
TABLE_STRATEGY = "tableStrategy"


class Strategy(NamedTuple):
    """One of a table's two levels."""

    rule: Rule
    kind: str  # "standard", "complex" or "hint"
    columns: tuple[str, ...]  # in lower case; the rule has only those that its algorithm reads
    allows_ranges: bool = False  # of an inline algorithm
    needs_all_columns: bool = False  # of COMPLEX_INLINE
    dates: tuple[int, int] = (0, 0)  # an INTERVAL's lower and upper end


@dataclass(frozen=True)
class TableFacts(ProxyFacts):
    """Of a table under the sharding rule."""

    strategies: tuple[Strategy, ...]
    bound_to: frozenset[str] = frozenset()  # in lower case, with its own name
    auditors: frozenset[str] = frozenset()  # those that demand a condition on a key
    may_skip_audit: bool = False


@dataclass(frozen=True)
class SchemaFacts(ProxyFacts):
    nodes: dict[str, DataNode]  # by the name of a source, a group, or a group's member
    groups: frozenset[str]
    single_nodes: tuple[DataNode, ...]  # where a table that is not listed may be
    finds_single_tables: bool  # whether 5.5 looks for such a table there
    unpredicted: str  # why the route of 5.5 says nothing of this database, or ""


def facts_of(table: Table) -> TableFacts | None:
    return table.facts if isinstance(table.facts, TableFacts) else None


def schema_facts(schema: Schema) -> SchemaFacts:
    assert isinstance(schema.facts, SchemaFacts)
    return schema.facts
