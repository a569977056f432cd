"""A reading of a statement as words, marks and groups in parentheses."""

import re
from typing import NamedTuple

from shardroute.sql.lexer import CLOSE, UNCLOSED, char_at, codes_of, item_end
from shardroute.sql.scanner import Scan
from shardroute.sql.shapes import NAME, QUOTED_NAME, unquoted

GROUP = "("

_TOKEN = re.compile(rf"({NAME})|\S")


class NotUnderstoodError(Exception):
    """The statement says something of its table that cannot be followed."""


class Token(NamedTuple):
    word: str  # in lower case. A quoted name keeps its backticks, so it is never a keyword.
    name: str  # as written, without backticks; "" for a mark or a group
    start: int  # in the text
    end: int
    inside: "list[Token]"  # of a group


class Tokens:
    """A cursor over the tokens of one level."""

    def __init__(self, tokens: list[Token], text: str) -> None:
        self._tokens = tokens
        self._text = text
        self._at = 0

    def __bool__(self) -> bool:
        return self._at < len(self._tokens)

    def peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at].word if at < len(self._tokens) else ""

    def peek_name(self) -> str:
        return unquoted(self.peek())

    def take(self) -> Token:
        if not self:
            raise NotUnderstoodError
        self._at += 1
        return self._tokens[self._at - 1]

    def accept(self, *phrases: str) -> str:
        """Take the first of the phrases that comes next, if any does."""
        for phrase in phrases:
            words = phrase.split()
            if all(self.peek(ahead) == word for ahead, word in enumerate(words)):
                self._at += len(words)
                return phrase
        return ""

    def name(self) -> str:
        if name := self.take().name:
            return name
        raise NotUnderstoodError

    def setting(self) -> str:
        """The value of an option, which may follow an `=` and be quoted, in lower case."""
        self.accept("=")
        token = self.take()
        return (token.name or self.text(token, token).strip("'\"")).lower()

    def group(self) -> "Tokens":
        token = self.take()
        if token.word != GROUP:
            raise NotUnderstoodError
        return Tokens(token.inside, self._text)

    def items(self) -> "list[Tokens]":
        """All that is left, divided at its commas."""
        items: list[list[Token]] = [[]]
        while self:
            token = self.take()
            if token.word == ",":
                items.append([])
            else:
                items[-1].append(token)
        return [Tokens(item, self._text) for item in items]

    def text(self, first: Token, last: Token) -> str:
        return self._text[first.start : last.end]


def tokens_of(reading: str, start: int, scan: Scan | None) -> Tokens:
    """Raises NotUnderstoodError if the parentheses do not match."""
    found = list(_TOKEN.finditer(reading, start))
    offsets = [offset for token in found for offset in token.span()]
    if scan is not None:
        offsets = scan.offsets_in_text(offsets)
    levels: list[list[Token]] = [[]]
    for token, begin, end in zip(found, offsets[::2], offsets[1::2], strict=True):
        if token[0] == ")":
            if len(levels) == 1:
                raise NotUnderstoodError
            levels.pop()
            levels[-1][-1] = levels[-1][-1]._replace(end=end)
            continue
        levels[-1].append(Token(token[0].lower(), unquoted(token[1] or ""), begin, end, []))
        if token[0] == GROUP:
            levels.append(levels[-1][-1].inside)
    if len(levels) > 1:
        raise NotUnderstoodError
    return Tokens(levels[0], reading if scan is None else scan.text)


def list_items(text: str, start: int) -> tuple[list[str], int]:
    """The comma-separated items from `start` up to a `)` or the end, and where that is."""
    items = []
    # In a shape, quote characters are marks and open nothing.
    text = re.sub(rf"({QUOTED_NAME})|['\"]", lambda found: found[1] or "?", text)
    codes = codes_of(text)
    while True:
        end = item_end(codes, start)
        end = len(text) if end == UNCLOSED else end
        items.append(text[start:end])
        if end >= len(text) or char_at(text, end) == CLOSE:
            return items, end
        start = end + 1
