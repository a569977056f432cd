"""Mycat's walk over a statement. It knows no scopes, and no context but OR.

A comparison counts wherever it stands, and an unqualified column goes to the table walked last.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from shardroute.proxies.mycat.prediction import places
from shardroute.proxies.mycat.prediction.branches import Entry, Split
from shardroute.proxies.mycat.prediction.errors import unchecked
from shardroute.proxies.mycat.prediction.expressions import (
    arguments,
    bare,
    compared,
    evaluated,
    is_call,
    is_literal,
    listed,
    parent_of,
    written,
)
from shardroute.proxies.mycat.prediction.literals import Solved, negate
from shardroute.proxies.mycat.prediction.places import Clause
from shardroute.proxies.mycat.prediction.premises import ORDERS, Premises, arms
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.proxies.mycat.prediction.spelling import Spelling
from shardroute.sql.constants import Call, Constant

NO_TABLE = "\0"
_SELECT_PARTS = ("with_", "from_", "joins", "expressions", "where", "group", "order")
_UNCHECKED = (exp.Lateral, exp.JSONTable, exp.Values)


class Spot(NamedTuple):
    """A node still to be walked, with what blame needs to know of its surroundings."""

    node: exp.Expr
    place: Clause | None = None
    block: exp.Expr | None = None  # the SELECT that it belongs to


class SeenComparison(NamedTuple):
    """An `=`, IN or BETWEEN on a column."""

    entry: Entry
    owner: str  # the column's qualifier, or the table that Mycat gives it to
    column: exp.Expr
    spot: Spot
    constants: list[Constant]
    is_first: bool  # in its entry
    is_guess: bool  # `owner` is a table of another query, or one of several


@dataclass
class Arm:
    spot: Spot
    entries_before: list[int] = field(default_factory=list)  # how many, for each of its ORs
    entries: dict[tuple[str, str, str], Entry] = field(default_factory=dict)
    ors: list[Spot] = field(default_factory=list)
    comparisons: list[SeenComparison] = field(default_factory=list)
    arms: list["Arm"] = field(default_factory=list)  # those of its first OR


class Walk:
    def __init__(self, view: SchemaView, premises: Premises, spelling: Spelling) -> None:
        self.view = view
        self.spelling = spelling
        self._stripped = view.stripped  # the schema whose name Mycat removes
        self._premises = premises
        self._current = self._current_schema = ""
        self._current_block: exp.Expr | None = None
        # By column: the qualifier of its first mention, if that was compared.
        self._qualifiers: dict[str, str] = {}
        self._subjects: dict[tuple[str, str, str], int] = {}
        self.entry_count = 0
        self.tables: dict[str, None] = {}  # in lower case, with any schema that Mycat leaves on
        self.aliases: dict[str, str] = {}
        self.mentions: dict[int, exp.Table] = {}
        self.last_schema = ""
        self.subqueries: dict[int, exp.Expr] = {}
        self.comparisons: list[SeenComparison] = []
        self.relationships: list[tuple[str, str, str, str]] = []  # two owners and their columns
        self.has_or_in_subquery = False
        self.drops_conditions = False
        self.forgotten: list[Entry] = []  # those that no branch gets

    def statement(self, spots: list[Spot]) -> Split:
        whole = self._arm(spots)
        self.last_schema = self._current_schema
        self.comparisons += whole.comparisons
        outermost = [self._arms(spot) for spot in whole.ors]
        level = outermost
        while level:  # Mycat first walks every arm, level by level, to find the ORs in it
            level = [self._arms_within(arm) for group in level for arm in self._rewalked(group)]
            level = [group for group in level if group]
        if not outermost:
            return Split([list(whole.entries.values())], [], [])
        parts = [self._split(group, self._beside(whole, at)) for at, group in enumerate(outermost)]
        return Split([], parts, [])

    def _beside(self, arm: Arm, number: int) -> list[Entry]:
        """The entries that go into each branch of one of the arm's ORs."""
        return list(arm.entries.values())

    def _arms(self, spot: Spot) -> list[Arm]:
        live = [arm for arm in arms(spot.node) if self._premises.truth(arm) is not False]
        return [Arm(spot._replace(node=arm)) for arm in live]

    def _rewalked(self, group: list[Arm]) -> list[Arm]:
        group[:] = [self._arm([arm.spot]) for arm in group]
        return group

    def _arms_within(self, arm: Arm) -> list[Arm]:
        arm.arms = self._arms(arm.ors[0]) if arm.ors else []
        return arm.arms

    def _split(self, group: list[Arm], own: list[Entry]) -> Split:
        plain = self._rewalked([arm for arm in group if not arm.ors])
        nested = [arm for arm in group if arm.ors]
        for arm in plain + nested:
            self.comparisons += arm.comparisons
        self.drops_conditions |= len(nested) > 1
        parts = [self._split(arm.arms, self._beside(arm, 0)) for arm in nested]
        return Split([list(arm.entries.values()) for arm in plain], parts, own)

    def _arm(self, spots: list[Spot]) -> Arm:
        arm = Arm(spots[0])
        stack = spots[::-1]
        while stack:
            spot = stack.pop()
            if not isinstance(spot.node, exp.Or):
                self._visit(spot, arm)
                stack += reversed(_parts(spot, self._select_parts(spot.node)))
            elif self._premises.truth(spot.node) is not True:
                arm.ors.append(spot)
                arm.entries_before.append(len(arm.entries))
        return arm

    def _select_parts(self, node: exp.Expr) -> tuple[str, ...]:
        return _SELECT_PARTS

    def _sees_or(self, alternatives: exp.Expr) -> bool:
        """Its search for OR in a subquery passes over HAVING, and any clause that is an AND."""
        top = alternatives
        while top.parent and not isinstance(top.parent, (exp.Query, exp.Where, exp.Join)):
            top = top.parent
        return not isinstance(bare(top.unalias()), (exp.And, exp.Having))

    def _visit(self, spot: Spot, arm: Arm) -> None:
        node = spot.node
        if isinstance(node, exp.Column):
            self._qualifiers.setdefault(node.name, NO_TABLE)
        elif isinstance(node, exp.Table):
            self.add_table(node, node.alias)
            self._current_block = spot.block
        elif type(node) in ORDERS or isinstance(node, exp.Is):
            self._compare(spot, arm)
        elif isinstance(node, exp.In) and node.expressions:
            operator = "not in" if self.spelling.is_not_in(node) else "in"
            self._note(spot, arm, node.this, operator, node.expressions)
        elif isinstance(node, exp.Between):
            self._between(spot, arm)
        elif isinstance(node, exp.Join) and node.args.get("using"):
            left, right = self._current, node.this.name.lower()
            self.relationships += [(left, one.name, right, one.name) for one in node.args["using"]]
        elif isinstance(node, exp.Query) and (holder := places.holder_of(node)):
            self._add_subquery(node, holder)
        elif isinstance(node, _UNCHECKED):
            raise unchecked("a table function or a table of values")

    def add_table(self, node: exp.Table, alias: str) -> None:
        if not isinstance(node.this, exp.Identifier):
            raise unchecked("a table function")
        schema = "" if node.db.lower() == self._stripped else node.db
        name = f"{schema}.{node.name}".lstrip(".").lower()
        self._current, self._current_schema = name, schema
        self.tables[name] = None
        self.aliases.setdefault(alias.lower() or name, name)
        self.mentions[id(node)] = node

    def _add_subquery(self, query: exp.Expr, holder: exp.Expr) -> None:
        if id(query) not in self.subqueries:
            self.subqueries[id(query)] = query
            if (
                not isinstance(holder, (exp.From, exp.Join))
                or holder.args.get("on") is query.parent
            ):
                checked = holder if isinstance(holder, exp.In) else query
                self.has_or_in_subquery |= any(map(self._sees_or, checked.find_all(exp.Or)))

    def _compare(self, spot: Spot, arm: Arm) -> None:
        node = spot.node
        left, right = node.this, node.expression
        is_negated = isinstance(node, exp.Is) and isinstance(node.parent, exp.Not)
        operator = "is not" if is_negated else node.key
        self._note(spot, arm, left, operator, [right])
        self._note(spot, arm, right, operator, [left])
        if (first := self._column(left)) and (second := self._column(right)):
            self.relationships.append((first[0], first[1].name, second[0], second[1].name))

    def _note(
        self, spot: Spot, arm: Arm, side: exp.Expr, operator: str, values: list[exp.Expr]
    ) -> None:
        side, shifts = _unshifted(side, values)
        found = self._column(_uncovered(side, self.spelling))
        if found is None:
            return
        if operator in ("in", "not in"):
            constants = listed(values, self.spelling)
        else:
            constants = [compared(one, self.spelling) for one in values if not self._column(one)]
        if shifts:
            constants = [Solved(constants[0], shifts)]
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
        subject = (owner, column.name.lower(), operator)
        entry = arm.entries.get(subject)
        if entry is None:
            number = self._subjects.setdefault(subject, len(self._subjects))
            entry = arm.entries[subject] = Entry(self.entry_count, number, operator == "between")
            self.entry_count += 1
        if operator in ("eq", "in", "between") and constants:
            is_guess = not column.args.get("table") and (
                self._current_block is not spot.block or len(self.tables) > 1
            )
            is_first = not entry.constants
            arm.comparisons.append(
                SeenComparison(entry, owner, column, spot, constants, is_first, is_guess)
            )
        entry.constants.extend(constants)

    def _column(self, node: exp.Expr) -> tuple[str, exp.Expr] | None:
        """The column that Mycat sees in an expression, after its owner."""
        inner = node = bare(node)
        while (argument := _sole_argument(inner)) is not None:
            inner = bare(argument)
        if isinstance(inner, exp.TimeToStr):  # DATE_FORMAT
            column, pattern = map(bare, arguments(inner)[:2])
            return (
                self._column(column)
                if isinstance(column, exp.Column) and pattern.is_string
                else None
            )
        if not isinstance(inner, exp.Column):
            return None
        if qualifier := self._qualifier(inner):
            self._qualifiers.setdefault(inner.name, qualifier)
            return qualifier, inner
        current = self.aliases.get(self._current, self._current)
        return current if inner is node and current else NO_TABLE, inner

    def _qualifier(self, column: exp.Column) -> str:
        names = (column.db.lower(), column.table.lower())
        return ".".join(name for name in names if name and name != self._stripped)

    def _between(self, spot: Spot, arm: Arm) -> None:
        node = spot.node
        column = bare(node.this)
        if not isinstance(column, exp.Column):
            return
        owner = self._qualifier(column) or self._range_owner(node, column)
        if "." in self._qualifier(column):
            raise unchecked("BETWEEN on a column with a schema's name")
        if owner:
            ends = [written(node.args[end], self.spelling) for end in ("low", "high")]
            self._add(spot, arm, self.aliases.get(owner, owner), column, "between", ends)

    def _range_owner(self, node: exp.Expr, column: exp.Expr) -> str:
        if len(self.tables) < 2:
            return next(iter(self.tables), "")
        if column.name in self._qualifiers and not column.this.quoted:
            return self._qualifiers[column.name]
        parent = parent_of(node, exp.Not)
        if isinstance(parent, exp.Binary):
            parent = parent_of(parent)
        block = parent.parent if isinstance(parent, exp.Where) else None
        if isinstance(block, (exp.Update, exp.Delete)):
            return str((block.args.get("tables") or [block.this])[0].name.lower())
        source = block.args.get("from_") if block else None
        if block is None or source is None:
            return ""
        if len(block.args.get("joins") or []) > 1:
            raise unchecked("an unqualified BETWEEN in a join of three or more tables")
        table = source.this
        return table.name.lower() if isinstance(table, exp.Table) and not table.alias else ""


