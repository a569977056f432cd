"""Key conditions as ShardingSphere finds them, and what it makes of those in one AND."""

# mypyc: compile

from typing import Final

from shardroute.model.layout import Table
from shardroute.proxies.shardingsphere.facts import facts_of
from shardroute.proxies.shardingsphere.prediction import causes
from shardroute.proxies.shardingsphere.prediction.causes import Cause, RefusedError
from shardroute.proxies.shardingsphere.prediction.values import ABSENT, Operand, identity, order
from shardroute.sql.bound import BoundStatement

LIST: Final = "in"
BETWEEN: Final = "between"


class KeyCondition:
    """`sign` is LIST, BETWEEN, or one of < <= > >=. It belongs to a table's name, not an alias."""

    def __init__(self, table: Table, column: str, sign: str, operands: list[Operand]) -> None:
        self.table: Final = table
        self.column: Final = column
        self.sign: Final = sign
        self.operands: Final = operands
        self.misreading: Cause | None = None  # if it is not what the SQL says
        self.is_in_join = False
        self.holds_text: bool | None = (
            None  # None unless the column is known to hold text or numbers
        )

    def values(self, bound: BoundStatement) -> list[object]:
        if len(self.operands) == 1:
            return self.operands[0].values(bound)
        return [value for operand in self.operands for value in operand.values(bound)]


class KeyValues:
    """A list of one column's values or, if that is None, a range. An open end is None."""

    def __init__(self, table: Table, column: str, listed: list[object] | None) -> None:
        self.table: Final = table
        self.column: Final = column
        self.listed = listed
        self.low: object = None
        self.high: object = None
        self.excludes_low = False
        self.excludes_high = False

    def keep(self, values: list[object]) -> None:
        if self.listed is None:
            self.listed = values
        else:
            kept = {identity(value) for value in values}
            self.listed = [value for value in self.listed if identity(value) in kept]

    def raise_low(self, value: object, excludes: bool) -> None:
        change = 1 if self.low is None else order(value, self.low)
        if change > 0 or (change == 0 and excludes):
            self.low, self.excludes_low = value, excludes

    def lower_high(self, value: object, excludes: bool) -> None:
        change = -1 if self.high is None else order(value, self.high)
        if change < 0 or (change == 0 and excludes):
            self.high, self.excludes_high = value, excludes

    def is_possible(self) -> bool:
        """It also filters the list by the range."""
        if self.low is not None and self.high is not None:
            width = order(self.high, self.low)
            if width < 0 or (width == 0 and self.excludes_low and self.excludes_high):
                return False
        if self.listed is not None and (self.low is not None or self.high is not None):
            self.listed = [value for value in self.listed if self._holds(value)]
        return self.listed is None or len(self.listed) > 0

    def _holds(self, value: object) -> bool:
        if value is None:
            raise RefusedError(causes.NULL_KEY.about(self.column))
        above = 1 if self.low is None else order(value, self.low)
        below = 1 if self.high is None else order(self.high, value)
        return above >= int(self.excludes_low) and below >= int(self.excludes_high)


class Conjunction:
    """What one AND says of all its keys. One that is impossible says nothing."""

    def __init__(self, keys: list[KeyValues], is_possible: bool) -> None:
        self.keys: Final = keys
        self.is_possible: Final = is_possible
        self.hides_others = False


Disjunction = list[list[KeyCondition]]  # a WHERE or an ON, multiplied out into an OR of ANDs


def pool(clauses: list[Disjunction], bound: BoundStatement) -> list[Conjunction]:
    """The groups of every clause that has a key condition in each of them."""
    pooled: list[Conjunction] = []
    for clause in clauses:
        groups: list[Conjunction] = []
        for conditions in clause:
            keys = _merged(conditions, bound)
            if not keys:
                groups = []
                break
            is_possible = all(each.is_possible() for each in keys)
            groups.append(Conjunction(keys if is_possible else [], is_possible))
        pooled += groups
    return pooled


def without_repeats(groups: list[Conjunction]) -> list[Conjunction]:
    """What is left of them in a query with a subquery. The last of several that are alike stays.

    It takes any two conditions on tables that are bound together to be alike, whatever they say.
    """
    kept: list[Conjunction] = []
    for group in reversed(groups):
        twin = next((each for each in kept if _are_alike(each.keys, group.keys)), None)
        if twin is None:
            kept.append(group)
        else:
            twin.hides_others = True
    return kept


def _are_alike(first: list[KeyValues], second: list[KeyValues]) -> bool:
    if len(first) != len(second) or not first:
        return False
    for one, other in zip(first, second, strict=True):
        facts = facts_of(one.table)
        if facts is None or other.table.name.lower() not in facts.bound_to:
            return False
    return True


def _merged(conditions: list[KeyCondition], bound: BoundStatement) -> list[KeyValues]:
    merged: list[KeyValues] = []
    for condition in conditions:
        sign, given = condition.sign, condition.values(bound)
        values = [
            each for each in given if each is not ABSENT and (sign == LIST or each is not None)
        ]
        if len(values) < (2 if sign == BETWEEN else 1):
            continue
        keys = _entry(merged, condition)
        if sign == LIST:
            keys.keep(values)
        elif sign == BETWEEN:
            if order(values[0], values[1]) > 0:
                raise RefusedError(causes.BACKWARDS.about(condition.column))
            keys.raise_low(values[0], False)
            keys.lower_high(values[1], False)
        elif sign[0] == ">":
            keys.raise_low(values[0], sign == ">")
        else:
            keys.lower_high(values[0], sign == "<")
    return merged


def _entry(merged: list[KeyValues], condition: KeyCondition) -> KeyValues:
    for keys in merged:
        if keys.table is condition.table and keys.column == condition.column:
            return keys
    merged.append(KeyValues(condition.table, condition.column, None))
    return merged[-1]
