"""Hypothesis strategies for statements over the tables of `generated_tables`."""

import datetime as dt
import re
from typing import NamedTuple

from hypothesis import strategies as st

from generated_tables import SHOP_TABLES, SPELLINGS, VALUES

NOW = dt.datetime(2019, 3, 15, 10)
COMPARISONS = ["=", "=", "=", "<>", "<", "<=", ">", ">=", "<=>", "!="]
OPERATORS = [*COMPARISONS, "AND", "AND", "OR", "XOR", "+", "*", "LIKE"]
# What a placeholder can stand for: a whole IN list or row of plain literals, or one of them.
_PLAIN = r"(?:\d+|'[^'\\]*')"
_BINDABLE = re.compile(
    rf"(?P<lead>IN|VALUES) \((?P<list>{_PLAIN}(?:, {_PLAIN})*)\)"
    rf"|(?:(?<=[=<>,] )|(?<=_binary))(?P<one>{_PLAIN})(?![\w.']| ')|'[^']*'"
)


class Column(NamedTuple):
    sql: str
    type: str


class Writer:
    """Writes one statement. Lists of choices start with the plainest, for shrinking."""

    def __init__(self, draw, tables, is_plain=False):
        self.draw = draw
        self.tables = tables
        self.is_plain = is_plain  # no step that needs rows from several nodes at once
        self.aliases = 0
        self.ctes = {}  # the query of each, and the kinds of its columns

    def pick(self, choices):
        return self.draw(st.sampled_from(choices))

    def chance(self, one_in):
        return self.draw(st.integers(0, one_in - 1)) == one_in - 1

    def constant(self, kind):
        return self.pick(SPELLINGS[kind]).format(self.pick(VALUES[kind]))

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
            lambda: f"{self.constant(kind)} {operator} {self.constant(kind)}",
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

    def chain(self, column):
        """Operators with no parentheses, which sqlglot and MySQL need not group alike."""
        operands = [self.pick(["0", "1", "2", "5", column]) for _ in range(self.pick([1, 2, 3]))]
        operands.insert(self.pick(range(len(operands) + 1)), column)
        prefixes = [""] * 8 + ["NOT ", "!", "- ", "BINARY "]
        suffixes = [""] * 12 + [" IS NULL", " IS NOT NULL", " IS TRUE", " IS FALSE", " IN (0, 5)"]
        suffixes += [" NOT IN (1)", " BETWEEN 1 AND 2", " NOT BETWEEN 0 AND 5"]
        first, *rest = [self.pick(prefixes) + each + self.pick(suffixes) for each in operands]
        return first + "".join(f" {self.pick(OPERATORS)} {each}" for each in rest)

    def row(self, *columns):
        return f"({', '.join(self.constant(column.type) for column in columns)})"

    def subquery_test(self, column, outer, maybe_not, depth):
        form = self.pick(["exists", "in", "scalar", "any"])
        if form in ("in", "any"):
            # MariaDB takes no LIMIT directly under IN.
            query, _ = self.query(depth, outer, [column.type], may_limit=False)
            if form == "in":
                return f"{column.sql} {maybe_not}IN ({query})"
            quantified = f"{self.pick(['=', '<>', '<'])} {self.pick(['ANY', 'SOME', 'ALL'])}"
            return f"{maybe_not}{column.sql} {quantified} ({query})"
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
        views = self.tables.views
        columns = {
            **(views[name][1] if name in views else self.tables.columns[name]),
            "n": "number",
        }
        listed = [Column(f"{alias}.{column}", kind) for column, kind in columns.items()]
        return f"{name} {alias}", [listed[0], *listed]

    def reference(self, depth):
        if not depth or not self.chance(4):
            names = [*self.tables.columns, *self.tables.views]
            return self.table(self.pick(names[:2] + names))
        alias = self.alias()
        if self.chance(5):
            source, kinds = "(SELECT 5 AS c0 UNION ALL SELECT 6)", ["number"]
        elif self.ctes and self.chance(2):
            source = self.pick(list(self.ctes))
            kinds = self.ctes[source][1]
        else:
            query, kinds = self.query(depth - 1, [], None)
            source = f"w{alias}" if self.chance(2) else f"({query})"
            if source == f"w{alias}":
                self.ctes[source] = query, kinds
        columns = [Column(f"{alias}.c{at}", kind) for at, kind in enumerate(kinds)]
        return f"{source} {alias}", columns

    def references(self, depth):
        text, columns = self.reference(depth)
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            if self.chance(4):
                parent, parent_key, child, join_key = self.pick(self.tables.links)
                (first, left), (second, right) = self.table(parent), self.table(child)
                link = f"{first.split()[1]}.{parent_key} = {second.split()[1]}.{join_key}"
                more, added = f"({first} {self.join()} {second} ON {link})", left + right
                more = f"({more})" if self.chance(3) else more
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
        if not self.chance(5):
            return self.block(depth, outer, kinds, may_limit)
        first, kinds = self.block(depth, outer, kinds, False)
        operation = self.pick(
            ["UNION ALL", *([] if self.is_plain else ["UNION", "EXCEPT", "INTERSECT"])]
        )
        return f"{first} {operation} {self.block(depth, outer, kinds, False)[0]}", kinds

    def with_ctes(self, sql):
        ctes = [f"{name} AS ({query})" for name, (query, _) in self.ctes.items()]
        if len(ctes) > 1 and self.chance(3):  # one may then name a later one, in MariaDB
            return f"WITH RECURSIVE {', '.join(reversed(ctes))} {sql}"
        return f"WITH {', '.join(ctes)} {sql}" if ctes else sql


