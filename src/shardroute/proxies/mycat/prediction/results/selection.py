"""The outermost SELECT as Mycat knows it: by the text of its items and the names of its columns."""

import re
from typing import NamedTuple

from sqlglot import exp

from shardroute.placement import java
from shardroute.proxies.mycat.prediction.expressions import bare
from shardroute.proxies.mycat.prediction.results.blocks import Block, aggregates_in
from shardroute.proxies.mycat.prediction.spelling import (
    Phrase,
    Spelling,
    as_written,
    reprinted,
    without_values,
)

COMBINED = (exp.Count, exp.Sum, exp.Min, exp.Max, exp.Avg)
_IN_STRING = "'?'"  # an alias that is a string, and so no part of the shape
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
    def is_listed(self) -> bool:
        """Whether Mycat notes its text, so as to find its alias or to group by it."""
        is_aggregate = isinstance(self.value, exp.Window) or any(
            call is self.value for call in aggregates_in(self.value)
        )
        return self.is_combined or not (is_aggregate or isinstance(self.value, exp.Star))


class Term(NamedTuple):
    """One of GROUP BY or ORDER BY."""

    written: str
    meaning: exp.Expr
    found: exp.Expr | None  # what fills the column that Mycat takes for it


class Selection:
    def __init__(self, block: Block, spelling: Spelling, is_rewritten: bool) -> None:
        """`is_rewritten` says that the nodes get Mycat's own print of the query, for any LIMIT."""
        self.block = block
        self.spelling = spelling
        phrases = spelling.items("SELECT")
        self.items = [_item(*pair) for pair in zip(block.select.expressions, phrases, strict=False)]
        opening = [token.text.upper() for token in spelling.clause("SELECT")[:3]]
        self.is_distinct = bool(block.select.args.get("distinct")) and "DISTINCTROW" not in opening
        self._is_rewritten = is_rewritten or self.is_distinct
        self._aliases: dict[str, str] = {}  # by the text of an item
        self._columns: list[tuple[str, exp.Expr]] = []  # "" for the rest of a table's
        self._is_rewritten |= any(
            isinstance(item.call, exp.Avg) or (item.is_combined and not item.alias)
            for item in self.items
        )
        for number, item in enumerate(self.items):
            self._add(number, item)

    def _add(self, number: int, item: Item) -> None:
        value, text = item.value, without_values(item.reprinted)
        alias = item.alias or (f"{item.call.key}{number}" if item.is_combined else "")
        if isinstance(item.call, exp.Avg):
            self._columns.append((f"{alias}SUM".upper(), value))
            return
        if item.is_listed:
            self._aliases[text] = alias or text
        if value.is_star and not isinstance(value, exp.Query):
            for table in (
                [value.table.lower()] if isinstance(value, exp.Column) else self.block.tables
            ):
                names, are_all = self.block.columns_of(table)
                self._columns += [(name.upper(), exp.column(name, table)) for name in names]
                self._columns += [] if are_all else [("", exp.to_identifier(table))]
            return
        name = " ".join(item.reprinted.split()) if self._is_rewritten else item.written
        name = alias.strip("`'\"") or (value.name if isinstance(value, exp.Column) else name)
        self._columns.append((without_values(name).upper(), value))

    def column(self, name: str) -> exp.Expr | None:
        """What fills the first column of that name."""
        name = name.upper()
        for own, value in self._columns:
            if own == name:
                return value
        tables = [value for own, value in self._columns if not own]
        return exp.column(name, tables[0].name) if tables and _NAME.fullmatch(name) else None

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

    def _term(self, written: str, meaning: exp.Expr, sought: str) -> Term:
        name = self.alias_for(without_values(sought))
        found = self.column(name[1:-1] if name[0] in "`'" and name[-1] == name[0] else name)
        if found is not None and found.parent is None and self._is_lone_star(meaning):
            found = meaning
        if (
            found is None
            and isinstance(meaning, exp.Column)
            and not self._is_declared(meaning.name)
        ):
            found = self.column(_IN_STRING.strip("'"))
            meaning = found or meaning
        return Term(written, meaning, found)

    def _is_declared(self, name: str) -> bool:
        """Whether the config or the DDL gives one of the tables a column of this name."""
        listed = [alias for alias, placed in self.block.tables.items() if placed]
        return any(name.lower() in self.block.columns_of(alias)[0] for alias in listed)

    def _is_lone_star(self, meaning: exp.Expr) -> bool:
        """Whether a column comes through a star, and no earlier one is known to share its name."""
        name = meaning.name.upper()
        return isinstance(meaning, exp.Column) and all(own != name for own, _ in self._columns)

    def groups(self) -> list[Term]:
        """Mycat takes a DISTINCT for a GROUP BY of the items."""
        if self.is_distinct:
            terms = [(i.written, i.value, i.reprinted) for i in self.items if i.is_listed]
        else:
            pairs = zip(self.spelling.items("GROUP"), self.block.groups, strict=False)
            terms = [(as_written(phrase), value, reprinted(phrase)) for phrase, value in pairs]
        return [
            self._term(written, value, text if "(" in text else text.split(".", 1)[-1])
            for written, value, text in terms
        ]

    def order(self) -> list[Term]:
        order = self.block.select.args.get("order")
        terms = []
        for phrase, term in zip(
            self.spelling.items("ORDER"), order.expressions if order else [], strict=False
        ):
            text = reprinted(phrase)
            sought = text.rpartition(".")[2] if isinstance(bare(term.this), exp.Column) else text
            terms.append(self._term(as_written(phrase), self.block.meaning(term), sought))
        return terms


def _item(node: exp.Expr, phrase: Phrase) -> Item:
    alias = ""
    if isinstance(node, exp.Alias):
        alias = phrase[-1].text
        alias = _IN_STRING if alias[0] == "\0" else alias
        phrase = phrase[: -2 if phrase[-2].text.upper() == "AS" else -1]
    return Item(bare(node.unalias()), alias, as_written(phrase), reprinted(phrase))
