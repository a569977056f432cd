"""`route_batch`, for executemany."""

import pytest

from samples import SHOP
from shardroute import RouteError, Router

ROUTER = Router.from_mycat(SHOP, "shop", "UTC", mycat_version="1.6.7.6")


def dealt(sql, rows):
    return [(target.node, target.sql, target.params) for target in ROUTER.route_batch(sql, rows)]


def test_each_target_has_its_own_rows_in_order():
    sql = "INSERT INTO clicks (n, id) VALUES (%s, %s)"
    assert dealt(sql, iter([("a", 6), ("b", 1), ("c", 2)])) == [
        ("dn5", sql.replace("clicks", "clicks_1"), [("b", 1)]),
        ("dn5", sql.replace("clicks", "clicks_2"), [("a", 6), ("c", 2)]),
    ]


def test_a_row_goes_to_every_target_that_it_needs():
    sql = "UPDATE users SET n = 1 WHERE id IN (%(a)s, %(b)s)"
    first, second = {"a": 4, "b": 5}, {"a": 1, "b": 9}
    assert dealt(sql, [first, second]) == [("dn1", sql, [first]), ("dn2", sql, [first, second])]


def test_a_statement_of_two_rows_is_split():
    whole, half = "INSERT INTO users (id) VALUES (?), (?)", "INSERT INTO users (id) VALUES (?)"
    assert dealt(whole, [(1, 2), (5, 9)]) == [
        ("dn2", half, [[1]]),
        ("dn2", whole, [(5, 9)]),
        ("dn3", half, [[2]]),
    ]


def test_no_rows_give_no_targets():
    assert dealt("INSERT INTO users (id) VALUES (?)", []) == []


@pytest.mark.parametrize(
    ("sql", "rows", "code"),
    [
        ("INSERT INTO users (id) VALUES (?)", [(1,), (None,)], "bad-key"),
        ("INSERT INTO users (id) VALUES (?)", [(1,), (1, 2)], "syntax"),
        ("INSERT INTO notes (id) VALUES (?)", [(1,), (None,)], "unsupported"),
        ("DELETE FROM users WHERE id IN (?, ?) LIMIT 1", [(1, 5), (1, 2)], "unsupported"),
    ],
)
def test_a_row_with_no_certain_place_is_named(sql, rows, code):
    with pytest.raises(RouteError, match=r"^row 2: ") as raised:
        ROUTER.route_batch(sql, rows)
    assert raised.value.code == code