def _parts(spot: Spot, select_parts: tuple[str, ...]) -> list[Spot]:
    node, block = spot.node, spot.block
    if isinstance(node, (exp.Column, exp.Literal, exp.Identifier)):
        return []
    if isinstance(node, (exp.Select, exp.SetOperation)):
        block = node
        names = (
            select_parts
            if isinstance(node, exp.Select)
            else ("with_", "this", "expression", "order")
        )
        found = [node.args.get(name) or [] for name in names]
        parts = [part for one in found for part in (one if isinstance(one, list) else [one])]
    elif isinstance(node, exp.Table):
        parts = node.args.get("joins") or []
    else:
        parts = list(node.iter_expressions())
    return [Spot(part, places.within(spot.place, node, part), block) for part in parts]


def _sole_argument(node: exp.Expr) -> exp.Expr | None:
    if is_call(node):
        given = arguments(node)
        return given[0] if len(given) == 1 else None
    if isinstance(node, (exp.Cast, exp.AggFunc)):
        return None if node.args.get("expression") else node.this
    return None


def _uncovered(side: exp.Expr, spelling: Spelling) -> exp.Expr:
    side = bare(side)
    if isinstance(side, exp.Cast):
        return bare(side.this)
    if isinstance(side, exp.Coalesce) and all(map(is_literal, side.expressions)):
        is_coalesce = spelling.call(side)[0].text.upper() == "COALESCE"  # and not IFNULL
        return bare(side.this) if is_coalesce else side
    return side


def _unshifted(side: exp.Expr, values: list[exp.Expr]) -> tuple[exp.Expr, list[Constant]]:
    """`id + 1 - 2` as `id`, and what is added to it."""
    side = bare(side)
    shifts: list[Constant] = []
    if len(values) == 1 and is_literal(values[0]):
        while isinstance(side, (exp.Add, exp.Sub)) and is_literal(side.expression):
            shift = evaluated(side.expression)
            shifts.append(shift if isinstance(side, exp.Add) else Call(negate, [shift]))
            side = bare(side.this)
    return side, shifts
