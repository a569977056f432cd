"""Which table a column's name means, if that is certain.

sqlglot's own `scope` module gives UPDATE and DELETE no scope, and cannot say that a column may or
may not belong to a table whose columns are unknown, which is the usual case here.
"""

from typing import NamedTuple

from sqlglot import exp

from shardroute.planning.build.formulas import Column
from shardroute.planning.build.relations import Relation, RowSource, TableSource, owner


class Cte(NamedTuple):
    node: exp.Expr
    visible: dict[str, "Cte"]


class Scope(NamedTuple):
    """The names that an expression can see."""

    relation: Relation | None
    outer: "Scope | None"
    ctes: dict[str, Cte]

    def within(self, relation: Relation | None) -> "Scope":
        return Scope(relation, self if self.relation or self.outer else None, self.ctes)

    def resolve(self, node: exp.Column) -> Column | None:
        name = node.name.lower()
        source = self.source_named(node) if node.args.get("table") else self._source_with(name)
        return source.column(name) if source and not node.is_star else None

    def source_named(self, node: exp.Column) -> RowSource | None:
        alias, schema = node.table.lower(), node.db.lower()
        named = (
            [leaf for leaf in self.relation.leaves() if leaf.alias == alias]
            if self.relation
            else []
        )
        if schema:
            named = [
                s
                for s in named
                if isinstance(s, TableSource)
                and schema in (s.table.schema.lower(), s.node.db.lower())
            ]
        if len(named) == 1 and named[0].written_alias == node.table:
            return named[0]
        outer = self.outer.source_named(node) if self.outer else None
        if not named:
            return outer
        # Whether `u` can mean `U` depends on the server's lower_case_table_names.
        return named[0] if len(named) == 1 and outer is None else None

    def _source_with(self, name: str) -> RowSource | None:
        relation = self.relation
        if relation and (
            relation.claims(name) or not all(s.is_complete for s in relation.leaves())
        ):
            # If the column is really an outer one, calling it this table's only says less.
            is_sure = self.outer is None or isinstance(relation, RowSource) or relation.claims(name)
            return owner(relation, name) if is_sure else None
        return self.outer._source_with(name) if self.outer else None
