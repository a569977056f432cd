"""An expression as a tree of nodes, each of which works out its own value."""

# mypyc: compile

from collections.abc import Callable
from typing import Final

from shardroute.proxies.shardingsphere.groovy.methods import items_of
from shardroute.proxies.shardingsphere.groovy.values import (
    GroovyError,
    Whole,
    check_length,
    is_true,
    joined,
    misuse,
    whole,
)

_MAX_WORK: Final = 1_000_000


class Frame:
    """The variables of one evaluation, and how much more work its loops may do."""

    def __init__(self, variables: list[object]) -> None:
        self.variables: Final = variables
        self._work_left = _MAX_WORK

    def spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise GroovyError(f"it takes more than the limit of {_MAX_WORK:,} steps")


class Node:
    """Nodes with equal `name` and operands have equal values."""

    def __init__(self, name: str, operands: "list[Node]") -> None:
        self.name: Final = name
        self.operands: Final = operands
        self.depth: Final[int] = 1 + max([0] + [each.depth for each in operands])
        self.size: Final[int] = 1 + sum([each.size for each in operands])

    def value(self, frame: Frame) -> object:
        raise NotImplementedError

    def spelling(self) -> str:
        """The same for expressions that differ only in spacing and in their variables' names."""
        return f"{self.name}({','.join([each.spelling() for each in self.operands])})"


class Literal(Node):
    def __init__(self, constant: object) -> None:
        name = (
            f"{constant.value}i{constant.bits}" if isinstance(constant, Whole) else repr(constant)
        )
        super().__init__(name, [])
        self.constant: Final = constant

    def value(self, frame: Frame) -> object:
        return self.constant


class Variable(Node):
    def __init__(self, index: int) -> None:
        super().__init__(f"${index}", [])
        self.index: Final = index

    def value(self, frame: Frame) -> object:
        return frame.variables[self.index]


class Operation(Node):
    """An operator or a method."""

    def __init__(self, name: str, function: Callable[..., object], operands: list[Node]) -> None:
        super().__init__(name, operands)
        self._function: Final = function

    def value(self, frame: Frame) -> object:
        operands = self.operands
        first = operands[0].value(frame)
        if len(operands) == 1:
            result = self._function(first)
        elif len(operands) == 2:
            result = self._function(first, operands[1].value(frame))
        else:
            result = self._function(first, operands[1].value(frame), operands[2].value(frame))
        if isinstance(result, (str, list)):
            frame.spend(len(result) // 16)
        return result


class Conditional(Node):
    def value(self, frame: Frame) -> object:
        return self.operands[1 if is_true(self.operands[0].value(frame)) else 2].value(frame)


class GString(Node):
    """Text with `${…}` parts. Its even operands are the literal text round them."""

    def value(self, frame: Frame) -> object:
        text = joined([each.value(frame) for each in self.operands], "")
        frame.spend(len(text) // 16)
        return text


class ListOf(Node):
    def value(self, frame: Frame) -> object:
        return [each.value(frame) for each in self.operands]


class RangeOf(Node):
    """`a..b` or `a..<b`, up or down. Between two texts, only the last character counts on."""

    def value(self, frame: Frame) -> object:
        start, end = self.operands[0].value(frame), self.operands[1].value(frame)
        if isinstance(start, Whole) and isinstance(end, Whole):
            return [whole(each) for each in self._run(start.value, end.value, frame)]
        if not isinstance(start, str) or not isinstance(end, str):
            raise misuse(self.name, start, end)
        if not start or not end or start[:-1] != end[:-1]:
            raise GroovyError("a range of texts cannot carry; write numbers, and padLeft")
        return [start[:-1] + chr(each) for each in self._run(ord(start[-1]), ord(end[-1]), frame)]

    def _run(self, start: int, end: int, frame: Frame) -> list[int]:
        check_length(abs(end - start))
        frame.spend(abs(end - start))
        step = 1 if start <= end else -1
        return list(range(start, end + step if self.name == ".." else end, step))


class Loop(Node):
    """`collect`, `collectMany` or `findAll`. Its closure's parameter is the last variable."""

    def value(self, frame: Frame) -> object:
        items, body = items_of(self.operands[0].value(frame), self.name), self.operands[1]
        frame.spend(len(items) * body.size)
        results: list[object] = []
        for item in items:
            frame.variables.append(item)
            result = body.value(frame)
            frame.variables.pop()
            if self.name == "collect":
                results.append(result)
            elif self.name == "collectMany":
                results += items_of(result, self.name)
                check_length(len(results))
            elif is_true(result):
                results.append(item)
        return results


def evaluate(node: Node, frame: Frame) -> object:
    """Raises GroovyError."""
    try:
        return node.value(frame)
    except (ArithmeticError, ValueError) as error:
        if isinstance(error, GroovyError):
            raise
        raise GroovyError("it divides by zero, or overflows") from None
