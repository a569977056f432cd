"""An algorithm's expression, ready to give the name for a key."""

# mypyc: compile

from typing import Final

from shardroute.proxies.shardingsphere.groovy.parser import parse_template
from shardroute.proxies.shardingsphere.groovy.tree import Frame, evaluate
from shardroute.proxies.shardingsphere.groovy.values import printed


class Expression:
    def __init__(self, text: str, variables: list[str]) -> None:
        """Raises UnreadableExpressionError."""
        self.text: Final = text
        self.variables: Final = variables
        self.template: Final = parse_template(text, variables)

    def __reduce__(self) -> tuple[object, ...]:
        return Expression, (self.text, self.variables)

    def name(self, values: list[object]) -> str:
        """Raises GroovyError."""
        return printed(evaluate(self.template, Frame(values)))

    def prefix(self) -> str:
        """The text before the first `${`."""
        return printed(evaluate(self.template.operands[0], Frame([])))

    def structure(self) -> tuple[str, ...]:
        """The same for expressions that differ only in their prefixes and their columns' names."""
        return tuple([each.spelling() for each in self.template.operands[1:]])
