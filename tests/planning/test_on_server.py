"""Routes against a real server: the routed nodes' rows must give the result that all rows give."""

import random
from collections import Counter

import pymysql
import pytest
from hypothesis import assume, given, settings

from generated_sql import NOW, NUMBERS, TABLES, TEXTS, TIMES, predicates, queries, writes
from samples import SHOP, cases
from shardroute import RouteError, Router
from shardroute.route import resolution_of

TYPES = {"number": "BIGINT", "time": "DATETIME", "text": "VARCHAR(20) COLLATE utf8mb4_nopad_bin"}
ALL_NODES = 0b111111
ROUTER = Router.from_mycat(SHOP, schema="shop", now=NOW)
more_examples = settings(max_examples=3 * settings.default.max_examples)


def bit_of(node):
    return 1 << int(node.removeprefix("dn")) - 1


def node_of(table, key):
    return bit_of(ROUTER.locate(table, key).node)


def stored_rows():
    """Rows by table, each with the nodes that hold it as bits. A NULL key may be anywhere."""
    rnd = random.Random(1)
    keys = {"number": [*NUMBERS, 10, 12, 510, 512, 2000, 2048], "time": TIMES, "text": TEXTS}
    rows = {}
    for table in "users", "wallets", "tickets", "coupons", "events", "bills", "tokens":
        values = keys[next(iter(TABLES[table].values()))]
        rows[table] = [[node_of(table, key), key] for key in values] + [[1, None], [4, None]]
    codes = rnd.sample(keys["number"], len(keys["number"]))
    rows["users"] = [[*row, codes.pop() if codes else None] for row in rows["users"]]
    ids = rnd.sample(NUMBERS, 16)
    rows["orders"] = [[node, key, ids.pop()] for node, key, _ in rows["users"][:16]]
    rows["order_items"] = [[node, order] for node, _, order in rows["orders"]]
    rows["invites"] = [[node, code] for node, _, code in rows["users"][::2] if code is not None]
    rows["countries"] = [[ALL_NODES, key] for key in NUMBERS[:10]]
    return {
        table: [[*row, rnd.choice([None, *NUMBERS[:12]]), uid] for uid, row in enumerate(listed)]
        for table, listed in rows.items()
    }


class Shop:
    """Each table is a view that shows only the rows of the nodes in a session variable."""

    def __init__(self, server):
        self.cursor = server.connect().cursor()
        self.run("CREATE DATABASE proof_rows")
        self.run("CREATE DATABASE proof")
        self.run("USE proof")
        self.run(f"SET timestamp = UNIX_TIMESTAMP('{NOW}'), max_statement_time = 2")
        for table, rows in stored_rows().items():
            columns = {name: TYPES[kind] for name, kind in TABLES[table].items()}
            listed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
            stored = f"proof_rows.{table}"
            self.run(f"CREATE TABLE {stored} (nodes INT, {listed}, n INT, uid INT PRIMARY KEY)")
            marks = ", ".join(["%s"] * len(rows[0]))
            self.cursor.executemany(f"INSERT INTO {stored} VALUES ({marks})", rows)
            self.run(f"CREATE FUNCTION in_{table}() RETURNS INT DETERMINISTIC RETURN @{table}")
            shown = f"SELECT {', '.join(columns)}, n, uid FROM {stored} WHERE nodes & in_{table}()"
            self.run(f"CREATE VIEW {table} AS {shown}")

    def run(self, sql):
        self.cursor.execute(sql)
        return Counter(self.cursor.fetchall())

    def result(self, sql, nodes, changed=None):
        """`nodes` is bits, or bits by table. For a write, the result is the `changed` table."""
        masks = dict.fromkeys(TABLES, nodes) if isinstance(nodes, int) else nodes
        self.run("SET " + ", ".join(f"@{table} = {masks.get(table, 0)}" for table in TABLES))
        self.run("BEGIN")
        try:
            rows = self.run(sql)
            return self.run(f"SELECT * FROM proof_rows.{changed}") if changed else rows
        except pymysql.MySQLError:
            assume(False)
        finally:
            self.run("ROLLBACK")


@pytest.fixture(scope="module")
def shop(mariadb):
    return Shop(mariadb)


def routed(sql):
    try:
        return ROUTER.route(sql)
    except RouteError as error:
        # Refusing a key that has no node loses no rows. Nothing else may be refused.
        assume(error.code not in ("no-node", "bad-key"))
        raise


def assert_loses_nothing(shop, sql, changed=None):
    whole = shop.result(sql, ALL_NODES, changed)
    resolution = resolution_of(routed(sql))
    assert shop.result(sql, resolution.nodes, changed) == whole
    # A stricter test, as one table's wide route would otherwise hide another's fault.
    by_table = dict.fromkeys(TABLES, 0)
    for use in resolution.table_routes():
        by_table[use.placed.table.name] |= use.nodes()
    assert shop.result(sql, by_table, changed) == whole


@more_examples
@given(predicates())
def test_predicates_lose_no_rows(shop, sql):
    assert_loses_nothing(shop, sql)


@more_examples
@given(queries())
def test_joins_and_subqueries_lose_no_rows(shop, sql):
    assert_loses_nothing(shop, sql)


@given(writes())
def test_updates_and_deletes_miss_no_rows(shop, write):
    assert_loses_nothing(shop, *write)


def assert_results_add_up(shop, sql):
    """With no cross-node finding, each node's own result is a part of the whole one."""
    whole = shop.result(sql, ALL_NODES)
    route = routed(sql)
    nodes = route.nodes[:1] if route.kind == "any" else route.nodes
    parts = [shop.result(sql, bit_of(node)) for node in nodes]
    is_flagged = any(finding.code == "cross-node-join" for finding in route.findings)
    assert is_flagged or sum(parts, Counter()) == whole


@more_examples
@given(queries(is_plain=True))
def test_every_cross_node_join_is_flagged(shop, sql):
    assert_results_add_up(shop, sql)


@pytest.mark.parametrize("case", cases("searched"), ids=lambda case: case["why"])
def test_what_longer_searches_found(shop, case):
    assert_loses_nothing(shop, case["sql"])
    assert_results_add_up(shop, case["sql"])
