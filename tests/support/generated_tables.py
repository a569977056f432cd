"""The tables that statements are generated for, and the values that they hold and are asked for."""

from typing import NamedTuple

NUMBERS = [-2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 255, 256, 1000, 1001, 1024, 2001, 3001, 4001]
TIMES = [
    *(f"2019-{day}" for day in ["02-20", "03-01", "03-10", "03-11", "03-15", "03-21", "03-31"]),
    *(f"2019-{time}" for time in ["03-10 23:59:59", "03-15 10:00:00", "04-01 12:00:00"]),
    *(f"2019-{time}" for time in ["03-10 20:00:00", "03-11 04:00:00"]),
]
TEXTS = ["a", "b", "abc", "A", "north", "NORTH", "华东", "á", "50%"]

SPELLINGS = {
    "number": [
        *["{}"] * 10,
        *["'{}'", "{}.0", "{}.5", "{}e0", "'{}.0'", "' {}'", "({} + 1)", "{} - 1", "{} * 2"],
        *["{} DIV 2", "{} / 2", "{} % 3", "'{}' + 1", "ABS({})", "CAST({} AS SIGNED)", "'{}' ''"],
        *["FLOOR({} / 4)", "CONCAT({}, '')", "NULL", "TRUE", "{}--1", "'{}x'", "0x05", "- {}"],
        *["CAST('{}e1' AS SIGNED)", "CAST('{}.5' AS UNSIGNED)", "'{}.50'", "'{}' / 2", "{}.004"],
        *["CAST({} AS UNSIGNED INT)", "CONVERT('{}', SIGNED)", "b'101'", "{} MOD 4", "+{}", "0.4"],
    ],
    "time": [
        *["'{}'"] * 8,
        *["DATE('{}')", "CAST('{}' AS DATETIME)", "'{}' + INTERVAL 1 DAY", "LAST_DAY('{}')"],
        *["DATE_SUB('{}', INTERVAL 1 MONTH)", "ADDDATE('{}', 10)", "'{}' - INTERVAL 1 SECOND"],
        *["DATE_ADD('{}', INTERVAL '1 12' DAY_HOUR)", "TIMESTAMPADD(WEEK, -1, '{}')", "NOW()"],
        *["CURDATE()", "NOW() - INTERVAL 5 DAY", "20190311", "'2019/03/11'", "'19-03-11'"],
        *["DATE '2019-03-21'", "20190310235959", "DATE_FORMAT('{}', '%Y-%m-01')", "'2019-3-1'"],
        *["STR_TO_DATE('11/03/2019', '%d/%m/%Y')", "'2019-03-10 23:59:59.5'", "NULL", "NOW(3)"],
        *["'2019-03-10 23:59:59.9999999'", "'2019-03-10 16:00:00-08:00'", "'2019-3-11'"],
        *["'2019-03-11 04:00:00+08:00'", "NOW(6) - INTERVAL 106 HOUR", "{{d '2019-03-11'}}"],
        *["TIMESTAMP('{}')", "'{}' + 0", "DATE('{}') + 1", "CONCAT(DATE('{}'), ' 23:59:59')"],
    ],
    "text": ["'{}'", "'{}'", '"{}"', "_utf8mb4'{}'", "CONCAT('{}', '')", "_binary'{}'", "'{} '"],
}
VALUES = {"number": NUMBERS, "time": TIMES, "text": TEXTS}


class Tables(NamedTuple):
    # The kind of each column, keys first. Every table also has `n`, a number, and `uid`.
    columns: dict[str, dict[str, str]]
    links: list[tuple[str, str, str, str]]  # pairs of tables and columns that are often joined
    views: dict[str, tuple[str, dict[str, str]]]  # each with its query and its columns
    generated: frozenset[str] = frozenset()  # tables whose key is the date of their second column


SHOP_TABLES = Tables(
    {
        "users": {"id": "number", "invite_code": "number"},
        "wallets": {"user_id": "number"},
        "orders": {"user_id": "number", "id": "number"},
        "order_items": {"order_id": "number"},
        "invites": {"code": "number"},
        "tickets": {"id": "number"},
        "coupons": {"id": "number"},
        "clicks": {"id": "number"},
        "events": {"day": "time"},
        "bills": {"day": "time"},
        "tokens": {"token": "text"},
        "stores": {"region": "text"},
        "countries": {"id": "number"},
    },
    [
        ("users", "id", "orders", "user_id"),
        ("orders", "id", "order_items", "order_id"),
        ("users", "invite_code", "invites", "code"),
        ("clicks", "id", "clicks", "id"),
        ("tokens", "token", "tokens", "token"),
    ],
    {},
)
DECLARED_TABLES = SHOP_TABLES._replace(
    columns=SHOP_TABLES.columns | {"visits": {"day": "time", "at": "time"}},
    generated=frozenset({"visits"}),
    views={
        "members": ("SELECT * FROM users WHERE n > 0", {"id": "number"}),
        "swapped": ("SELECT n AS id, id AS n, uid FROM users", {"id": "number"}),
    },
)
TWO_KEY_TABLES = Tables(
    {
        "t_order": {"user_id": "number", "order_id": "number"},
        "t_order_item": {"user_id": "number", "order_id": "number"},
        "t_user": {"id": "number"},
        "t_cart": {"user_id": "number"},
        "t_pair": {"a": "number", "b": "number"},
        "t_ledger": {"id": "number"},
        "t_session": {"token": "text"},
        "t_dict": {"id": "number"},
    },
    [
        ("t_order", "user_id", "t_order_item", "user_id"),
        ("t_order", "order_id", "t_order_item", "order_id"),
        ("t_order", "user_id", "t_cart", "user_id"),
    ],
    {},
)
