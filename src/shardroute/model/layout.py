"""Where tables live: schemas, tables, nodes and the rules that join them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from shardroute.model.algorithm import Algorithm
from shardroute.model.findings import Severity


class Source(NamedTuple):
    """A place in a config file."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Problem(NamedTuple):
    """Something wrong with a config, and what to do about it."""

    code: str
    severity: Severity
    source: Source
    message: str
    fix: str
    tables: tuple[tuple[str, str], ...] = ()  # the schema and name of each table that it affects

    def __str__(self) -> str:
        return f"{self.source}: {self.message}"


class DataNode(NamedTuple):
    """One database on one host."""

    name: str
    host: str
    database: str
    order: int  # its index in Layout.nodes
    address: str  # the server behind `host`, as host:port and never with credentials


@dataclass(frozen=True)
class Rule:
    name: str
    column: str
    function: str  # the function's name in the config
    class_name: str  # without its package
    algorithm: Algorithm
    source: Source
    function_source: Source


class TableKind(StrEnum):
    SHARDED = "sharded"
    CHILD = "child"  # each row sits with its parent row
    GLOBAL = "global"  # a copy on each node
    SINGLE = "single"  # all on one node
    UNRULED = "unruled"  # several nodes and no rule: every statement goes to all of them


@dataclass(frozen=True, eq=False)
class Table:
    """A logical table. A rule's positions index `sub_tables` if it has any, else `nodes`.

    Column names are in lower case; `name` is as the config spells it.
    """

    name: str
    schema: str
    kind: TableKind
    nodes: tuple[DataNode, ...]
    sub_tables: tuple[str, ...] = ()
    rule: Rule | None = None  # for a child, its root's
    parent: "Table | None" = None
    join_key: str | None = None
    parent_key: str | None = None
    primary_key: str | None = None
    auto_increment: bool = False
    rule_required: bool = False
    takes_default_limit: bool = True
    source: Source | None = None  # None for a table that the config does not list
    fault: str | None = None  # "file:line: cause", if the table cannot be routed

    @property
    def size(self) -> int:
        """How many positions the table has."""
        return len(self.sub_tables or self.nodes)

    @cached_property
    def key(self) -> str | None:
        """The column whose value the rule reads. A child has one only if it holds its root's."""
        if self.parent is not None:
            return self.join_key if self.parent_key == self.parent.key else None
        return self.rule.column if self.rule else None

    @property
    def root(self) -> "Table":
        return self.parent.root if self.parent else self

    def node_at(self, position: int) -> DataNode:
        return self.nodes[0 if self.sub_tables else position]

    def name_at(self, position: int) -> str:
        return self.sub_tables[position] if self.sub_tables else self.name

    def label_at(self, position: int) -> str:
        """What tells a position from the table's others: its sub-table, or else its node."""
        return self.sub_tables[position] if self.sub_tables else self.nodes[position].name

    def problem(self, code: str, severity: Severity, message: str, fix: str) -> Problem:
        source = self.source or Source("", 0)
        return Problem(code, severity, source, message, fix, ((self.schema, self.name),))


@dataclass(frozen=True, eq=False)
class Schema:
    name: str
    tables: Mapping[str, Table]  # by lower-case name, child tables included
    default_node: DataNode | None = None
    default_limit: int | None = None  # the LIMIT that the proxy adds to a SELECT without one
    strips_own_name: bool = False  # whether the proxy removes `name.` before table names


@dataclass(frozen=True, eq=False)
class Layout:
    schemas: Mapping[str, Schema]  # by lower-case name
    nodes: tuple[DataNode, ...]
    release: tuple[int, ...]  # of the proxy, such as (1, 6, 7, 6)
    release_origin: str  # in words: "given", "from version.txt" or "the default"
    timezone: str | None  # an IANA name or a fixed offset such as "GMT+08:00"
    timezone_origin: str
    problems: tuple[Problem, ...] = ()  # all that the loader saw, whether tables suffer or not

    def tables(self) -> list[Table]:
        return [table for schema in self.schemas.values() for table in schema.tables.values()]
