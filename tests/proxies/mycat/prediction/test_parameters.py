"""A mapper has placeholders where the running program has literals."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from samples import router_for
from shardroute import RouteError

DAYS = [f"'2019-{month:02}-{day:02}'" for month in (3, 4) for day in (1, 9, 11, 20, 21, 29)]
NUMBERS = [str(number) for number in (*range(9), 255, 256, 700, 1001, 1024, 1030, 2500, 5000)]
KEYS = {
    **dict.fromkeys(["users", "tickets", "coupons", "clicks", "payments"], ("id", NUMBERS)),
    **dict.fromkeys(["wallets", "orders"], ("user_id", NUMBERS)),
    **dict.fromkeys(["events", "visits", "bills"], ("day", DAYS)),
    "tokens": ("token", ["'a'", "'b'", "'abc'", "'north'"]),
    "stores": ("region", ["'north'", "'south'", "'west'", "'华东'"]),
}
TESTS = [
    *["{k} = {v}"] * 3,
    *["{v} = {k}", "{k} <> {v}", "{k} >= {v}", "{k} IN ({v}, {v})", "{k} NOT IN ({v})"],
    *["{k} BETWEEN {v} AND {v}", "{k} NOT BETWEEN {v} AND {v}", "{k} IN ({v}, t.other)"],
    *["t.id = {n}", "t.n = {n}", "t.n > {n}", "{k} IS NULL"],
]
CONNECTIVES = ["{} AND {}", "{} AND {}", "({} OR {})", "{} OR {}", "NOT ({} AND {})", "{} XOR {}"]
STATEMENTS = [
    *["SELECT * FROM {t} t WHERE {p}"] * 3,
    "DELETE FROM {t} WHERE {p}",
    "UPDATE {t} t SET t.n = ({p}) WHERE {p}",
    "SELECT SUM(IF({p}, t.n, t.other)) FROM {t} t WHERE {p}",
    "SELECT t.n FROM {t} t LEFT JOIN countries c ON {p} WHERE {p}",
    "SELECT t.n FROM {t} t WHERE {p} UNION ALL SELECT t.n FROM {t} t WHERE {p}",
    "SELECT t.n FROM {t} t JOIN {t} u ON u.other = t.other WHERE {p}",
    "SELECT c.id FROM countries c WHERE NOT EXISTS (SELECT c.id FROM {t} t WHERE {p})",
    "SELECT COUNT(DISTINCT t.n) FROM {t} t WHERE {p}",
    "SELECT t.n, COUNT(*) AS c FROM {t} t WHERE {p} GROUP BY t.n HAVING c > {n}",
    "SELECT t.n, COUNT(*) AS c FROM {t} t WHERE {p} GROUP BY t.n ORDER BY c LIMIT {n}",
]
LITERAL = re.compile(r"'[^']*'|\b\d+\b")


@st.composite
def statements(draw):
    table = draw(st.sampled_from([*KEYS]))
    key, values = KEYS[table]
    conditions = st.recursive(
        st.sampled_from(TESTS),
        lambda inner: st.builds(str.format, st.sampled_from(CONNECTIVES), inner, inner),
        max_leaves=5,
    )
    parts = {"p": conditions, "v": st.sampled_from(values), "n": st.sampled_from(NUMBERS)}
    sql = draw(st.sampled_from(STATEMENTS)).replace("{t}", table)
    for mark, part in parts.items():
        sql = re.sub(f"{{{mark}}}", lambda _, part=part: draw(part), sql)
    sql = sql.replace("{k}", f"t.{key}")
    return sql.replace("t.", "") if sql.startswith("DELETE") else sql


def errors(route):
    return {each.code for each in route.findings if each.severity == "error"}


@pytest.mark.parametrize("release", ["1.6", "1.6.7.6"])
@given(sql=statements(), mark=st.sampled_from(["?", "%s", ":p{}"]))
@example(
    sql="SELECT t.n FROM visits t LEFT JOIN countries c ON t.day <> '2019-03-01' "
    "AND t.day <> '2019-03-01' AND t.id = 0 WHERE t.day = '2019-04-11'",
    mark="?",
)
def test_what_is_flagged_for_some_literals_is_flagged_with_placeholders(release, sql, mark):
    router = router_for({"mycat_version": release})
    try:
        with_literals = errors(router.route(sql))
        unbound = router.route(LITERAL.sub(lambda at: mark.format(at.start()), sql))
    except RouteError:  # which fails a gate too
        return
    assert errors(unbound) >= with_literals


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM users WHERE id = ?",
        "SELECT * FROM users WHERE id IN (?, ?) AND (age = ? OR vip = ?) ORDER BY id LIMIT ?, ?",
        "SELECT * FROM users WHERE id BETWEEN ? AND ?",
        "SELECT * FROM bills WHERE day BETWEEN ? AND ?",
        "SELECT COUNT(DISTINCT status) FROM orders WHERE user_id = ?",
        "INSERT INTO events (id, day) VALUES (?, ?), (?, ?)",
    ],
)
def test_what_no_values_can_harm_is_not_flagged(sql):
    assert errors(router_for({}).route(sql)) == set()


def test_a_query_that_fails_whenever_its_keys_are_on_several_nodes_is_flagged():
    route = router_for({}).route("SELECT name FROM users WHERE id IN (?, ?) ORDER BY age")
    assert [each.code for each in route.findings] == ["mycat-rejects"]
