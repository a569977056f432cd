"""SELECTs, set operations and derived tables, and how conditions pass through their outputs.

    (SELECT id AS k FROM users) x WHERE x.k = 5

ties `x.k` to `users.id`, so the test reaches `users`. LIMIT, or grouping by other columns, cuts
that tie.
"""

from shardroute.planning.build.formulas import TRUE, AnyOf, Column, Formula, Same, all_of, hidden
from shardroute.planning.build.relations import (
    Joins,
    Query,
    Relation,
    RowSource,
    Subquery,
    TableSource,
    Tie,
    owner,
    with_subqueries,
)


class Block(Query):
    """One SELECT, UPDATE or DELETE."""

    def __init__(self, relation: Relation | None = None) -> None:
        super().__init__()
        self.relation = relation
        self.where: Formula = TRUE
        self.outputs: list[Column | None] = []  # beside `names`
        self.later_outputs: dict[str, Column | None] = {}  # after a `*`
        self.stars: list[Relation] = []
        self.group_keys: set[Column] | None = None  # None if rows are not grouped
        # Rows that no input row gave: COUNT(*) of nothing, and the totals of WITH ROLLUP.
        self.invents_rows = False
        self.counts_rows = False  # with ROWNUM() or a variable, so no row may be dropped early
        # If not None, filtering the input on any other column changes the rows that remain.
        self.filterable: set[Column] | None = None
        self.row_subqueries: list[Subquery] = []
        self.result_subqueries: list[Subquery] = []

    def known_names(self) -> set[str]:
        starred = (leaf.known for star in self.stars for leaf in star.leaves())
        return set(self.names).union(self.later_outputs, *starred)

    def output(self, name: str | None, position: int | None) -> Column | None:
        if position is not None:
            return self.outputs[position] if position < len(self.outputs) else None
        if name is None:
            return None
        if name in self.names:
            return self.outputs[self.names.index(name)]
        if name in self.later_outputs:
            return self.later_outputs[name]
        claims = [source for star in self.stars for source in star.claims(name)]
        if not claims and len(self.stars) == 1:
            claims = [owner(self.stars[0], name)]
        return claims[0].column(name) if len(claims) == 1 and claims[0] else None

    def _links(self, ties: list[Tie], allowed: set[Column] | None) -> list[Formula]:
        links: list[Formula] = []
        for tie in ties:
            inner = self.output(tie.name, tie.position)
            if inner and all(
                inner in limit for limit in (allowed, self.group_keys) if limit is not None
            ):
                links.append(Same(tie.column, inner, False))
        return links

    def facts(self, ties: list[Tie]) -> Formula:
        if self.invents_rows:
            return TRUE
        links = self._links(ties, None)
        return all_of([*links, self.where, self.relation.facts() if self.relation else TRUE])

    def collect(self, context: Formula, ties: list[Tie], joins: Joins) -> list[TableSource]:
        links = [] if self.invents_rows else self._links(ties, self.filterable)
        rows = all_of([context, *links, self.where])
        found = self.relation.collect(rows, joins) if self.relation else []
        if not self.row_subqueries and not self.result_subqueries:
            return found
        rows = all_of([rows, self.relation.facts() if self.relation else TRUE])
        subqueries = [(subquery, rows) for subquery in self.row_subqueries]
        later = [(subquery, context) for subquery in self.result_subqueries]
        return with_subqueries(found, [*subqueries, *later], joins)


class Compound(Query):
    """A set operation, or a query in parentheses with a LIMIT of its own."""

    def __init__(self, arms: list[Query], is_union: bool, has_limit: bool) -> None:
        super().__init__()
        self.names, self.has_star = arms[0].names, arms[0].has_star
        self.has_unknown_names = arms[0].has_unknown_names
        self.arms = arms
        self.is_union = is_union
        self.has_limit = has_limit
        self.is_recursive = False

    def known_names(self) -> set[str]:
        return self.arms[0].known_names()

    def _ties_of(self, arm: Query, ties: list[Tie]) -> list[Tie]:
        """Only the first arm's names count. The others line up by position."""
        if arm is self.arms[0] or _is_same_star(self.arms[0], arm):
            return ties
        return [
            Tie(
                tie.column,
                None,
                self.names.index(tie.name) if tie.name in self.names else tie.position,
            )
            for tie in ties
        ]

    def facts(self, ties: list[Tie]) -> Formula:
        return AnyOf([arm.facts(self._ties_of(arm, ties)) for arm in self.arms])

    def collect(self, context: Formula, ties: list[Tie], joins: Joins) -> list[TableSource]:
        found: list[TableSource] = []
        arms: list[list[TableSource]] = []
        for arm in self.arms:
            more = arm.collect(context, [] if self.has_limit else self._ties_of(arm, ties), joins)
            if arms and not self.is_union:
                joins.add(found.copy(), more, True)
            found += more
            arms.append(more)
        if self.is_union and len(arms) > 1:
            joins.unions.append(arms)
        if self.is_recursive:  # the rows of any arm can lead to those of any other
            joins.add(found.copy(), found.copy(), False)
        return found


def _is_same_star(first: Query, other: Query) -> bool:
    """Whether both are `SELECT * FROM` one same table."""
    tables = []
    for query in first, other:
        if isinstance(query, Block) and not query.names and not query.later_outputs:
            tables += [
                s.table for s in query.stars if isinstance(s, TableSource) and len(query.stars) == 1
            ]
    return len(tables) == 2 and tables[0] is tables[1]


class Derived(RowSource):
    """A subquery in FROM, or one use of a CTE."""

    def __init__(self, numbers: range, alias: str, query: Query, names: list[str]) -> None:
        super().__init__(numbers, alias)
        self.query = query
        self._names = names
        self.known = set(names) or query.known_names()
        self.is_complete = bool(names) or not (query.has_star or query.has_unknown_names)
        self.is_view = False
        self._ties: dict[str, Tie] = {}

    def column(self, name: str) -> Column:
        column = Column(self.number, name)
        if not self._names:
            self._ties[name] = Tie(column, name, None)
        elif name in self._names:
            self._ties[name] = Tie(column, None, self._names.index(name))
        return column

    def facts(self) -> Formula:
        return self.query.facts(list(self._ties.values()))

    def collect(self, context: Formula, joins: Joins) -> list[TableSource]:
        inner = self.numbers[1:]
        return self.query.collect(hidden(context, inner), list(self._ties.values()), joins)
