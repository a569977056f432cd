"""Which comments Mycat takes for hints. Each spelling was sent to Mycat."""

import pytest

from samples import router_for
from shardroute.readers.scripts import read_statements

ROUTER = router_for({})
ALL = ("dn1", "dn2", "dn3", "dn4")


def codes(route):
    return {finding.code for finding in route.findings}


@pytest.mark.parametrize("mark", ["!", "#", "*", "", " ", " !", " #", "* ", "* #"])
def test_a_hint_is_followed_and_kept_in_a_script(mark):
    (statement,) = read_statements([f"/*{mark}mycat:dataNode=dn2*/ SELECT * FROM users;"], "")
    route = ROUTER.route(statement.sql)
    assert route.nodes == route.mycat.nodes == ("dn2",)
    assert codes(route) == {"hint-misses-rows"}


@pytest.mark.parametrize(
    ("sql", "nodes", "fails"),
    [
        ("/*# mycat:dataNode=dn2*/ SELECT * FROM users", ALL, False),
        ("/*! mycat:dataNode=dn2*/ SELECT * FROM users", ALL, True),
        ("/*#MYCAT:dataNode=dn2*/ SELECT * FROM users", ALL, False),
        ("/* note */ /*#mycat:dataNode=dn2*/ SELECT * FROM users", ALL, False),
        ("SELECT /*#mycat:dataNode=dn2*/ * FROM users", ALL, False),
        ("/*#mycat:db_type=master*/ /*#mycat:dataNode=dn2*/ SELECT * FROM users", ALL, False),
        ("/*!mycat:db_type=master*/ /*!mycat:dataNode=dn2*/ SELECT * FROM users", ALL, True),
        ("EXPLAIN /*!mycat:dataNode=dn3*/ SELECT * FROM users WHERE id = 5", ("dn2",), False),
    ],
)
def test_a_hint_that_mycat_ignores_is_reported(sql, nodes, fails):
    route = ROUTER.route(sql)
    assert route.nodes == nodes
    assert codes(route) == {"hint-ignored"} | ({"mycat-rejects"} if fails else set())


def test_a_comment_that_opens_like_a_hint_is_refused():
    assert ROUTER.route("/* mycat: see the wiki */ SELECT * FROM users").mycat.outcome == "rejects"


@pytest.mark.parametrize(
    "sql",
    [
        "/* app:page=3 */ SELECT * FROM users WHERE id = 5",
        "SELECT * FROM information_schema.tables",
        "SELECT * FROM information_schema.columns WHERE table_schema = (SELECT DATABASE())",
        "/*!40000 ALTER TABLE users DISABLE KEYS */",
        "/*!mycat:dataNode=dn2*/ {call refresh(5)}",
    ],
)
def test_no_false_alarm(sql):
    assert codes(ROUTER.route(sql)) == set()
