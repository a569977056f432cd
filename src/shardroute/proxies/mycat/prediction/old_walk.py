"""How Mycat read a query before 1.6.7.6, under its older parser."""

import re

from sqlglot import exp

from shardroute.proxies.mycat.prediction import history
from shardroute.proxies.mycat.prediction.branches import Entry
from shardroute.proxies.mycat.prediction.expressions import (
    NO_VALUE,
    bare,
    evaluated,
    is_call,
    slot,
)
from shardroute.proxies.mycat.prediction.literals import Listed, OldLiteral
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.proxies.mycat.prediction.walk import Arm, Spot, Walk
from shardroute.sql.constants import Constant, Fixed
from shardroute.sql.values import UNKNOWN

# It takes such a word for the end of the statement, or for an alias.
_UNKNOWN_WORD = re.compile(
    r"[()]|\b(DIV|SOUNDS(?= +LIKE))\b|\b(?:DATE|TIME|TIMESTAMP) *(')", re.IGNORECASE
)
_REFUSED = re.compile(r"^[ (]*WITH\b|\bFOR +SHARE\b|\{", re.IGNORECASE)


def end_of_parsing(view: SchemaView, words: str) -> int:
    """Where it stops reading. `words` is a reading with its quoted names masked."""
    if found := _REFUSED.search(words):
        raise view.unchecked(f"`{found[0].strip(' (').upper()}`")
    depth = 0
    for found in _UNKNOWN_WORD.finditer(words):
        if not found.lastindex:
            depth += 1 if found[0] == "(" else -1
        elif depth:
            raise view.unchecked("DIV, SOUNDS LIKE or a typed literal between parentheses")
        else:
            return found.start(found.lastindex)
    return len(words)


class OldWalk(Walk):
    """It sees only bare columns, but sees them in HAVING too."""

    _is_closed = False  # it has met `IN (subquery)`, and keeps no later comparison

    def _beside(self, arm: Arm, number: int) -> list[Entry]:
        entries = list(arm.entries.values())
        is_last = number == len(arm.ors) - 1
        self.forgotten += entries[arm.entries_before[number] :] if is_last else []
        return entries[: arm.entries_before[number]]

    def _select_parts(self, node: exp.Expr) -> tuple[str, ...]:
        source = node.args.get("from_")
        if source is None or (isinstance(source.this, exp.Subquery) and not node.args.get("joins")):
            return ("from_",)  # it reads no further in such a SELECT
        return ("from_", "joins", "expressions", "where", "group", "having", "order")

    def _sees_or(self, alternatives: exp.Expr) -> bool:
        return True

    def add_table(self, node: exp.Table, alias: str) -> None:
        """An unqualified column goes to the last table that stood alone in a FROM."""
        current, select = self._current, node.parent_select
        super().add_table(node, alias)
        if select is not None and select.args.get("joins"):
            self._current = current

    def _visit(self, spot: Spot, arm: Arm) -> None:
        node = spot.node
        if isinstance(node, exp.In) and node.args.get("query") and self._column(node.this):
            self._is_closed = self.view.release < history.CHECKS_SUBQUERIES
            if self._is_closed and node.root().find(exp.Or):
                raise self.view.unchecked("OR beside IN (subquery)")
        super()._visit(spot, arm)

    def _note(
        self, spot: Spot, arm: Arm, side: exp.Expr, operator: str, values: list[exp.Expr]
    ) -> None:
        side = bare(side)
        is_cast = isinstance(side, (exp.Cast, exp.BitwiseNot))  # see Spelling for BINARY
        if found := self._column(side.this if is_cast else side):
            constants = [self._value(bare(value), operator) for value in values]
            self._add(spot, arm, *found, operator, constants)

    def _add(
        self,
        spot: Spot,
        arm: Arm,
        owner: str,
        column: exp.Expr,
        operator: str,
        constants: list[Constant],
    ) -> None:
        is_stray = self._current and self._current_block is not spot.block
        if is_stray and not column.args.get("table") and self._is_key(column.name.lower()):
            raise self.view.unchecked("an unqualified key after another query's FROM")
        if not self._is_closed or (owner, column.name.lower(), operator) in arm.entries:
            super()._add(spot, arm, owner, column, operator, constants)

    def _is_key(self, name: str) -> bool:
        return any(
            placed and name in placed.table.keys for placed in map(self.view.table, self.tables)
        )

    def _value(self, node: exp.Expr, operator: str) -> Constant:
        if isinstance(node, (exp.Cast, exp.CurrentDate)) or node.find(exp.Column, exp.Table):
            return NO_VALUE
        if is_call(node):
            return Fixed(UNKNOWN)  # it works some functions out
        is_list = operator.endswith("in") and isinstance(node, exp.Literal)
        constant = Listed(slot(node)) if is_list else evaluated(node)
        return OldLiteral(constant, self.view.release >= history.TRIMS_KEYS)

    def _column(self, node: exp.Expr) -> tuple[str, exp.Expr] | None:
        node = bare(node)
        if isinstance(node, exp.Column) and node.db:
            raise self.view.unchecked("a column with a schema's name")
        return super()._column(node) if isinstance(node, exp.Column) else None
