"""One SELECT with its tables: what its columns hold, and whether its groups are whole."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from sqlglot import exp

from shardroute.placement.tables import PlacedTable
from shardroute.proxies.mycat.prediction.expressions import bare, call_name, is_literal, slot
from shardroute.proxies.mycat.prediction.literals import Cut, CutOfLimit
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.results.traits import (
    Traits,
    column_traits,
    computed_traits,
    is_spread,
)
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.sql.constants import Fixed, Slot
from shardroute.sql.parser import slot_of

_NULL_REJECTING = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between, exp.Like)


class SelectBlock:
    def __init__(
        self,
        view: SchemaView,
        premises: Premises,
        select: exp.Select,
        outer: "SelectBlock | None" = None,
    ) -> None:
        self.view = view
        self.premises = premises
        self.select = select
        self.names = [self._name_of(item).lower() for item in select.expressions]
        self.outer = outer  # the block whose columns it can name
        self.tables: dict[str, PlacedTable | None] = {}  # by alias; None for all but a listed one
        self.derived: dict[str, list[SelectBlock]] = {}  # by alias, each arm
        self._optional: set[str] = set()  # an outer join may fill these with NULL
        self._using: set[str] = set()
        self._owners: dict[str, str | None] = {}  # by the name of a bare column
        self._conditions = conjuncts(select.args.get("where"))
        if source := select.args.get("from_"):
            self._add(source.this, select.args.get("joins") or [])
        group = select.args.get("group")
        self.rolls_up = bool(group and group.args.get("rollup"))
        self.groups = [self.meaning(term) for term in group.expressions] if group else []

    def _name_of(self, item: exp.Expr) -> str:
        """An alias may be a string, which is no part of the shape."""
        name = item.alias_or_name
        return self.text_of(exp.Literal.string(name)) if item.alias.startswith("$[") else name

    def text_of(self, node: exp.Expr) -> str:
        """That of a string, or "" for anything else."""
        number = slot_of(node) if isinstance(node, exp.Literal) and node.is_string else None
        text = None if number is None else self.premises.value(Slot(number))
        return text if isinstance(text, str) else ""

    def cut_of(self, query: exp.Expr) -> object:
        """The `Cut` of a query's LIMIT, or else of the one that Mycat may add."""
        parts = [query.args.get(name) for name in ("offset", "limit")]
        numbers = [Fixed(0) if part is None else Slot(slot(part.expression)) for part in parts]
        return self.premises.value(CutOfLimit(*numbers)) if parts[1] else Cut.SOME

    @cached_property
    def cut(self) -> object:
        return self.cut_of(self.select)

    def _add(self, source: exp.Expr, joins: list[exp.Join]) -> None:
        inner = source.unnest()
        if isinstance(inner, exp.Query):
            self.tables[source.alias.lower()] = None
            self.derived[source.alias.lower()] = [
                SelectBlock(self.view, self.premises, arm) for arm in arms_of(inner)
            ]
        else:
            self.tables[inner.alias_or_name.lower()] = self.view.table(inner.name.lower())
            joins = [*(inner.args.get("joins") or []), *joins]
        for join in joins:
            before = set(self.tables)
            self._add(join.this, [])
            self._using |= {name.name.lower() for name in join.args.get("using") or []}
            if join.side:
                self._optional |= before if join.side == "RIGHT" else self.tables.keys() - before
            else:
                self._conditions += conjuncts(join.args.get("on"))

    @cached_property
    def is_spread(self) -> bool:
        """Whether each node has rows of its own for it."""
        arms = [arm for arms in self.derived.values() for arm in arms]
        tables = [placed for placed in self.tables.values() if placed]
        return any(map(is_spread, tables)) or any(arm.is_spread for arm in arms)

    @cached_property
    def aggregates(self) -> list[exp.Expr]:
        return aggregates_in(self.select)

    def meaning(self, term: exp.Expr) -> exp.Expr:
        """What a term of GROUP BY, HAVING or ORDER BY stands for: it may be an alias or a place."""
        term = bare(term.this if isinstance(term, exp.Ordered) else term)
        items = self.select.expressions
        if isinstance(term, exp.Literal) and slot_of(term) is None and term.is_int:
            return next((bare(item.unalias()) for item in items[int(term.this) - 1 :]), term)
        if isinstance(term, exp.Column) and not term.table and term.name.lower() in self.names:
            return bare(items[self.names.index(term.name.lower())].unalias())
        return term

    def tables_under(self, star: exp.Expr) -> list[str]:
        """The aliases that `*` or `u.*` stands for."""
        return [star.table.lower()] if isinstance(star, exp.Column) else [*self.tables]

    def columns_of(self, alias: str) -> tuple[list[str], bool]:
        """The names that a table is known to have, and whether those are all."""
        placed = self.tables[alias]
        if placed is None:
            names = self.derived[alias][0].names if alias in self.derived else []
            return [name for name in names if name != "*"], bool(names) and "*" not in names
        table = placed.table
        if definition := self.view.catalog.definition(table):
            return definition.inserted_columns, True
        return [*filter(None, {table.primary_key, *table.placing_columns})], False

    def alias_of(self, column: exp.Column) -> str | None:
        """That of the column's table, if it is known to be one of this block's."""
        if column.table:
            return column.table.lower() if column.table.lower() in self.tables else None
        name = column.name.lower()
        if name not in self._owners:
            self._owners[name] = self._owner_of(name)
        return self._owners[name]

    def _owner_of(self, name: str) -> str | None:
        possible = []
        for alias in self.tables:
            names, are_all = self.columns_of(alias)
            if name in names:
                return alias
            possible += [] if are_all else [alias]
        if len(possible) > 1:  # a bare name would be ambiguous if a second table had it
            possible = [alias for alias in possible if (alias, name) in self._qualified]
        return possible[0] if len(possible) == 1 else None

    @cached_property
    def _qualified(self) -> set[tuple[str, str]]:
        columns = (part for part in own_parts(self.select) if isinstance(part, exp.Column))
        return {(column.table.lower(), column.name.lower()) for column in columns}

    def traits(self, node: exp.Expr) -> Traits:
        node = bare(node)
        if not isinstance(node, exp.Column):
            return computed_traits(node, self.traits, self.text_of)
        alias = self.alias_of(node)
        if alias is None:
            return Traits()
        traits = self._traits_in(alias, node.name.lower())._replace(alias=alias)
        if not traits.is_nullable and alias not in self._optional:
            return traits
        if self.signature(node) in self._never_null:
            return traits._replace(is_nullable=False)
        if alias in self._optional:  # any node may have rows without a match
            return traits._replace(is_nullable=True, placement=None, is_unique=False)
        return traits

    def _traits_in(self, alias: str, name: str) -> Traits:
        if placed := self.tables[alias]:
            return column_traits(placed.table, self.view.catalog.definition(placed.table), name)
        arms = self.derived.get(alias)
        if not arms:
            return Traits()
        names = arms[0].names
        if name not in names:  # it comes through a star
            return agreed([arm.output(exp.column(name)) for arm in arms])
        return agreed([arm.output_at(names.index(name)) for arm in arms])

    def output(self, node: exp.Expr) -> Traits:
        """An item's traits, for the query that reads this one."""
        traits = self.traits(node)
        return traits._replace(is_unique=Ties(self, [node]).are_broken() and not traits.is_nullable)

    def output_at(self, position: int) -> Traits:
        items = self.select.expressions
        return self.output(items[position].unalias()) if position < len(items) else Traits()

    @cached_property
    def _never_null(self) -> set[Hashable]:
        tested: list[exp.Expr] = []
        for condition in self._conditions:
            if isinstance(condition, _NULL_REJECTING):
                tested += condition.iter_expressions()
            elif isinstance(condition, exp.Not) and isinstance(condition.this, exp.Is):
                tested.append(condition.this.this)
        return set(map(self.signature, tested))

    def is_same(self, first: exp.Expr, second: exp.Expr) -> bool:
        return self.signature(first) == self.signature(second)

    def signature(self, node: exp.Expr) -> Hashable:
        """Equal for expressions that differ at most in their literals and spelling."""
        node = bare(node)
        if not isinstance(node, exp.Column):
            return node.key, call_name(node), *map(self.signature, node.iter_expressions())
        name = node.name.lower()
        return name if name in self._using else (self.alias_of(node) or node.table.lower(), name)

    @cached_property
    def equals(self) -> dict[Hashable, list[Hashable]]:
        """By a signature, those that have the same value in every row."""
        equals: dict[Hashable, list[Hashable]] = {}
        for own, other in self._equalities:
            equals.setdefault(self.signature(own), []).append(self.signature(other))
        return equals

    @cached_property
    def _equalities(self) -> list[tuple[exp.Expr, exp.Expr]]:
        tests = [one for one in self._conditions if isinstance(one, (exp.EQ, exp.NullSafeEQ))]
        pairs = [(bare(test.this), bare(test.expression)) for test in tests]
        return pairs + [(second, first) for first, second in pairs]

    @cached_property
    def is_correlated(self) -> bool:
        """Whether it reads only rows that sit with a row of the query around it."""
        return self.outer is not None and any(
            self.traits(own).placement
            and isinstance(other, exp.Column)
            and self.alias_of(other) is None
            for own, other in self._equalities
        )

    def are_whole(self, terms: list[exp.Expr]) -> bool:
        """Whether rows that agree on these terms share a shard."""
        pinned = [own for own, other in self._equalities if is_literal(other)]
        columns = [bare(term) for term in (*terms, *pinned)]
        traits = [self.traits(column) for column in columns]
        if any(one.placement for one in traits):
            return True
        named = {
            (one.alias, column.name.lower()) for one, column in zip(traits, columns, strict=True)
        }
        for alias, placed in self.tables.items():
            definition = placed and is_spread(placed) and self.view.catalog.definition(placed.table)
            for key in (definition.primary_key, *definition.unique_keys) if definition else ():
                if key and all((alias, name) in named for name in key):
                    return True
        return False

    @cached_property
    def has_whole_groups(self) -> bool:
        return bool(self.groups) and not self.rolls_up and self.are_whole(self.groups)


