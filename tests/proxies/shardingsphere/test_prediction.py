import datetime as dt
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from samples import DATA, ROOT
from shardroute import Router

SAMPLE = ROOT / "sql_samples" / "shardingsphere"
SHOP = DATA / "shardingsphere" / "shop"
PAGE = (ROOT / "docs" / "shardingsphere-losses.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| `((?:SELECT|INSERT)[^`]*)` \|[^|]*\| (?:`([^`]*)`|.*) \|$", PAGE, re.M)
sample = Router.from_shardingsphere(SAMPLE / "shop.yaml", ddl=[SAMPLE / "tables.sql"])
shop = Router.from_shardingsphere(SHOP / "shop.yaml", timezone="UTC", ddl=[SHOP / "shop.sql"])


def errors(route):
    return {each.code for each in route.shardingsphere.findings if each.severity == "error"}


def test_the_sample_holds_the_statements_of_the_page():
    lines = (SAMPLE / "loses_rows.sql").read_text(encoding="utf-8").splitlines()
    assert [line[:-1] for line in lines if line.endswith(";")] == [sql for sql, _ in ROWS]


@pytest.mark.parametrize(("sql", "rewrite"), ROWS)
def test_each_loss_is_found_and_its_rewrite_is_clear(sql, rewrite):
    assert errors(sample.route(sql))
    if rewrite:
        route = sample.route(rewrite)
        assert route.shardingsphere.outcome == "routes"
        assert {each.code for each in route.findings} <= {"shardingsphere-overreads"}


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("SELECT * FROM ledger WHERE id NOT BETWEEN 13 AND 15", "`NOT (id BETWEEN … AND …)`"),
        ("SELECT * FROM ledger WHERE 15 < id", "on the left"),
        ("SELECT * FROM orders WHERE order_id IN (5, 2 + 2)", "work out each value"),
        ("SELECT * FROM visits WHERE id = '10'", "a number bare"),
        ("SELECT * FROM sessions WHERE token = N'abc'", "as a parameter"),
        ("INSERT INTO sessions (token) VALUES ('a'), ('d''arcy')", "as a parameter"),
        ("SELECT * FROM orders WHERE order_id > 5", "allow-range-query"),
        ("SELECT * FROM orders WHERE order_id = '5'", "a bare whole number"),
        ("SELECT * FROM orders WHERE order_id = 2 + 3", "on plain values"),
        ("INSERT INTO orders (user_id, order_id) VALUES (1, 2 + 3)", "work the value out"),
        ("INSERT INTO orders (user_id, order_id) VALUES (?, ? + 1)", "work the value out"),
        ("DELETE FROM orders WHERE user_id = ? LIMIT 1", "give all the keys"),
        ("UPDATE orders SET user_id = ? WHERE user_id = ? AND order_id = ?", "out of SET"),
        ("SELECT * FROM orders WHERE order_id BETWEEN ? AND ?", "allow-range-query"),
    ],
)
def test_the_advice_fits_the_cause_and_holds_no_value(sql, advice):
    [finding] = sample.route(sql).shardingsphere.findings
    assert advice in finding.fix
    assert not re.search(r"\d|abc|arcy", finding.fix)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t_order WHERE user_id = ? AND order_id IN (?, ?)",
        "SELECT * FROM t_order WHERE user_id = :user AND order_id = :id",
        "SELECT * FROM t_log WHERE created BETWEEN ? AND ?",
        "SELECT * FROM t_ledger WHERE id >= ? AND id < ?",
        "SELECT * FROM t_pair WHERE a = ? AND b = ?",
        "SELECT * FROM t_user WHERE ? < id",
        "UPDATE t_session SET status = ? WHERE token = ?",
        "INSERT INTO t_order (order_id, user_id) VALUES (?, ?), (?, ?)",
        "INSERT INTO t_pair SET a = ?, b = ?",
        "SELECT * FROM t_order o JOIN t_order_item i USING (order_id, user_id) WHERE o.user_id = ?",
    ],
)
def test_sound_statements_with_placeholders_are_clear(sql):
    said = shop.route(sql).shardingsphere
    assert (said.outcome, said.findings) == ("routes", ())


