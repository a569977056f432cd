import sqlglot
from hypothesis import given
from hypothesis import strategies as st
from sqlglot import TokenType

from generated_sql import NOW, queries
from samples import SHOP
from shardroute import RouteError, Router
from shardroute.readers.scripts import read_statements
from shardroute.sql.scanner import scan
from shardroute.sql.shapes import display
from shardroute.sql.values import read_literal

ROUTER = Router.from_mycat(SHOP, schema="shop", now=NOW)
ESCAPES = [
    "\\'",
    '\\"',
    "\\\\",
    "\\n",
    "\\0",
    "\\%",
    "a",
    "订",
    "😀",
    " ",
    "?",
    "/*",
    "#",
    ";",
    "`",
]


def quoted(mark):
    parts = st.sampled_from([*ESCAPES, mark * 2, "'" if mark == '"' else '"'])
    return st.lists(parts, max_size=5).map(lambda body: mark + "".join(body) + mark)


numbers = st.from_regex(r"[0-9]{1,20}(\.[0-9]{1,3})?(e-?[0-9])?", fullmatch=True)
others = st.sampled_from(
    ["a1", "t.c2", "`5 'x'`", "订单7", "/* 5 ' */ a", '-- 6 "\n a', "# 7\n a", "f(a)", "@v1", "$5"]
)


@given(
    st.lists(
        st.tuples(
            quoted("'") | quoted('"') | numbers | others, st.sampled_from([",", " + ", "=", "\n*"])
        )
    )
)
def test_it_finds_the_literals_that_sqlglot_finds(parts):
    sql = "SELECT " + "".join(part + joint for part, joint in parts) + " z"
    scanned = scan(sql)
    spans = list(zip(scanned.slots[::2], scanned.slots[1::2], strict=True))
    spans = [(start, end) for start, end in spans if sql[start] not in "/-#"]
    tokens = sqlglot.tokenize(sql, read="mysql")
    tokens = [token for token in tokens if token.token_type in (TokenType.STRING, TokenType.NUMBER)]
    assert spans == [(token.start, token.end + 1) for token in tokens]


@given(st.lists(quoted("'") | quoted('"'), min_size=1, max_size=3))
def test_strings_are_read_as_mariadb_reads_them(mariadb, strings):
    sql = "SELECT " + " ".join(strings)
    with mariadb.connect() as connection, connection.cursor() as cursor:
        cursor.execute(sql)
        scanned = scan(sql)
        assert read_literal(scanned, *scanned.slots) == cursor.fetchone()[0]


def test_lists_and_rows_of_any_length_share_a_shape():
    assert scan("SELECT a IN (1)").shape == scan("SELECT a IN (-2, 'x', ?, NULL)").shape
    assert scan("INSERT t VALUES (1)").shape == scan("INSERT t VALUES (2, f(3)),\n(4, 5)").shape


def test_what_shapes_a_plan_stays_in_the_shape():
    assert scan("SELECT a GROUP BY 1, 2").shape != scan("SELECT a GROUP BY 1, 3").shape
    assert scan("SELECT 1 /*!50000 OR a */").shape != scan("SELECT 1 /*!50000 OR b */").shape


def test_a_shape_is_shown_without_literals_or_comments():
    sql = "SELECT `a?`\n  FROM t /* secret */ WHERE a IN (1, 2) AND b = 'x' AND c = -5;"
    assert display(scan(sql).shape) == "SELECT `a?` FROM t WHERE a IN (...) AND b = ? AND c = ?"


NOISE = [
    *"'\"`\\(),;?%:#-+*/.!{}@= \n\0\x7f\udcff",
    "/*",
    "*/",
    "/*!",
    "/*!mycat:sql=",
    "%s",
    "0x",
    "1e",
]
WORDS = (
    "SELECT INSERT INTO VALUES UPDATE SET DELETE FROM WHERE IN AND NOT JOIN ON AS UNION WITH ROW"
)
WORDS += " CREATE ALTER TABLE USE INTERVAL DAY CAST users clicks events id day 5 '2019-03-15' shop."
pieces = st.sampled_from(NOISE + [f" {word} " for word in WORDS.split()])
SEEDS = [
    "INSERT INTO clicks (id, a) VALUES (1, 'x'), (2, NOW()) ON DUPLICATE KEY UPDATE a = 1",
    "UPDATE shop.users u JOIN clicks c USING (id) SET u.id = 5 WHERE u.id IN (5) LIMIT 1",
    "CREATE TABLE users (id INT PRIMARY KEY, a TEXT, UNIQUE KEY (a(5)))",
    "INSERT INTO events (day) SELECT DATE_ADD('2019-03-15', INTERVAL 1 DAY) FROM bills",
]


@st.composite
def damaged(draw):
    sql = draw(st.sampled_from(["", *SEEDS]) | queries())
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(sql)))
        end = start + draw(st.sampled_from([0, 0, 1, 3, 10]))
        sql = sql[:start] + "".join(draw(st.lists(pieces, max_size=4))) + sql[end:]
    return draw(st.sampled_from(["", "", "/*!mycat:dataNode=dn2*/ "])) + sql


@given(damaged())
def test_damaged_sql_gets_a_route_or_a_route_error(sql):
    (result,) = ROUTER.session().route_many([sql])
    if isinstance(result, RouteError):
        assert result.message
    else:
        assert {target.node for target in result.targets} == set(result.nodes)
        assert result.kind in result.explain()


@given(damaged(), st.integers(1, 9))
def test_a_script_is_cut_the_same_however_it_arrives(sql, size):
    script = f"{sql};\nDELIMITER $$\nSELECT ';' $$ -- x\ndelimiter ;\n{sql}"

    def cut(chunks):
        return [(statement.sql, statement.line) for statement in read_statements(chunks, "")]

    assert cut([script[at : at + size] for at in range(0, len(script), size)]) == cut([script])
