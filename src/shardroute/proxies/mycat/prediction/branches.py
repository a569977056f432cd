"""The comparisons that Mycat collects, and the branches into which OR splits them."""

# mypyc: compile

from typing import Final

from mypy_extensions import i64

from shardroute.model.predictions import UnsureError
from shardroute.proxies.mycat.prediction.literals import Sketch
from shardroute.sql.bound import BoundStatement
from shardroute.sql.constants import Constant
from shardroute.sql.values import Unknown

# Mycat multiplies ORs out, which takes exponential time. This is about a second of it.
_MAX_STEPS: Final = 2_000_000
_SEVERAL: Final = object()


class Entry:
    """All the comparisons of one column by one operator, outside OR or in one arm of it."""

    def __init__(self, number: i64, subject: i64, is_range: bool) -> None:
        self.number: Final = number  # among the statement's entries
        self.subject: Final = subject  # the same for entries whose column and operator agree
        self.is_range: Final = is_range
        self.constants: Final[list[Constant]] = []
        self.table: i64 = -1  # among the statement's tables, if the entry can make a pair
        self.is_key = False  # a sharding key or a join key
        self.is_primary = False

    def values(self, bound: BoundStatement) -> list[object]:
        if len(self.constants) == 1:
            return self.constants[0].values(bound)
        values: list[object] = []
        for constant in self.constants:
            values += constant.values(bound)
        return values


class Split:
    """The arms of an OR, or the whole statement as one arm.

    With two or more `nested` parts, Mycat multiplies those and forgets the `plain` arms.
    """

    def __init__(self, plain: list[list[Entry]], nested: list["Split"], own: list[Entry]) -> None:
        self.plain: Final = plain
        self.nested: Final = nested
        self.own: Final = own  # what stands beside the OR, and so in each of its branches

    def multiplies(self) -> bool:
        return len(self.nested) > 1 or any([part.multiplies() for part in self.nested])  # noqa: C419


class Branches:
    """One statement's branches. Only a product looks at its literals."""

    def __init__(self, bound: BoundStatement, thins: bool) -> None:
        self._bound: Final = bound
        self._thins: Final = thins  # whether it drops branches that it takes for repeats
        self._steps: i64 = 0
        self._sole_values: Final[dict[int, list[object]]] = {}

    def branches(self, split: Split) -> list[list[Entry]]:
        parts = [self.branches(part) for part in split.nested]
        if len(parts) > 1:
            branches = self._product(parts)
        else:
            branches = split.plain + parts[0] if parts else split.plain
        self._spend(len(branches) * len(split.own))
        return [branch + split.own for branch in branches] if split.own else branches

    def _product(self, parts: list[list[list[Entry]]]) -> list[list[Entry]]:
        done: list[list[Entry]] = []
        for part in parts:
            if done and part:
                earlier, done = done, []
                for first in earlier:
                    for second in part:
                        if self._thins:
                            self._keep(done, first + [e for e in second if not self._has(first, e)])
                        else:
                            self._spend(len(first) + len(second) + 1)
                            done.append(first + second)
            elif part:
                done = part
        return done

    def _keep(self, done: list[list[Entry]], new: list[Entry]) -> None:
        """A branch that holds an earlier one replaces it, which is the wrong way round."""
        for at, old in enumerate(done):
            if len(new) < len(old):
                if self._holds(old, new):
                    return
            elif self._holds(new, old):
                if len(new) > len(old):
                    done[at] = new
                return
        done.append(new)

    def _holds(self, whole: list[Entry], part: list[Entry]) -> bool:
        for entry in part:  # noqa: SIM110 - a generator is slow once compiled
            if not self._has(whole, entry):
                return False
        return True

    def _has(self, branch: list[Entry], entry: Entry) -> bool:
        self._spend(len(branch) + 1)
        for other in branch:
            if other is entry or (other.subject == entry.subject and self._agree(other, entry)):
                return True
        return False

    def _agree(self, first: Entry, second: Entry) -> bool:
        """Whether every value of one equals every value of the other."""
        left, right = self._sole_value(first), self._sole_value(second)
        if not left or not right:
            return True
        return left[0] is not _SEVERAL and _is_same(left[0], right[0])

    def _sole_value(self, entry: Entry) -> list[object]:
        sole = self._sole_values.get(entry.number)
        if sole is None:
            values = entry.values(self._bound)
            is_uniform = all([_is_same(values[0], value) for value in values[1:]])  # noqa: C419
            sole = self._sole_values[entry.number] = values[:1] if is_uniform else [_SEVERAL]
        return sole

    def _spend(self, steps: i64) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise UnsureError("its ORs multiply into too many branches to follow")


def _is_same(left: object, right: object) -> bool:
    if isinstance(left, Sketch) and isinstance(right, Sketch):
        return left.text == right.text
    return type(left) is type(right) and not isinstance(left, Unknown) and left == right