@st.composite
def predicates(draw, tables=SHOP_TABLES):
    writer = Writer(draw, tables)
    table, columns = writer.table(writer.pick([*tables.columns, *tables.views]))
    return f"SELECT uid FROM {table} WHERE {writer.predicate(columns[:3], 0, 3)}"


@st.composite
def chains(draw, tables=SHOP_TABLES):
    name, kinds = next(iter(tables.columns.items()))
    return f"SELECT uid FROM {name} WHERE {Writer(draw, tables).chain(next(iter(kinds)))}"


@st.composite
def queries(draw, tables=SHOP_TABLES, is_plain=False):
    writer = Writer(draw, tables, is_plain)
    return writer.with_ctes(writer.query(writer.pick([0, 1, 1, 2]), [], None)[0])


@st.composite
def shadowings(draw, tables=SHOP_TABLES):
    """A query in which the key's name means something else."""
    writer = Writer(draw, tables)
    name = writer.pick(list(tables.columns))
    key = next(iter(tables.columns[name]))
    listed = f"JSON_TABLE('[1,2,5,6]', '$[*]' COLUMNS ({key} INT PATH '$')) j"
    form = writer.pick(
        [
            "SELECT n AS {alias} FROM {name} HAVING {test}",
            "SELECT uid FROM {name} WHERE n IN (SELECT {key} FROM {listed} WHERE {test})",
            "SELECT uid FROM (SELECT n {alias}, uid FROM {name}) x WHERE {test}",
            "WITH x ({key}, uid) AS (SELECT n, uid FROM {name}) SELECT uid FROM x WHERE {test}",
        ]
    )
    alias = writer.pick(["{}", "'{}'", '"{}"', "`{}`"]).format(writer.pick([key, key.upper()]))
    test = writer.predicate([Column(key, "number")], 0, 1)
    return form.format(name=name, key=key, alias=alias, listed=listed, test=test)


@st.composite
def writes(draw, tables=SHOP_TABLES):
    """An UPDATE or DELETE of one or two tables, and the table that it changes."""
    writer = Writer(draw, tables)
    name = writer.pick([*tables.columns, *tables.views])
    joined, columns = writer.table(name)
    forms = ["UPDATE {} SET t1.n = 77 WHERE {}", "DELETE t1 FROM {} WHERE {}"]
    if name in tables.generated:
        forms.append("UPDATE {} SET t1.at = '2019-03-15' WHERE {}")
    if name in tables.views:
        name = re.search(r"FROM (\w+)", tables.views[name][0])[1]
    if writer.chance(2):
        second, added = writer.table(writer.pick([each for each in tables.columns if each != name]))
        columns = columns + added
        joined = f"{joined} {writer.join()} {second} ON {writer.predicate(columns, 0, 1)}"
    elif columns[0].type == "number":
        key = columns[0].sql
        for changes in f"{key} = t1.n", f"t1.n = t1.n + 1, {key} = t1.n":
            forms.append(f"UPDATE {{}} SET {changes} WHERE {key} = t1.n AND ({{}})")
    return writer.pick(forms).format(joined, writer.predicate(columns, 0)), name


@st.composite
def inserts(draw, tables=SHOP_TABLES):
    """An INSERT of a few rows, and its table."""
    writer = Writer(draw, tables)
    name = writer.pick(list(tables.columns))
    kinds = dict(list(tables.columns[name].items())[name in tables.generated :])
    rows = []
    for uid in range(writer.pick([1, 1, 2, 3])):
        other = "7"
        if writer.chance(4):
            table, columns = writer.table(writer.pick([t for t in tables.columns if t != name]))
            other = f"(SELECT MAX(uid) FROM {table} WHERE {writer.predicate(columns[:1], 0, 0)})"
        keys = ["DEFAULT" if writer.chance(20) else writer.constant(k) for k in kinds.values()]
        rows.append(f"({', '.join(keys)}, {other}, {900 + uid})")
    return f"INSERT INTO {name} ({', '.join(kinds)}, n, uid) VALUES {', '.join(rows)}", name


@st.composite
def with_parameters(draw, sql):
    """The statement as it is, or as a program hands it to PyMySQL, and its parameters."""
    style = draw(st.sampled_from([None, list, dict]))
    if style is None:
        return sql, None
    values = []

    def mark(value):
        values.append(value)
        return "%s" if style is list else f"%(p{len(values)})s"

    def read(literal):
        return int(literal) if literal.isdigit() else literal[1:-1].replace("%%", "%")

    def bind(found):
        if not found.lastgroup or draw(st.booleans()):
            return found[0]
        if found["list"]:
            members = [read(literal) for literal in re.findall(_PLAIN, found["list"])]
            forms = ["IN {}", "IN ({})"] if found["lead"] == "IN" else ["VALUES {}"]
            return draw(st.sampled_from(forms)).format(mark(members))
        return mark(read(found["one"]))

    text = _BINDABLE.sub(bind, sql.replace("%", "%%"))
    return text, values if style is list else {f"p{n + 1}": v for n, v in enumerate(values)}