class Ties:
    """What else two rows of a block's result agree on, if they agree on some terms."""

    def __init__(self, block: SelectBlock, terms: Iterable[exp.Expr] = ()) -> None:
        self._block = block
        self._values: set[Hashable] = set()
        self._tables: set[str | None] = set()  # those whose row is fixed by a unique column
        self._open_groups = block.groups[::-1]
        for term in terms:
            self.add(term)

    def add(self, term: exp.Expr) -> None:
        signature, traits = self._block.signature(term), self._block.traits(term)
        self._values.update([signature], self._block.equals.get(signature, []))
        if traits.is_unique:
            self._tables.add(traits.alias)

    def fix(self, other: exp.Expr) -> bool:
        if self._block.signature(other) in self._values:
            return True
        aliases = {self._block.alias_of(column) for column in other.find_all(exp.Column)}
        return aliases <= self._tables and not aggregates_in(other)

    def are_broken(self) -> bool:
        """Whether no two rows agree on all the terms."""
        if not self._block.groups:
            return len(self._block.tables) == 1 and bool(self._tables)
        while self._open_groups and self.fix(self._open_groups[-1]):
            self._open_groups.pop()
        return not self._open_groups


def agreed(arms: list[Traits]) -> Traits:
    """The traits of a column that each arm of a UNION fills."""
    if len(arms) == 1:
        return arms[0]
    placement = arms[0].placement if len({arm.placement for arm in arms}) == 1 else None
    is_nullable = any(arm.is_nullable for arm in arms)
    return arms[0]._replace(placement=placement, is_nullable=is_nullable, is_unique=False)


def arms_of(query: exp.Expr) -> list[exp.Select]:
    found = query.dfs(prune=lambda node: isinstance(node, (exp.Select, exp.Order, exp.Limit)))
    return [node for node in found if isinstance(node, exp.Select)]


def conjuncts(clause: exp.Expr | None) -> list[exp.Expr]:
    found, stack = [], [clause] if clause else []
    while stack:
        node = bare(stack.pop())
        if isinstance(node, (exp.And, exp.Where)):
            stack += node.iter_expressions()
        else:
            found.append(node)
    return found


def own_parts(node: exp.Expr) -> Iterator[exp.Expr]:
    """Those that are in no query below it, and those queries themselves."""
    return node.dfs(prune=lambda part: part is not node and isinstance(part, exp.Query))


def aggregates_in(node: exp.Expr) -> list[exp.Expr]:
    """The calls that fold a group's rows, which those with OVER do not."""
    return [
        part
        for part in own_parts(node)
        if (isinstance(part, exp.AggFunc) or call_name(part) == "json_arrayagg")
        and not isinstance(part, exp.AnyValue)
        and not (isinstance(part.parent, exp.Window) and part.arg_key == "this")
    ]
