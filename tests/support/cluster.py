"""A config's shards as tables on one real server, beside one database that has all their rows."""

import random
from collections import Counter
from contextlib import contextmanager, suppress
from decimal import Decimal

import pymysql
from hypothesis import assume
from pymysql.constants import ER

from generated_sql import NOW
from generated_tables import NUMBERS, VALUES
from shardroute import RouteError

_STORED = VALUES | {"number": [*NUMBERS, 10, 12, 510, 512, 2000, 2048]}
_EVERY_SHARD = 0xFFFF
_DEFAULT = object()


class Cluster:
    """In the whole database, each table is a view of the shards that a session variable names.

    `types` has the type of each table's first column, if the router is to know the definitions.
    """

    def __init__(self, server, name, router, tables, types=None, session_zone=None):
        self.name, self.tables, self.types = name, tables, types
        self.is_mariadb = server.is_mariadb
        self.session = router.session()
        self.cursor = server.connect().cursor()
        zone = (router.layout.timezone or "GMT+00:00").removeprefix("GMT")
        limit = "max_statement_time = 2" if server.is_mariadb else "max_execution_time = 2000"
        self.run(f"SET time_zone = '{zone}'")
        self.run(f"SET timestamp = UNIX_TIMESTAMP('{NOW}') + 0.25, {limit}")
        for suffix in ["rows", "whole", *(node.name for node in router.layout.nodes)]:
            self.run(f"CREATE DATABASE {name}_{suffix} CHARACTER SET utf8mb4")
        self._random = random.Random(1)
        self._rows = {}
        for table in tables.columns:
            self._create(self.table(table))
        for view, (query, _) in tables.views.items():
            for node in ["whole", *self.session.route(query).nodes]:
                self.run(f"CREATE VIEW {view} AS {query}", on=node)
            self.session.route(f"CREATE VIEW {view} AS {query}")
        if session_zone:
            self.run(f"SET time_zone = '{session_zone}'")
            self.session.route(f"SET time_zone = '{session_zone}'")

    def table(self, name):
        return self.session.catalog.table(name)

    def run(self, sql, params=None, on=None):
        if on:
            self.cursor.connection.select_db(f"{self.name}_{on}")
        self.cursor.execute(sql, params)
        return Counter(self.cursor.fetchall())

    def _definition(self, name):
        exact = "utf8mb4_nopad_bin" if self.is_mariadb else "utf8mb4_0900_bin"
        usual = {"number": "BIGINT", "time": "DATETIME", "text": f"VARCHAR(20) COLLATE {exact}"}
        columns = {column: usual[kind] for column, kind in self.tables.columns[name].items()}
        key = next(iter(columns))
        columns[key] = (self.types or {}).get(name, columns[key])
        listed = ", ".join(f"{column} {kind}" for column, kind in columns.items())
        return f"{listed}, n INT, uid INT PRIMARY KEY, KEY ({key})"

    def _create(self, table):
        name, definition = table.name, self._definition(table.name)
        if self.types:
            self.session.route(f"CREATE TABLE {name} ({definition})")
        self._rows[name] = self._placed_rows(table)
        rows = [
            [*row, self._random.choice([None, *NUMBERS[:12]]), uid, shards]
            for uid, (shards, row) in enumerate(self._rows[name])
        ]
        if name in self.tables.generated:
            rows = [[_DEFAULT, *row[1:]] for row in rows]
        self._fill("rows", name, f"{definition}, shards INT DEFAULT {_EVERY_SHARD}", rows)
        for position, shard in enumerate(table.shards):
            here = [row[:-1] for row in rows if row[-1] >> position & 1]
            self._fill(shard.node.name, table.name_at(position), definition, here)
        columns = ", ".join([*self.tables.columns[name], "n", "uid"])
        self.run(
            f"CREATE FUNCTION in_{name}() RETURNS INT DETERMINISTIC RETURN @{name}", on="whole"
        )
        shown = f"SELECT {columns} FROM {self.name}_rows.{name} WHERE shards & in_{name}()"
        self.run(f"CREATE VIEW {name} AS {shown}")

    def _fill(self, node, name, definition, rows):
        self.run(f"CREATE TABLE {name} ({definition})", on=node)
        if rows:
            marks = ", ".join("DEFAULT" if value is _DEFAULT else "%s" for value in rows[0])
            values = [value for row in rows for value in row if value is not _DEFAULT]
            self.run(f"INSERT INTO {name} VALUES " + ", ".join([f"({marks})"] * len(rows)), values)

    def _placed_rows(self, table):
        """Each row's shards as bits, and its values."""
        kinds = self.tables.columns[table.name]
        first, *others = kinds
        values = _STORED[kinds[first]]
        declared = (self.types or {}).get(table.name, "")
        if "DECIMAL" in declared:
            values = [*values, *(Decimal(number) / 2 for number in range(-1, 19, 2))]
        if table.parent is not None:
            at = list(self.tables.columns[table.parent.name]).index(table.parent_key)
            parents = self._rows[table.parent.name][:16]
            placed = [(shards, row[at]) for shards, row in parents]
        elif table.is_copied:
            placed = [(_EVERY_SHARD, value) for value in values[:10]]
        else:  # a NULL key may be anywhere
            placed = [(None, value) for value in values] + [(1, None), (2, None)]
        spare = iter(self._random.sample(range(len(placed)), len(placed)))
        rows = []
        for shards, value in placed:
            row = [value, *(next(spare) for _ in others)]
            if table.name in self.tables.generated:
                row = [value and value[:10], value]
            if (value is None and len(table.keys) > 1) or (not value and "AUTO" in declared):
                continue
            with suppress(RouteError):  # a key that has no node has no row
                keys = dict(zip(kinds, row, strict=True))
                rows.append((shards or 1 << self.session.locate(table.name, keys).position, row))
        return rows

    @contextmanager
    def undone(self):
        self.run("BEGIN")
        try:
            yield
        finally:
            self.run("ROLLBACK")

    def whole_result(self, sql, changed=None, shards=None):
        """On all rows, or on some `shards` by table. For a write, it is the `changed` table."""
        masks = dict.fromkeys(self.tables.columns, _EVERY_SHARD if shards is None else 0)
        self.run(
            "SET " + ", ".join(f"@{t} = {mask}" for t, mask in (masks | (shards or {})).items())
        )
        try:
            if not changed:
                return self.run(sql, on="whole")
            with self.undone():
                self.run(sql, on="whole")
                self.run(f"SET @{changed} = {_EVERY_SHARD}")
                return self.run(f"SELECT * FROM {changed}")
        except pymysql.MySQLError:
            assume(False)

    def target_results(self, targets):
        try:
            results = [self.run(each.sql, each.params, on=each.node) for each in targets]
        except pymysql.OperationalError as error:
            # Whether a write meets a bad value depends on the server's plan.
            assume(error.args[0] != ER.TRUNCATED_WRONG_VALUE)
            raise
        return sum(results, Counter())

    def stored_rows(self, name):
        """The rows of each shard."""
        table = self.table(name)
        return [
            self.run(f"SELECT * FROM {self.name}_{shard.node.name}.{table.name_at(position)}")
            for position, shard in enumerate(table.shards)
        ]
