"""Hypothesis strategies for statements over the shop config's tables."""

import datetime as dt
from typing import NamedTuple

from hypothesis import strategies as st

NOW = dt.datetime(2019, 3, 15, 10)
NUMBERS = [-2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 255, 256, 1000, 1001, 1024, 2001, 3001, 4001]
TIMES = [
    *(f"2019-{day}" for day in ["02-20", "03-01", "03-10", "03-11", "03-15", "03-21", "03-31"]),
    *(f"2019-{time}" for time in ["03-10 23:59:59", "03-15 10:00:00", "04-01 12:00:00"]),
]
TEXTS = ["a", "b", "abc", "A", "north", "华东"]


class Column(NamedTuple):
    sql: str
    type: str


# The first column is the key or join key. Every table also has `n`, a number, and `uid`.
TABLES = {
    "users": {"id": "number", "invite_code": "number"},
    "wallets": {"user_id": "number"},
    "orders": {"user_id": "number", "id": "number"},
    "order_items": {"order_id": "number"},
    "invites": {"code": "number"},
    "tickets": {"id": "number"},
    "coupons": {"id": "number"},
    "events": {"day": "time"},
    "bills": {"day": "time"},
    "tokens": {"token": "text"},
    "countries": {"id": "number"},
}
FAMILY_LINKS = [
    ("users", "id", "orders", "user_id"),
    ("orders", "id", "order_items", "order_id"),
    ("users", "invite_code", "invites", "code"),
]
COMPARISONS = ["=", "=", "=", "<>", "<", "<=", ">", ">=", "<=>", "!="]
NUMBER_SPELLINGS = [
    *["{}"] * 8,
    *["'{}'", "{}.0", "{}.5", "{}e0", "'{}.0'", "' {}'", "({} + 1)", "{} - 1", "{} * 2", "- {}"],
    *["{} DIV 2", "{} / 2", "{} % 3", "'{}' + 1", "ABS({})", "CAST({} AS SIGNED)", "'{}' ''"],
    *["FLOOR({} / 4)", "CONCAT({}, '')", "NULL", "TRUE", "{}--1", "'{}x'", "0x05"],
]
TIME_SPELLINGS = [
    *["'{}'"] * 6,
    *["DATE('{}')", "CAST('{}' AS DATETIME)", "'{}' + INTERVAL 1 DAY", "LAST_DAY('{}')", "NULL"],
    *["DATE_SUB('{}', INTERVAL 1 MONTH)", "ADDDATE('{}', 10)", "'{}' - INTERVAL 1 SECOND"],
    *["DATE_ADD('{}', INTERVAL '1 12' DAY_HOUR)", "TIMESTAMPADD(WEEK, -1, '{}')", "NOW()"],
    *["CURDATE()", "NOW() - INTERVAL 5 DAY", "20190311", "'2019/03/11'", "'19-03-11'"],
    *["DATE '2019-03-21'", "20190310235959", "DATE_FORMAT('{}', '%Y-%m-01')", "'2019-3-1'"],
    *["STR_TO_DATE('11/03/2019', '%d/%m/%Y')", "'2019-03-10 23:59:59.5'"],
]


