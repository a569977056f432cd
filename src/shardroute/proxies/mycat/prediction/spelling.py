"""A shape's own words, for what its tree does not keep. Mycat goes by text more than by meaning.

Text from here is *marked*: each literal stands as its slot's number between two NULs.
"""

import re
from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from shardroute.sql.parser import parse
from shardroute.sql.scanner import COMMENT_MARK, LIST_MARK, NUMBER_MARK, ROWS_MARK, STRING_MARK
from shardroute.sql.shapes import NAME, QUOTED_NAME

_MARKS = (NUMBER_MARK, STRING_MARK, LIST_MARK, ROWS_MARK, COMMENT_MARK)
_TOKEN = re.compile(rf"@*{NAME}|<=>|->>?|[<>!:]=|<>|\|\||&&|<<|>>|\S")
_KEYWORDS = re.compile(
    "AND|X?OR|NOT|IS|IN|LIKE|BETWEEN|DIV|DISTINCT|AS|BY|CASE|[WT]HEN|ELSE|INTERVAL"
)
_CLOSING_KEYWORDS = ("END", "NULL", "TRUE", "FALSE")
_CLAUSES = ("SELECT", "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "FOR", "LOCK")
_MODIFIER = re.compile(r"BY|ALL|DISTINCT(?:ROW)?|HIGH_PRIORITY|STRAIGHT_JOIN|SQL_\w+")
_ENDINGS = ("ASC", "DESC", "WITH", "ROLLUP")
# sqlglot gives these the tree of a CAST, which Mycat reads in another way.
_LIKE_A_CAST = re.compile(
    rf"{QUOTED_NAME}|\bAS +\w+|(\bBINARY(?= +[\w`]))|(\bCONVERT(?= *\([^()]*, *\w+ *\)))",
    re.IGNORECASE,
)


class MarkedToken(NamedTuple):
    text: str  # marked
    start: int
    is_spaced: bool  # from the one before
    depth: int  # of the parentheses around it


Phrase = list[MarkedToken]


class Spelling:
    """The tree is the route's own, and must not be changed."""

    def __init__(self, shape: str, reading: str) -> None:
        self._shape = shape
        self._reading = reading
        upper = reading.upper()
        if "BINARY" in upper or "CONVERT" in upper:
            reading = _LIKE_A_CAST.sub(_unlike_a_cast, reading)
        self._parsed = parse(shape, reading)
        self.tree = self._parsed.tree

    @cached_property
    def _tokens(self) -> Phrase:
        tokens = []
        slot = end = depth = 0
        for found in _TOKEN.finditer(self._shape):
            text, start = found[0], found.start()
            if text in _MARKS:
                text, slot = f"\0{slot}\0", slot + 1
            if self._reading[start : start + 1].strip():
                depth -= text == ")"
                tokens.append(MarkedToken(text, start, start > end, depth))
                depth += text == "("
                end = found.end()
        return tokens

    def _index_of(self, node: exp.Expr) -> int:
        return bisect_left(self._tokens, self._parsed.span(node)[0], key=lambda one: one.start)

    def call(self, node: exp.Expr) -> Phrase:
        """The name and arguments of a call that `is_located`."""
        tokens, first = self._tokens, self._index_of(node)
        last = first + 2
        while tokens[last].depth > tokens[first].depth:
            last += 1
        return tokens[first : last + 1]

    def is_not_in(self, test: exp.In) -> bool:
        """Whether it reads `a NOT IN (…)`. Its tree is also that of `NOT a IN (…)`."""
        names = [node for node in test.this.find_all(exp.Identifier) if is_located(node)]
        if not isinstance(test.parent, exp.Not) or not names:
            return False
        at = max(map(self._index_of, names))
        while self._tokens[at].text.upper() != "IN":
            at += 1
        return self._tokens[at - 1].text.upper() == "NOT"

    @cached_property
    def _clauses(self) -> dict[str, Phrase]:
        """Those of the first SELECT, by their first words."""
        clauses: dict[str, Phrase] = {}
        clause: Phrase = []
        depth, previous = None, ""
        for token in self._tokens:
            word = token.text.upper()
            if depth is None and word == "SELECT":
                depth = token.depth
            # An index hint may say FOR ORDER BY.
            if token.depth == depth and word in _CLAUSES and previous not in (".", "FOR"):
                clause = clauses[word] = []
            elif depth is None or token.depth >= depth:
                clause.append(token)
            previous = word
        return clauses

    def clause(self, word: str) -> Phrase:
        return self._clauses.get(word, [])

    def slots(self, word: str) -> list[int]:
        return [int(token.text[1:-1]) for token in self.clause(word) if token.text[0] == "\0"]

    def items(self, word: str) -> list[Phrase]:
        """The select list, or the terms of GROUP BY or ORDER BY without their directions."""
        clause = self.clause(word)
        items: list[Phrase] = [[]] if clause else []
        for token in clause:
            if token.text == "," and token.depth == clause[0].depth:
                items.append([])
            elif items != [[]] or not _MODIFIER.fullmatch(token.text.upper()):
                items[-1].append(token)
        for item in items:
            while len(item) > 1 and item[-1].text.upper() in _ENDINGS:
                item.pop()
        return items


def _unlike_a_cast(found: re.Match[str]) -> str:
    return "~".ljust(len(found[0])) if found[1] else "_" * len(found[0]) if found[2] else found[0]


def is_located(node: exp.Expr) -> bool:
    """Names have a place in the text, and so do most calls, whatever node stands for them."""
    return "start" in node.meta


def as_written(phrase: Phrase) -> str:
    return "".join(" " * token.is_spaced + token.text for token in phrase).lstrip()


def reprinted(phrase: Phrase) -> str:
    """An expression as Mycat prints it: its own spacing, and the writer's names."""
    while phrase[0].text == "(" and all(one.depth > phrase[0].depth for one in phrase[1:-1]):
        phrase = phrase[1:-1]
    text, joins_next, wants_value = "", True, True
    for token in phrase:
        word = token.text.upper()
        is_keyword = _KEYWORDS.fullmatch(word) is not None
        joins = joins_next or word in (",", ")", ".") or (word == "(" and not wants_value)
        gap = "\n" if word == "WHEN" else " " if not joins or word == "NOT" else ""
        text += gap + (word if is_keyword or word in _CLOSING_KEYWORDS else token.text)
        joins_next = word in ("(", ".") or (wants_value and word in ("-", "+", "~", "!"))
        wants_value = is_keyword or (word.isascii() and word[-1] in "(,+-*/%<=>|&^~!")
    return text
