"""Valid MySQL is routed, and what is not MySQL is refused."""

import pytest
from sqlglot.dialects.mysql import MySQL

from samples import SHOP
from shardroute import RouteError, Router

ROUTER = Router.from_mycat(SHOP, schema="shop")
VALID = (SHOP.parent / "valid_mysql.sql").read_text().splitlines()[1:]
FIVE = "SELECT 1 FROM users WHERE id = 5"


@pytest.mark.parametrize("sql", VALID, ids=lambda sql: sql[:60])
def test_rare_syntax_does_not_hide_the_key(sql):
    assert ROUTER.route(sql).nodes == ("dn2",)


@pytest.mark.parametrize(
    "test",
    [
        "MATCH(name) AGAINST (? IN BOOLEAN MODE)",
        "MATCH(name) AGAINST (CONCAT(?, '*') IN NATURAL LANGUAGE MODE)",
        "name LIKE '%'?'%'",
        "name LIKE ? '%'",
        "rank = groups AND window > rows AND over < 1",  # reserved only since 8.0
    ],
)
def test_what_mappers_and_older_servers_write(test):
    assert ROUTER.route(f"{FIVE} AND {test}").nodes == ("dn2",)


def test_joined_strings_are_not_taken_for_their_first_part():
    assert ROUTER.route("SELECT 1 FROM users WHERE id = '5' ?", ["0"]).kind == "scatter"


def test_a_subquery_in_respelt_syntax_is_still_read():
    sql = f"{FIVE} AND MATCH(name) AGAINST ((SELECT name FROM settings) IN BOOLEAN MODE)"
    assert ROUTER.route(sql).nodes == ("dn2", "dn6")


def test_the_keywords_of_other_dialects_are_names():
    words = {word.lower() for word in MySQL.Tokenizer.KEYWORDS if word.isalpha()}
    for word in words - MySQL.Generator.RESERVED_KEYWORDS:
        outputs = f"{word}, {word} + 1, b {word}, CASE WHEN {word} THEN {word} END"
        sql = f"SELECT {outputs} FROM users {word} WHERE {word}.id = 5 ORDER BY {word} LIMIT 1"
        assert ROUTER.route(sql).nodes == ("dn2",), word


@pytest.mark.parametrize("sql", ["{call tidy(?)}", "{ ? = call total(1) }"])
def test_a_call_in_braces_is_a_call(sql):
    def outcome(text):
        (result,) = ROUTER.session().route_many([text])
        return result.code if isinstance(result, RouteError) else result.nodes

    assert outcome(sql) == outcome("CALL tidy(?)") != "syntax"


@pytest.mark.parametrize(
    ("end", "near"),
    [
        ("AND n IN", "IN"),
        ("AND n IN ORDER BY n", "IN ORDER BY n"),
        ("AND n IN ()", "IN ()"),
        ("AND ( )", "AND ( )"),
        ("AND n == 1", "= 1"),
        ("AND n::text = 'a'", "::text = 'a'"),
        ("AND f(1,, 2)", ",, 2)"),
    ],
)
def test_what_is_not_mysql_is_shown(end, near):
    with pytest.raises(RouteError) as caught:
        ROUTER.route(f"{FIVE} {end}")
    assert caught.value.code == "syntax"
    assert f"{FIVE} {end}"[caught.value.column - 1 :] == near