class Writer:
    """Writes one statement. Lists of choices start with the plainest, for shrinking."""

    def __init__(self, draw, is_plain=False):
        self.draw = draw
        self.is_plain = is_plain  # no step that needs rows from several nodes at once
        self.aliases = 0
        self.ctes = []

    def pick(self, choices):
        return self.draw(st.sampled_from(choices))

    def chance(self, one_in):
        return self.draw(st.integers(0, one_in - 1)) == one_in - 1

    def constant(self, kind):
        if kind == "number":
            return self.pick(NUMBER_SPELLINGS).format(self.pick(NUMBERS))
        if kind == "time":
            return self.pick(TIME_SPELLINGS).format(self.pick(TIMES))
        return self.pick(["'{}'", '"{}"', "_utf8mb4'{}'", "CONCAT('{}', '')"]).format(
            self.pick(TEXTS)
        )

    def constants(self, kind):
        return ", ".join(self.constant(kind) for _ in range(self.pick([1, 2, 3])))

    def like(self, column, columns):
        return self.pick([other for other in columns if other.type == column.type])

    def test(self, columns, depth):
        column = self.pick(columns)
        name, kind = column
        operator, maybe_not = self.pick(COMPARISONS), self.pick(["", "", "NOT "])
        other = self.pick(columns)

        def rows():
            return f"{self.row(column, other)}, {self.row(column, other)}"

        forms = [
            lambda: f"{name} = {self.constant(kind)}",
            lambda: f"{name} {operator} {self.constant(kind)}",
            lambda: f"{self.constant(kind)} {operator} {name}",
            lambda: f"{name} {maybe_not}IN ({self.constants(kind)})",
            lambda: f"{name} {maybe_not}BETWEEN {self.constant(kind)} AND {self.constant(kind)}",
            lambda: f"{name} = {self.like(column, columns).sql}",
            lambda: f"{name} {operator} {self.like(column, columns).sql}",
            lambda: f"{name} IS {maybe_not}NULL",
            lambda: (
                f"{name} {maybe_not}IN ({self.constant(kind)}, {self.like(column, columns).sql})"
            ),
            lambda: f"({name}, {other.sql}) {operator} {self.row(column, other)}",
            lambda: f"({name}, {other.sql}) {maybe_not}IN ({rows()})",
            lambda: f"{self.constant('number')} {operator} {self.constant('number')}",
            lambda: (
                f"{name} {operator} {self.constant(kind)} {self.pick(['< 1', '= 0', 'IS NULL'])}"
            ),
            lambda: f"{self.constant(kind)} BETWEEN {name} AND {self.constant(kind)}",
        ]
        if kind == "time":
            forms.append(lambda: f"DATE({name}) {operator} {self.constant(kind)}")
            forms.append(lambda: f"YEAR({name}) {operator} {self.pick([2019, 2018, 19, 2019.5])}")
        if depth:
            forms += [lambda: self.subquery_test(column, columns, maybe_not, depth - 1)] * 5
        return self.pick(forms)()

    def row(self, *columns):
        return f"({', '.join(self.constant(column.type) for column in columns)})"

    def subquery_test(self, column, outer, maybe_not, depth):
        form = self.pick(["exists", "in", "scalar"])
        if form == "in":
            # MariaDB takes no LIMIT directly under IN.
            query, _ = self.query(depth, outer, [column.type], may_limit=False)
            return f"{column.sql} {maybe_not}IN ({query})"
        tables, columns = self.references(depth)
        where = self.predicate(columns + outer, depth)
        if self.chance(2) and (twins := [other for other in columns if other.type == column.type]):
            where = f"{twins[0].sql} = {column.sql} AND ({where})"
        if form == "exists":
            return f"{maybe_not}EXISTS (SELECT 1 FROM {tables} WHERE {where})"
        return f"(SELECT COUNT(*) FROM {tables} WHERE {where}) {self.pick(['= 0', '> 1'])}"

    def predicate(self, columns, depth, size=2):
        if not size or self.chance(3):
            return self.test(columns, depth)
        left = self.predicate(columns, depth, size - 1)
        form = self.pick(
            ["{} AND {}"] * 4
            + ["({} OR {})", "({} OR {})", "{} || {}", "NOT ({} AND {})", "NOT ({} OR {})"]
            + ["NOT {} && {}", "!({}) AND {}", "({}) XOR ({})", "({} OR {}) IS NOT TRUE"]
            + ["({} AND {}) IS FALSE", "({}) IS TRUE AND {}"]
        )
        return form.format(left, self.predicate(columns, depth, size - 1))

    def alias(self):
        self.aliases += 1
        return f"t{self.aliases}"

    def table(self, name):
        alias = self.alias()
        columns = {**TABLES[name], "n": "number"}
        listed = [Column(f"{alias}.{column}", kind) for column, kind in columns.items()]
        return f"{name} {alias}", [listed[0], *listed]

    def reference(self, depth):
        if not depth or not self.chance(4):
            return self.table(self.pick(["users", "wallets", *TABLES]))
        alias = self.alias()
        query, kinds = self.query(depth - 1, [], None)
        columns = [Column(f"{alias}.c{at}", kind) for at, kind in enumerate(kinds)]
        if self.chance(3):
            self.ctes.append(f"w{alias} AS ({query})")
            return f"w{alias} {alias}", columns
        return f"({query}) {alias}", columns

    def references(self, depth):
        text, columns = self.reference(depth)
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            if self.chance(4):
                parent, parent_key, child, join_key = self.pick(FAMILY_LINKS)
                (first, left), (second, right) = self.table(parent), self.table(child)
                link = f"{first.split()[1]}.{parent_key} = {second.split()[1]}.{join_key}"
                more, added = f"({first} {self.join()} {second} ON {link})", left + right
            else:
                more, added = self.reference(depth)
            twins = [column for column in columns if column.type == added[0].type]
            on = [f"{added[0].sql} = {self.pick(twins).sql}"] if twins else []
            columns = columns + added
            if not on or self.chance(3):
                on.append(f"({self.predicate(columns, 0, 1)})")
            text = f"{text} {self.join()} {more} ON {' AND '.join(on)}"
        return text, columns

    def join(self):
        return self.pick(["JOIN", "LEFT JOIN", "RIGHT JOIN"])

    def block(self, depth, outer, kinds, may_limit):
        tables, columns = self.references(depth)
        kinds = kinds or [columns[0].type, self.pick(columns).type]
        picked = []
        for kind in kinds:
            twins = [column.sql for column in columns if column.type == kind]
            picked.append(self.pick(twins) if twins else "NULL")
        where = f" WHERE {self.predicate(columns + outer, depth)}" if not self.chance(5) else ""
        forms = ["", "", "", "distinct", "group", "count", "window", "having"]
        form = "" if self.is_plain else self.pick(forms + ["limit"] * may_limit)
        is_counted = kinds[-1] == "number" and "NULL" not in picked
        if form == "count" and is_counted and len(kinds) == 1:
            picked = ["COUNT(*)"]
        elif form in ("group", "having") and is_counted and len(kinds) == 2:
            picked[1] = "COUNT(*)"
            where += f" GROUP BY {self.pick([picked[0], '1'])}"
            if form == "having":
                where += f" HAVING {self.predicate([Column('c0', kinds[0])], 0, 1)}"
        elif form == "window" and is_counted and len(kinds) == 2:
            picked[1] = f"COUNT(*) OVER ({self.pick(['', f'PARTITION BY {picked[0]}'])})"
        elif form == "limit":
            where += f" ORDER BY {', '.join(f'c{at}' for at in range(len(kinds)))} LIMIT 4"
        outputs = ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(picked))
        return f"SELECT {'DISTINCT ' * (form == 'distinct')}{outputs} FROM {tables}{where}", kinds

    def query(self, depth, outer, kinds, may_limit=True):
        if self.is_plain or not self.chance(5):
            return self.block(depth, outer, kinds, may_limit)
        first, kinds = self.block(depth, outer, kinds, False)
        operation = self.pick(["UNION", "UNION ALL", "EXCEPT", "INTERSECT"])
        return f"{first} {operation} {self.block(depth, outer, kinds, False)[0]}", kinds

    def with_ctes(self, sql):
        return f"WITH {', '.join(self.ctes)} {sql}" if self.ctes else sql


@st.composite
def predicates(draw):
    writer = Writer(draw)
    name = writer.pick(list(TABLES))
    table, columns = writer.table(name)
    return f"SELECT uid FROM {table} WHERE {writer.predicate(columns[:3], 0, 3)}"


@st.composite
def queries(draw, is_plain=False):
    writer = Writer(draw, is_plain)
    return writer.with_ctes(writer.query(writer.pick([0, 1, 1, 2]), [], None)[0])


@st.composite
def writes(draw):
    """An UPDATE or DELETE of one or two tables, and the table that it changes."""
    writer = Writer(draw)
    name = writer.pick(list(TABLES))
    first, columns = writer.table(name)
    tables = first
    if writer.chance(2):
        second, added = writer.table(writer.pick([other for other in TABLES if other != name]))
        columns = columns + added
        tables = f"{first} {writer.join()} {second} ON {writer.predicate(columns, 0, 1)}"
    form = writer.pick(["UPDATE {} SET t1.n = 77 WHERE {}", "DELETE t1 FROM {} WHERE {}"])
    return form.format(tables, writer.predicate(columns, 0)), name
