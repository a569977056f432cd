"""A comparison on a key, with the same test in words that Mycat does not route by."""

from sqlglot import exp

from shardroute.proxies.mycat.prediction import places
from shardroute.proxies.mycat.prediction.blame import KeyTerm
from shardroute.proxies.mycat.prediction.expressions import bare, parent_of, printed
from shardroute.proxies.mycat.prediction.literals import Printed
from shardroute.proxies.mycat.prediction.spelling import Spelling
from shardroute.proxies.mycat.prediction.walk import SeenComparison

# For each operator: the rewrite of its parts, and the same advice without them.
_HIDDEN = {
    exp.EQ: ("{} <=> {}", "write that `=` as `<=>`"),
    exp.In: ("NOT ({} NOT IN {})", "write that IN as NOT (… NOT IN …)"),
    exp.Between: ("({0} >= {1} AND {0} <= {2})", "write that BETWEEN with `>=` and `<=`"),
}
# Outside a filter, `<=>` would turn a NULL into false.
_HIDDEN_EXACTLY = {**_HIDDEN, exp.EQ: ("NOT ({} <> {})", "write that `=` as NOT (… <> …)")}
# Mycat looks for each term of ORDER BY and GROUP BY among the result's columns.
_BY_ALIAS = ", select that term under an alias, and sort or group by the alias"
_INVERTED = {
    exp.EQ: ("{} <> {}", "write `<>` instead of NOT and `=`"),
    exp.In: ("{} NOT IN {}", "write NOT IN instead of NOT before IN"),
    exp.Between: ("({0} < {1} OR {0} > {2})", "write `<` OR `>` instead of NOT BETWEEN"),
}
_SHOWN = {exp.EQ: "{} = {}", exp.In: "{} IN {}", exp.Between: "{} BETWEEN {} AND {}"}
_SHOWN_NEGATED = {
    exp.EQ: "NOT {} = {}",
    exp.In: "NOT {} IN {}",
    exp.Between: "{} NOT BETWEEN {} AND {}",
}


def term_of(comparison: SeenComparison, spelling: Spelling) -> KeyTerm:
    node, place = comparison.spot.node, comparison.spot.place
    kind = next(kind for kind in _SHOWN if isinstance(node, kind))
    parts = [printed(part, spelling) for part in _operands(node)]
    if kind is exp.In:
        parts[1:] = [f"({', '.join(parts[1:])})"]
    is_negated = place is places.NEGATED and isinstance(parent_of(node), (exp.Not, exp.BitwiseNot))
    shown = (_SHOWN_NEGATED if is_negated else _SHOWN)[kind]
    term = KeyTerm(Printed(shown.format(*parts)), comparison.constants, kind is exp.Between)
    hidden = _HIDDEN_EXACTLY if place is not None and place.is_sure else _HIDDEN
    rewrite, term.fix = (_INVERTED if is_negated else hidden)[kind]
    is_operand = isinstance(parent_of(node), exp.Predicate) and place is not places.ASSIGNED
    if is_operand and rewrite.startswith("NOT"):
        rewrite = f"({rewrite})"  # as in `id = 5 IS NULL`, where NOT would take in the rest
    term.rewrite = Printed(rewrite.format(*parts))
    clause = node.find_ancestor(exp.Order, exp.Group, exp.Select, exp.Window)
    if comparison.spot.block and isinstance(clause, (exp.Order, exp.Group)):
        term.sequel = _BY_ALIAS
    term.is_ignored = term.is_range and not comparison.is_first
    if place is None or not place.is_sure:
        sides = [bare(side) for side in _operands(node)[: 1 if kind is exp.In else None]]
        is_bare = any(side is comparison.column or isinstance(side, exp.Binary) for side in sides)
        guess = places.OTHER_TABLE if comparison.is_guess else None
        place = place or guess if is_bare else places.IN_FUNCTION
    if place is not None:
        term.place, term.is_sure = place
    if is_negated:
        term.place = "excludes those keys"
    return term


def _operands(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Between):
        return [node.this, node.args["low"], node.args["high"]]
    if isinstance(node, exp.In):
        return [node.this, *node.expressions]
    return [node.this, node.expression]
