"""What Mycat refuses, or cannot route alone, before it looks at any key."""

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.model.layout import Table, TableKind
from shardroute.model.predictions import UnsureError
from shardroute.placement.abilities import extra_column_of
from shardroute.placement.tables import PlacedTable
from shardroute.proxies.mycat.prediction import history
from shardroute.proxies.mycat.prediction.errors import RejectedError, unchecked
from shardroute.proxies.mycat.prediction.expressions import bare, is_literal, slot
from shardroute.proxies.mycat.prediction.faults import Cause, fails
from shardroute.proxies.mycat.prediction.literals import ConstantTest, UnevaluatedSlot
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.proxies.mycat.prediction.walk import Walk

APART = "query tables with different rules in separate statements"
_DISABLED = 'it answers "Distributed transaction is disabled!"'
_KEEP_KEY = "leave the key out of SET"


def distributed_write(view: SchemaView) -> list[Finding]:
    """For a write to several nodes or sub-tables."""
    cause = f"{_DISABLED}, since server.xml sets handleDistributedTransactions to 1"
    fix = "write to each node in a statement and a transaction of its own"
    return [fails(Cause(cause, fix))] if view.server.refuses_distributed_writes else []


def distributed_lock(view: SchemaView, query: exp.Expr) -> list[Finding]:
    """For a query of several nodes. One that locks rows is meant for a transaction."""
    if not view.server.refuses_distributed_writes or not query.args.get("locks"):
        return []
    cause = f"once a transaction has read two nodes, {_DISABLED} to all that follows, COMMIT too"
    return [fails(Cause(cause, "lock the rows of one node in each transaction"))]


def check_relationship(view: SchemaView, tables: list[PlacedTable], walk: Walk) -> None:
    """subqueryRelationshipCheck looks for a condition between keys, and knows no alias."""
    if not view.server.checks_relationships or view.release < history.CHECKS_RELATIONSHIPS:
        return
    sharded = [one.table for one in tables if one.table.kind is TableKind.SHARDED]
    keys = {table.name.lower(): table.keys[0] for table in sharded}
    for left, first, right, second in walk.relationships:
        if left == right or keys.get(left) == first.lower() == second.lower() == keys.get(right):
            return
    if len(keys) > 1:
        message = "In case of slice table,there is no rule field in the relationship condition!"
        fix = "equate keys of one name, by their tables' own names; else query each by itself"
        raise RejectedError(message, f"server.xml sets subqueryRelationshipCheck, so {fix}")


def check_having(select: exp.Select) -> None:
    having = select.args.get("having")
    if having is None:
        return
    test = bare(having.this)
    if isinstance(test, exp.Not) and isinstance(test.this, exp.Is):
        return
    if not isinstance(test, (exp.Binary, exp.Xor)):
        message = "ClassCastException: HAVING cannot be cast to SQLBinaryOpExpr"
        raise RejectedError(message, "leave HAVING out, and filter the groups in the application")


def is_averaging(tree: exp.Expr) -> bool:
    """Mycat routes such a query early, to see whether it must rewrite AVG."""
    outputs = tree.expressions if isinstance(tree, exp.Select) else []
    return any(isinstance(bare(output.unalias()), exp.Avg) for output in outputs)


def check_sub_tables(tables: list[PlacedTable], has_average: bool) -> None:
    if has_average and len(tables) == 1:
        raise RejectedError("NullPointerException", "select SUM and COUNT instead of AVG")
    if has_average or any(placed.table.parent for placed in tables):
        raise unchecked("this join to sub-tables")


def check_together(tables: list[PlacedTable | None], walk: Walk) -> bool:
    """False if Mycat gives up on routing these tables, without a word."""
    if not have_different_rules(tables):
        return True
    subqueries = list(dict.fromkeys(walk.subqueries.values()))
    if len(subqueries) > 1:
        limit = "currently only one subQuery is supported."
        raise RejectedError(f"In case of slice table,sql has different rules,{limit}", APART)
    if subqueries and walk.relationships:
        limit = "the relationship condition is not supported."
        raise RejectedError(f"In case of slice table,sql have different rules,{limit}", APART)
    if subqueries:
        query = subqueries[0]
        if not isinstance(query, exp.Select):
            raise RejectedError("ClassCastException: a UNION cannot be cast to a SELECT", APART)
        source = query.args.get("from_")
        if source and isinstance(source.this, exp.Table) and not query.args.get("joins"):
            raise UnsureError("the tables' rules differ, so Mycat runs the subquery first")
    elif len(tables) == 2:
        if walk.relationships:
            raise UnsureError("the tables' rules differ, so Mycat joins their rows itself")
        return True
    return False


def have_different_rules(tables: list[PlacedTable | None]) -> bool:
    rules: set[object] = set()
    for placed in tables:
        if placed is None and not rules:
            return False  # an unlisted table before the first sharded one ends the check
        if placed is not None and placed.table.kind is TableKind.SHARDED and placed.table.rules:
            rule = placed.table.rules[0]
            # A function that keeps slots is copied for each table.
            owner = placed.table if extra_column_of(rule.algorithm) else None
            rules.add((rule.function, owner, placed.all_nodes))
    return len(rules) > 1


def check_key_update(update: exp.Expr, table: Table, stripped: str, premises: Premises) -> None:
    key = table.placing_columns[0]
    path = f"{table.name}->{key}".upper()
    where = update.args.get("where")
    for item in update.expressions:
        if not is_seen_as(item.this, key, stripped):
            continue
        if table.parent is not None:
            raise RejectedError(f"Parent relevant column can't be updated {path}", _KEEP_KEY)
        if where is None or not _is_pinned(where.this, key, item.expression, premises):
            raise RejectedError(f"Sharding column can't be updated {path}", _KEEP_KEY)


def is_seen_as(column: exp.Expr, key: str, stripped: str) -> bool:
    """Mycat drops a qualifier, but then not the backticks after it."""
    if not isinstance(column, exp.Column) or column.name.lower() != key:
        return False
    if column.table.lower() in ("", stripped):
        return True
    return not column.this.quoted and not column.args["table"].quoted


def _is_pinned(where: exp.Expr, key: str, value: exp.Expr, premises: Premises) -> bool:
    """Mycat searches from left to right for `key = value`, and trips on any other kind of `=`."""
    stack = [(where, False)]
    while stack:
        node, is_alternative = stack.pop()
        node = bare(node)
        if isinstance(node, exp.Connector):
            is_or = not isinstance(node, exp.And)
            stack += [(node.expression, is_or), (node.this, is_or)]
        elif isinstance(node, exp.EQ):
            column = bare(node.this)
            if not isinstance(column, exp.Column):
                raise RejectedError("Unhandled SQL AST node type encountered", _KEEP_KEY)
            is_key = column.name.lower() == key
            if (
                is_key
                and _is_same(bare(node.expression), bare(value), premises)
                and not is_alternative
            ):
                return True
    return False


def _is_same(pin: exp.Expr, value: exp.Expr, premises: Premises) -> bool:
    if not is_literal(pin) and not is_literal(value):
        raise unchecked("setting the key to an expression")
    is_alike = is_literal(pin) and is_literal(value) and pin.is_string == value.is_string
    if not is_alike:
        raise RejectedError("SQL AST nodes type mismatch!", _KEEP_KEY)
    if isinstance(pin, exp.Neg) != isinstance(value, exp.Neg):
        return False
    pin, value = (bare(one.this) if isinstance(one, exp.Neg) else one for one in (pin, value))
    return premises.decide(
        ConstantTest("=", UnevaluatedSlot(slot(pin)), UnevaluatedSlot(slot(value)))
    )
