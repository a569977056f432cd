"""The text of Java's string literals and text blocks."""

import re

_ESCAPE = re.compile(r"\\(?:u+([0-9a-fA-F]{4})|([0-3][0-7]{2}|[0-7]{1,2})|(.))", re.DOTALL)
_ESCAPED = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", "s": " ", "\n": ""}


def text_of_literal(literal: str) -> str:
    """`literal` has its quotes.

    >>> text_of_literal(r'"a\\u003d\\"b\\""')
    'a="b"'
    """
    body = _without_indent(literal[3:-3]) if literal.startswith('"""') else literal[1:-1]
    return _ESCAPE.sub(_character, body)


def _without_indent(block: str) -> str:
    """The closing quotes' own line counts towards the indent, even if it is blank."""
    lines = block.split("\n")[1:] or [""]
    counted = [*filter(str.strip, lines), lines[-1]]
    indent = min(len(line) - len(line.lstrip()) for line in counted)
    return "\n".join(line[indent:].rstrip() for line in lines)


def _character(escape: re.Match[str]) -> str:
    if escape[3] is not None:
        return _ESCAPED.get(escape[3], escape[3])
    return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))
