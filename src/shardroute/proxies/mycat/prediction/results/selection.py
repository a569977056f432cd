"""The outermost SELECT as Mycat knows it: by the text of its items and the names of its columns."""

import re
from itertools import chain
from typing import NamedTuple, cast

from sqlglot import exp

from shardroute.placement import java
from shardroute.proxies.mycat.prediction import history
from shardroute.proxies.mycat.prediction.expressions import bare
from shardroute.proxies.mycat.prediction.literals import FirstTwins
from shardroute.proxies.mycat.prediction.results.blocks import SelectBlock, aggregates_in
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.proxies.mycat.prediction.spelling import (
    Phrase,
    Spelling,
    as_written,
    reprinted,
)

COMBINED = (exp.Count, exp.Sum, exp.Min, exp.Max, exp.Avg)
_QUOTES = "`'"
_NAME = re.compile(r"(?!\d+$|NULL$)\w+")


class Item(NamedTuple):
    """One of the select list. Its texts are marked."""

    value: exp.Expr
    alias: str  # with its quotes
    written: str
    reprinted: str

    @property
    def call(self) -> exp.Expr:
        """Mycat does not notice OVER."""
        return self.value.this if isinstance(self.value, exp.Window) else self.value

    @property
    def is_combined(self) -> bool:
        return isinstance(self.call, COMBINED)

    @property
    def has_quoted_alias(self) -> bool:
        return self.alias.startswith(("`", "'", '"'))

    @property
    def is_listed(self) -> bool:
        """Whether Mycat notes its text, so as to find its alias or to group by it."""
        is_aggregate = isinstance(self.value, exp.Window) or any(
            call is self.value for call in aggregates_in(self.value)
        )
        return self.is_combined or not (is_aggregate or isinstance(self.value, exp.Star))


class SortTerm(NamedTuple):
    """One of GROUP BY or ORDER BY."""

    written: str
    meaning: exp.Expr
    found: exp.Expr | None  # what fills the column that Mycat takes for it


