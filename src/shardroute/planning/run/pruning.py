"""From what a statement asks of a table's keys to the shards that can hold its rows."""

# mypyc: compile

from typing import Final

from mypy_extensions import mypyc_attr

from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.keysets import EVERYTHING, KeySet, common
from shardroute.placement.tables import PlacedTable
from shardroute.planning.run.conditions import ANY_KEY, Condition
from shardroute.sql.bound import BoundStatement

NO_MORE_KEYS: Final[list[KeySet]] = []


@mypyc_attr(acyclic=True, free_list_len=1)
class TableRoute:
    """One table of a statement: the keys that it needs, and their shards."""

    def __init__(
        self, placed: PlacedTable, keys: KeySet, more_keys: list[KeySet], reach: int
    ) -> None:
        self.placed: Final = placed
        self.keys: Final = keys  # of the first key column; most tables have no other
        self.more_keys: Final = more_keys
        self.reach: Final = reach

    def nodes(self) -> int:
        return self.placed.nodes_of(self.reach)

    def keys_at(self, index: int) -> KeySet:
        """Of `placed.keys[index]`."""
        if index == 0:
            return self.keys
        return self.more_keys[index - 1] if self.more_keys else self.keys

    def by_column(self) -> list[tuple[KeyColumn, KeySet]]:
        return [(key.column, self.keys_at(at)) for at, key in enumerate(self.placed.keys)]

    def waits_for(self) -> str:
        """What it would shrink with, or ""."""
        for at, key in enumerate(self.placed.keys):
            keys = self.keys_at(at)
            if keys.waits_for or (key.column.waits_for and keys.is_finite()):
                return keys.waits_for or key.column.waits_for
        return self.keys.waits_for

    def names_keys(self) -> bool:
        """Whether some rule is given its values one by one, now or at run time."""
        keys = self.placed.keys
        count = 0
        for at in range(len(keys) or 1):
            if self.keys_at(at).is_finite() or self.keys_at(at).waits_for:
                # A private class on several columns may need only one of them.
                if not keys or keys[at].rules or keys[at].column.waits_for:
                    return True
                count += 1
        return count > 0 and count == len([key for key in keys if not key.rules])


class Pruner:
    """What one AND says: a condition on each key, and the ORs in it that test several keys."""

    def __init__(
        self, conditions: list[Condition], choices: list[list["Pruner"]], is_strict: bool
    ) -> None:
        self.conditions: Final = conditions  # one even for a table with no key, for `1 = 0`
        self.choices: Final = choices
        self.is_strict: Final = is_strict  # the statement names its keys, so each must have a node

    def narrows(self) -> bool:
        return self.tested_keys() != 0 or bool(self.choices)

    def tested_keys(self) -> int:
        tested = sum([1 << at for at, each in enumerate(self.conditions) if each is not ANY_KEY])
        for arms in self.choices:
            for arm in arms:
                tested |= arm.tested_keys()
        return tested

    def prune(self, placed: PlacedTable, bound: BoundStatement) -> TableRoute:
        reach = placed.hinted_reach(bound.hint)
        if len(self.conditions) > 1:
            keysets = [condition.keys(bound) for condition in self.conditions]
            reach = self._reach(placed, keysets, bound, reach)
            return TableRoute(placed, keysets[0], keysets[1:], reach)
        keys = self.conditions[0].keys(bound)
        if placed.key is not None:
            reach = placed.key.reach(keys, bound, self.is_strict, reach)
        return TableRoute(placed, keys, NO_MORE_KEYS, 0 if keys.is_empty() else reach)

    def _reach(
        self, placed: PlacedTable, keysets: list[KeySet], bound: BoundStatement, reach: int
    ) -> int:
        for at, key in enumerate(placed.keys):
            reach = key.reach(keysets[at], bound, self.is_strict, reach)
        for rule in placed.composite_rules:
            reach &= rule.reach_of_product([keysets[placed.index_of(c)] for c in rule.columns])
        for arms in self.choices:
            united = 0
            for arm in arms:
                if united != reach:
                    united |= arm._reach(placed, arm._within(keysets, bound), bound, reach)
            reach = united
        return reach

    def _within(self, around: list[KeySet], bound: BoundStatement) -> list[KeySet]:
        keysets: list[KeySet] = []
        for at, condition in enumerate(self.conditions):
            own = condition.keys(bound)
            keysets.append(around[at] if own is EVERYTHING else common(own, around[at]))
        return keysets


def every_row(placed: PlacedTable) -> Pruner:
    return Pruner([ANY_KEY] * (len(placed.keys) or 1), [], False)
