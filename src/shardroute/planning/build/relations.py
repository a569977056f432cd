"""A statement's FROM clauses and subqueries as a tree, and what each table in it must satisfy.

Each relation gives its `facts`, which hold for every row it yields, and can `collect` its tables
under a *context*, which holds for every row of it that matters. In

    users u LEFT JOIN wallets w ON w.user_id = u.id WHERE u.id = 5

`u` gets `u.id = 5`, and `w` gets that and `w.user_id = u.id`. The ON clause never reaches `u`,
whose rows are kept whether they match or not; and what WHERE says of `w` never reaches `w`, since
dropping a match would leave a row of NULLs in its place.
"""

from collections.abc import Container
from dataclasses import dataclass, field

from sqlglot import exp

from shardroute.model.layout import Table
from shardroute.planning.build.formulas import (
    TRUE,
    Column,
    Formula,
    all_of,
    hidden,
    rejects_null,
)
from shardroute.planning.run.accesses import Role
from shardroute.sql.constants import Constant


@dataclass(slots=True)
class Joins:
    """Pairs of sides whose rows are brought together."""

    tables_collected: int = 0
    # With True, the left side's rows are kept, or judged, whether or not the right has a match.
    sides: list[tuple[list["TableSource"], list["TableSource"], bool]] = field(default_factory=list)

    unions: list[list[list["TableSource"]]] = field(default_factory=list)  # the tables of each arm

    def add(self, left: list["TableSource"], right: list["TableSource"], keeps_left: bool) -> None:
        if right and (left or keeps_left):  # a side of no table still has rows
            self.sides.append((left, right, keeps_left))


class Relation:
    def __init__(self, numbers: range) -> None:
        self.numbers = numbers  # of all the sources in it

    def leaves(self) -> list["RowSource"]:
        raise NotImplementedError

    def claims(self, name: str) -> list["RowSource | None"]:
        """The sources known to have a column. None stands for one that cannot be told."""
        raise NotImplementedError

    def facts(self) -> Formula:
        return TRUE

    def collect(self, context: Formula, joins: Joins) -> list["TableSource"]:
        return []

    def required(self) -> list["RowSource"]:
        """The sources without whose rows this relation has none."""
        return self.leaves()

    def tighten(self, context: Formula) -> None:
        """Turn the outer joins whose rows of NULLs cannot matter into inner ones."""


class RowSource(Relation):
    """Something that has columns. As it stands, nothing is known of them."""

    def __init__(self, numbers: range, alias: str) -> None:
        super().__init__(numbers)
        self.number = numbers.start
        self.alias = alias.lower()
        self.written_alias = alias
        self.known: set[str] = set()
        self.is_complete = False  # whether `known` has all its columns

    def column(self, name: str) -> Column:
        return Column(self.number, name)

    def leaves(self) -> list["RowSource"]:
        return [self]

    def claims(self, name: str) -> list["RowSource | None"]:
        return [self] if name in self.known else []


class SystemTable(RowSource):
    """One of the server's own, which any node answers for itself."""


class TableSource(RowSource):
    def __init__(self, number: int, node: exp.Table, table: Table) -> None:
        super().__init__(range(number, number + 1), node.alias_or_name)
        self.node = node
        self.table = table
        self.context: Formula = TRUE
        # A table is collected after those whose rows decide which of its own matter.
        self.join_order = 0
        self.view = ""  # the view whose text names it, if it is not the statement's
        self.role = Role.READ
        self.is_required = False  # without its rows the statement has none
        self.inserted_keys: dict[str, Constant] = {}  # the constants of INSERT … SELECT
        self.other_names: list[exp.Expr] = []  # its name before a column, or after DELETE

    def collect(self, context: Formula, joins: Joins) -> list["TableSource"]:
        self.context = context
        joins.tables_collected += 1
        self.join_order = joins.tables_collected
        return [self]


class Join(Relation):
    """With `is_outer`, the left side's rows are kept. A RIGHT JOIN is stored turned round."""

    def __init__(self, left: Relation, right: Relation, is_outer: bool) -> None:
        spans = left.numbers, right.numbers
        super().__init__(range(min(s.start for s in spans), max(s.stop for s in spans)))
        self.left = left
        self.right = right
        self.is_outer = is_outer
        self.on: Formula = TRUE
        self.subqueries: list[Subquery] = []
        self.using: Container[str] = ()
        self.is_natural = False

    def leaves(self) -> list[RowSource]:
        return self.left.leaves() + self.right.leaves()

    def required(self) -> list[RowSource]:
        return self.left.required() + ([] if self.is_outer else self.right.required())

    def claims(self, name: str) -> list[RowSource | None]:
        left, right = self.left.claims(name), self.right.claims(name)
        if name not in self.using and not self.is_natural:
            return left + right
        # A shared column has the value of the side that is kept.
        if left or (right and not self.is_outer):
            return left or right
        if name in self.using:
            return [owner(self.left, name)]
        return [None] if right else []

    def facts(self) -> Formula:
        if self.is_outer:
            return self.left.facts()
        return all_of([self.left.facts(), self.right.facts(), self.on])

    def tighten(self, context: Formula) -> None:
        self.is_outer = self.is_outer and not rejects_null(context, self.right.numbers)
        inner = all_of([context, self.on])
        self.left.tighten(context if self.is_outer else inner)
        self.right.tighten(self.on if self.is_outer else inner)

    def collect(self, context: Formula, joins: Joins) -> list[TableSource]:
        if self.is_outer:
            context = hidden(context, self.right.numbers)
        matched = all_of([context, self.on])
        left_facts, right_facts = self.left.facts(), self.right.facts()
        left = self.left.collect(
            context if self.is_outer else all_of([matched, right_facts]), joins
        )
        right = self.right.collect(all_of([matched, left_facts]), joins)
        joins.add(left, right, self.is_outer)
        both = all_of([matched, left_facts, right_facts])
        return with_subqueries(left + right, [(s, both) for s in self.subqueries], joins)


def owner(relation: Relation, name: str) -> RowSource | None:
    """The source of a column that the relation is known to have."""
    claims = relation.claims(name) or [leaf for leaf in relation.leaves() if not leaf.is_complete]
    return claims[0] if len(claims) == 1 else None


@dataclass(slots=True)
class Tie:
    """A column outside a query that has the value of one of its outputs."""

    column: Column
    name: str | None
    position: int | None


class Query:
    """A SELECT or a set operation. As it stands, one that reads no table."""

    def __init__(self) -> None:
        self.names: list[str] = []  # of the outputs that come before any `*`
        self.has_star = False
        self.has_unknown_names = False  # such as an alias in quotes, which the shape does not hold

    def known_names(self) -> set[str]:
        return set(self.names)

    def facts(self, ties: list[Tie]) -> Formula:
        return TRUE

    def collect(self, context: Formula, ties: list[Tie], joins: Joins) -> list[TableSource]:
        return []


@dataclass(slots=True)
class Subquery:
    """A subquery in an expression. `ties` are set if only its rows that match them matter."""

    query: Query
    numbers: range
    ties: list[Tie] = field(default_factory=list)


def with_subqueries(
    found: list[TableSource], subqueries: list[tuple[Subquery, Formula]], joins: Joins
) -> list[TableSource]:
    for subquery, context in subqueries:
        # What the clause learnt from the subquery must not come back to filter it.
        more = subquery.query.collect(hidden(context, subquery.numbers), subquery.ties, joins)
        joins.add(found, more, True)
        found = found + more
    return found