class Selection:
    def __init__(self, block: SelectBlock, spelling: Spelling, is_rewritten: bool) -> None:
        """`is_rewritten` says that the nodes get Mycat's own print of the query, for any LIMIT."""
        self.block = block
        self.spelling = spelling
        parts = block.select.expressions, spelling.items("SELECT"), block.names
        self.items = [_item(block.view, *part) for part in zip(*parts, strict=False)]
        self._twins = self._twin_slots()
        opening = [token.text.upper() for token in spelling.clause("SELECT")[:3]]
        self.is_distinct = bool(block.select.args.get("distinct")) and "DISTINCTROW" not in opening
        # Mycat names each aggregate that has no alias, and so prints the query anew.
        self.is_renamed = any(item.is_combined and not item.alias for item in self.items)
        has_average = any(isinstance(item.call, exp.Avg) for item in self.items)
        self._is_rewritten = is_rewritten or self.is_distinct or self.is_renamed or has_average
        self._aliases: dict[str, str] = {}  # by the text of an item
        self._columns: dict[str, exp.Expr] = {}  # the first of each name, in capitals
        self._starred: list[str] = []  # the tables whose other columns come through a star
        for number, item in enumerate(self.items):
            self._add(number, item)

    def _twin_slots(self) -> dict[str, str]:
        """By each literal of the select list and its terms, the first that is spelt alike."""
        terms = [self.spelling.slots(clause) for clause in ("GROUP", "HAVING", "ORDER")]
        slots = [*chain(self.spelling.slots("SELECT"), *terms)] if any(terms) else []
        twins = cast(list[int], self.block.premises.value(FirstTwins(slots))) if slots else []
        return {str(slot): str(twin) for slot, twin in zip(slots, twins, strict=True)}

    def comparable(self, marked: str) -> str:
        """Marked text in which equal literals have equal marks."""
        pieces = marked.split("\0")
        pieces[1::2] = [self._twins.get(slot, slot) for slot in pieces[1::2]]
        return "\0".join(pieces)

    def _add(self, number: int, item: Item) -> None:
        value, text = item.value, self.comparable(item.reprinted)
        alias = item.alias or (f"{item.call.key}{number}" if item.is_combined else "")
        if isinstance(item.call, exp.Avg):
            self._columns.setdefault(f"{alias}SUM".upper(), value)
            return
        is_noted = not item.is_combined or self.block.view.release >= history.LISTS_AGGREGATES
        if item.is_listed and is_noted:
            self._aliases[text] = alias or text
        if value.is_star and not isinstance(value, exp.Query):
            for table in self.block.tables_under(value):
                names, are_all = self.block.columns_of(table)
                for name in names:
                    self._columns.setdefault(name.upper(), exp.column(name, table))
                self._starred += [] if are_all else [table]
            return
        name = " ".join(item.reprinted.split()) if self._is_rewritten else item.written
        name = alias.strip("`'\"") or (value.name if isinstance(value, exp.Column) else name)
        self._columns.setdefault(self.comparable(name).upper(), value)

    def column(self, name: str) -> exp.Expr | None:
        """What fills the first column of that name."""
        name = name.upper()
        if name in self._columns or not (self._starred and _NAME.fullmatch(name)):
            return self._columns.get(name)
        return exp.column(name, self._starred[0])

    def alias_for(self, text: str) -> str:
        """A bare name also matches the end of a qualified one."""
        if text in self._aliases or "." in text:
            return self._aliases.get(text, text)
        endings = (f".{text}", f".`{text}`")
        matches = [own for own in self._aliases if own.endswith(endings)]
        if self._is_declared(text):  # other names may be stand-ins, whose hashes mean nothing
            matches.sort(key=self._bucket)
        alias = self._aliases[matches[0]] if matches else text
        return text if "." in alias else alias

    def _bucket(self, text: str) -> int:
        """Of several, it takes the first that Java's HashMap gives."""
        size = 16
        while len(self._aliases) > size * 3 // 4:
            size *= 2
        code = int(java.hash_code(text)) % 2**32
        return (code ^ code >> 16) % size

    def _term(self, written: str, meaning: exp.Expr, sought: str, quotes: str) -> SortTerm:
        """`quotes` are those that Mycat takes off the name."""
        name = self.alias_for(self.comparable(sought))
        found = self.column(name[1:-1] if name[0] in quotes and name[-1] == name[0] else name)
        if found is not None and found.parent is None and self._is_lone_star(meaning):
            found = meaning
        return SortTerm(written, meaning, found)

    def _is_declared(self, name: str) -> bool:
        """Whether the config or the DDL gives one of the tables a column of this name."""
        listed = [alias for alias, placed in self.block.tables.items() if placed]
        return any(name.lower() in self.block.columns_of(alias)[0] for alias in listed)

    def _is_lone_star(self, meaning: exp.Expr) -> bool:
        """Whether a column comes through a star, and no earlier one is known to share its name."""
        return isinstance(meaning, exp.Column) and meaning.name.upper() not in self._columns

    def groups(self) -> list[SortTerm]:
        """Mycat takes a DISTINCT for a GROUP BY of the items."""
        if self.is_distinct:
            terms = [(i.written, i.value, i.reprinted) for i in self.items if i.is_listed]
        else:
            pairs = zip(self.spelling.items("GROUP"), self.block.groups, strict=False)
            terms = [(as_written(phrase), value, reprinted(phrase)) for phrase, value in pairs]
        quotes = _QUOTES if self.block.view.release >= history.UNQUOTES_GROUPS else ""
        return [
            self._term(written, value, text if "(" in text else text.split(".", 1)[-1], quotes)
            for written, value, text in terms
        ]

    def order(self) -> list[SortTerm]:
        order = self.block.select.args.get("order")
        terms = []
        for phrase, term in zip(
            self.spelling.items("ORDER"), order.expressions if order else [], strict=False
        ):
            text = reprinted(phrase)
            sought = text.rpartition(".")[2] if isinstance(bare(term.this), exp.Column) else text
            terms.append(self._term(as_written(phrase), self.block.meaning(term), sought, _QUOTES))
        return terms


def _item(view: SchemaView, node: exp.Expr, phrase: Phrase, name: str) -> Item:
    alias = ""
    if isinstance(node, exp.Alias):
        alias, has_as = phrase[-1].text, phrase[-2].text.upper() == "AS"
        if alias[0] == "\0":  # a string, which the newer parser puts in double quotes after AS
            alias = f'"{name}"' if has_as and view.release >= history.NEW_PARSER else f"'{name}'"
        phrase = phrase[: -2 if has_as else -1]
    return Item(bare(node.unalias()), alias, as_written(phrase), reprinted(phrase))