TESTS = [
    *(f"K {sign} ?" for sign in ("=", "<", "<=", ">", ">=", "<>")),
    *(f"? {sign} K" for sign in ("=", "<", ">=")),
    *("K BETWEEN ? AND ?", "K NOT BETWEEN ? AND ?", "K IN (?, ?)", "K IN (?, OTHER)", "status = 1"),
]
CONDITIONS = st.recursive(
    st.sampled_from(TESTS),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR"]), inner),
    max_leaves=3,
)
FRAMES = [
    "SELECT * FROM T a WHERE A",
    "DELETE FROM T a WHERE A",
    "SELECT * FROM T a WHERE status IN (SELECT status FROM T b WHERE B)",
    "SELECT * FROM T a WHERE A AND status IN (SELECT id FROM t_dict)",
    "SELECT 1 FROM T a WHERE A UNION ALL SELECT 1 FROM T b WHERE B",
    "SELECT * FROM T a LEFT JOIN T b ON b.KEY = a.KEY AND B",
    "SELECT * FROM T a JOIN t_cart c ON c.status = a.status WHERE c.user_id = 1 AND A",
]
NUMBERS = st.integers(0, 40).map(str)
TIMES = st.datetimes(dt.datetime(2024, 1, 1), dt.datetime(2024, 6, 30)).map("'{:%F %T}'".format)
# Each table's key, and literals of that key's type.
KEYS = {
    **dict.fromkeys(["t_ledger", "t_score", "t_pay", "t_visit", "t_user"], ("id", NUMBERS)),
    **dict.fromkeys(["t_log", "t_event"], ("created", TIMES)),
    "t_order": ("order_id", NUMBERS),
    "t_session": ("token", st.text("abc012", min_size=1, max_size=4).map("'{}'".format)),
}


@given(st.sampled_from(FRAMES), st.sampled_from(sorted(KEYS)), CONDITIONS, CONDITIONS, st.data())
def test_what_is_flagged_with_literals_is_flagged_with_placeholders(frame, table, a, b, data):
    key, literals = KEYS[table]
    words = {"T": table, "KEY": key, "A": a.replace("K", f"a.{key}")}
    words["B"] = b.replace("K", f"b.{key}")
    sql = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), frame)
    sql = sql.replace("OTHER", "COALESCE(?)")
    literal = re.sub(r"\?", lambda _: data.draw(literals), sql)
    assert errors(shop.route(literal)) <= errors(shop.route(sql)), literal


def test_a_bound_list_and_a_bound_date_are_followed():
    listed = shop.route("SELECT * FROM t_pay WHERE id IN (?)", [[1, 2]]).shardingsphere
    assert listed.shards == (("ds_1", "t_pay_1"), ("ds_0", "t_pay_2"))
    dated = shop.route("SELECT * FROM t_log WHERE created = ?", [dt.datetime(2024, 2, 3)])
    assert dated.shardingsphere.shards == (("ds_0", "t_log_202402"),)


def test_a_hint_may_name_a_member_of_a_group():
    router = Router.from_shardingsphere(SHOP / "replicated.yaml")
    route = router.route("/* SHARDINGSPHERE_HINT: DATA_SOURCE_NAME=primary_1 */ SELECT 1")
    assert (route.nodes, route.shardingsphere.nodes) == (("rw_1",), ("primary_1",))


def test_a_misspelt_hint_is_noted():
    route = shop.route("/* shardingsphere_hint: DATA_SOURCE_NAME=ds_1 */ SELECT * FROM t_pay")
    assert [finding.code for finding in route.findings] == ["hint-ignored"]
