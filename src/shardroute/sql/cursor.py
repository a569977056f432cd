"""A cursor that copies words from one list to another, and knows which clause it is in."""

# mypyc: compile

from typing import Final

from shardroute.sql.words import NOTHING, Word


class Nesting:
    """The statement itself, or what is in one pair of parentheses or one CASE."""

    def __init__(self, opener: str) -> None:
        self.opener: Final = opener  # the kind of the word before the parenthesis
        self.clause = ""  # the keyword that opened the present one
        self.before_set = ""  # words that keep sqlglot from taking an UPDATE's SET for an alias


class Cursor:
    def __init__(self, words: list[Word]) -> None:
        self._words: Final = words
        self._at = 0
        self.copied: Final[list[Word]] = []
        self.levels: Final = [Nesting(NOTHING)]

    def ahead(self, count: int = 0) -> str:
        """The kind of a word that has not been taken yet."""
        at = self._at + count
        return self._words[at].kind if at < len(self._words) else NOTHING

    def behind(self, count: int = 1) -> str:
        """The kind of a word that has been copied."""
        return self.copied[-count].kind if count <= len(self.copied) else NOTHING

    def take(self) -> Word:
        self._at += 1
        return self._words[min(self._at, len(self._words)) - 1]

    def skip(self, count: int = 1) -> None:
        self._at += count

    def skip_any(self, kinds: frozenset[str]) -> None:
        while self.ahead() in kinds:
            self._at += 1

    def item_length(self, start: int = 0) -> int:
        """How many words there are up to the next `,` or `)` of the same level."""
        count, depth = start, 0
        while (kind := self.ahead(count)) and (depth > 0 or kind not in (",", ")")):
            depth += 1 if kind == "(" else -1 if kind == ")" else 0
            count += 1
        return count - start

    def skip_group(self) -> None:
        """Pass a pair of parentheses and what is in them."""
        while self.ahead() in ("(", ","):
            self._at += 1 + self.item_length(1)
        self._at += 1

    def put(self, like: Word, kind: str, text: str = "") -> None:
        """Add a word that stands where another does in the shape."""
        self.copied.append(Word(kind, text or kind, like.start, like.end))

    def put_all(self, like: Word, kinds: str) -> None:
        for kind in kinds.split():
            self.put(like, kind)
