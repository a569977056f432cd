"""Expressions that read no column. They refer to slots, so one serves a whole shape."""

# mypyc: compile

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from shardroute.sql.bound import BoundStatement
from shardroute.sql.values import Unknown


class Constant:
    def value(self, bound: BoundStatement) -> object:
        raise NotImplementedError

    def values(self, bound: BoundStatement) -> list[object]:
        """What it adds to an IN list."""
        return [self.value(bound)]


class Slot(Constant):
    def __init__(self, slot: i64) -> None:
        self.slot: Final = slot

    def value(self, bound: BoundStatement) -> object:
        return bound.slot(self.slot)

    def values(self, bound: BoundStatement) -> list[object]:
        return bound.list_values(self.slot)


class Fixed(Constant):
    def __init__(self, fixed: object) -> None:
        self.fixed: Final = fixed

    def value(self, bound: BoundStatement) -> object:
        return self.fixed


class Now(Constant):
    def value(self, bound: BoundStatement) -> object:
        return bound.session_now()


class Call(Constant):
    """A function that is NULL when an argument is."""

    def __init__(self, function: Callable[..., object], arguments: list[Constant]) -> None:
        self.function: Final = function
        self.arguments: Final = arguments

    def value(self, bound: BoundStatement) -> object:
        values = [argument.value(bound) for argument in self.arguments]
        for value in values:
            if value is None or isinstance(value, Unknown):
                return value
        return self.function(*values)


class Items(Constant):
    """The members of an IN list."""

    def __init__(self, items: list[Constant]) -> None:
        self.items: Final = items

    def values(self, bound: BoundStatement) -> list[object]:
        values: list[object] = []
        for item in self.items:
            values += item.values(bound)
        return values
