"""From a formula over many columns to a Condition on one table's key.

Equalities carry tests between columns, and a child row takes its parent's place. For

    o.user_id = 5 AND i.order_id = o.id        (orders o, order_items i)

the second part ties the hidden key of `i` to `o.user_id`, so `i` gets the condition `= 5`.

What stays imprecise: each key is narrowed by itself, so `a.id < b.id` and `a.id = b.id + 1` say
nothing, and no value is reasoned about except through the key.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from shardroute.model.layout import Table
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.dates import DateColumn
from shardroute.planning.build.formulas import AllOf, AnyOf, Column, Formula, Same, Test, Truth
from shardroute.planning.build.relations import TableSource
from shardroute.planning.catalog import Catalog
from shardroute.planning.run.conditions import ANY_KEY, Both, Condition, Either

Member = TypeVar("Member")

_ROOT_KEY = ""  # the key of a child that does not hold its root's key


def key_of(source: TableSource) -> Column:
    return Column(source.number, source.table.key or _ROOT_KEY)


class Groups(Generic[Member]):
    """Disjoint sets."""

    def __init__(self) -> None:
        self._groups: dict[Member, set[Member]] = {}

    def of(self, member: Member) -> set[Member]:
        return self._groups.get(member) or {member}

    def all(self) -> list[set[Member]]:
        return list({id(group): group for group in self._groups.values()}.values())

    def join(self, first: Member, second: Member) -> None:
        smaller, larger = sorted((self.of(first), self.of(second)), key=len)
        if larger is not smaller:
            larger |= smaller
            self._groups.update(dict.fromkeys([first, second, *smaller], larger))


class Projection:
    def __init__(
        self,
        catalog: Catalog,
        tables: dict[int, TableSource],
        source: TableSource,
        only_from_keys: bool = False,
    ) -> None:
        """`only_from_keys` is for rows being stored, where a value of another type is rounded."""
        self._only_from_keys = only_from_keys
        self._catalog = catalog
        self._tables = tables
        self._key = key_of(source)
        self._column: KeyColumn | None = catalog.placed(source.table).column
        self.names_keys = False  # whether `=` or IN is applied to the key itself

    def condition(self, formula: Formula, ties: tuple[Same, ...] = ()) -> Condition:
        """`ties` are the equalities that hold around the formula."""
        parts = formula.parts if isinstance(formula, AllOf) else [formula]
        ties += ties_in(formula)
        columns = self.tied_to(self._key, ties)
        found = [self._part(part, ties, columns) for part in parts]
        found = [condition for condition in found if condition is not ANY_KEY]
        if len(found) > 1:
            return Both(found)
        return found[0] if found else ANY_KEY

    def _part(self, part: Formula, ties: tuple[Same, ...], columns: set[Column]) -> Condition:
        if isinstance(part, Test):
            return self._test(part) if part.column in columns else ANY_KEY
        if not isinstance(part, AnyOf):
            return part.condition if isinstance(part, Truth) else ANY_KEY
        arms = []
        for arm in part.parts:
            is_simple = isinstance(arm, Test | Truth | AnyOf)
            arms.append(self._part(arm, ties, columns) if is_simple else self.condition(arm, ties))
            if arms[-1] is ANY_KEY:
                return ANY_KEY
        return Either(arms)

    def _test(self, test: Test) -> Condition:
        column = self._column
        if column is None or (
            test.part and not (isinstance(column, DateColumn) and column.is_date())
        ):
            return ANY_KEY
        self.names_keys |= test.column == self._key and test.equals is not None
        is_carried = not self._is_like_key(test.column)
        if is_carried and self._only_from_keys:
            return ANY_KEY
        return test.condition(test.part or column, is_carried)

    def _is_like_key(self, column: Column) -> bool:
        source = self._tables.get(column.source)
        if source is None or source.table.key != column.name:
            return False
        other = self._catalog.placed(source.table).column
        return other is not None and self._column is not None and other.holds_like(self._column)

    def tied_to(self, column: Column, ties: tuple[Same, ...]) -> set[Column]:
        """The columns that have the same value as `column`."""
        if not ties:
            return {column}
        groups: Groups[Column] = Groups()
        for tie in ties:
            groups.join(tie.left, tie.right)
        for first, second in list(self._family_ties(groups)):
            groups.join(first, second)
        return groups.of(column)

    def _family_ties(self, groups: Groups[Column]) -> Iterator[tuple[Column, Column]]:
        for members in groups.all():
            children: dict[tuple[Table, str | None], list[TableSource]] = defaultdict(list)
            sources = [
                (self._tables[c.source], c.name) for c in members if c.source in self._tables
            ]
            for source, name in sources:
                if source.table.parent and source.table.join_key == name:
                    children[source.table.parent, source.table.parent_key].append(source)
            for source, name in sources:
                if (source.table, name) in children:
                    children[source.table, name].append(source)
            for first, *others in children.values():
                yield from ((key_of(first), key_of(other)) for other in others)


def ties_in(formula: Formula) -> tuple[Same, ...]:
    parts = formula.parts if isinstance(formula, AllOf) else [formula]
    return tuple(part for part in parts if isinstance(part, Same))
