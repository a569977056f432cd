"""Nodes as databases of one real server, for loading what `move` writes."""

import json
from collections import Counter

import pymysql
from pymysql.constants import CLIENT

from commands import run


class LiveNodes:
    """`databases` has the database of each node. All start empty."""

    def __init__(self, server, folder, databases):
        self.server, self.folder, self.databases = server, folder, databases
        self._runs = 0
        with server.connect() as connection:
            for database in databases.values():
                connection.query(f"DROP DATABASE IF EXISTS {database}")
                connection.query(f"CREATE DATABASE {database} CHARACTER SET utf8mb4")

    def execute(self, node, script):
        """As one session. Raises the error of the first statement that fails."""
        options = {"client_flag": CLIENT.MULTI_STATEMENTS}
        with self.server.connect(self.databases[node], **options) as connection:
            cursor = connection.cursor()
            cursor.execute(script)
            while cursor.nextset():
                pass

    def load(self, node, script, *options):
        """With the server's own client."""
        self.server.run("mariadb", *options, self.databases[node], input=script)

    def load_cut_off(self, node, script, length):
        try:
            self.execute(node, script[:length] or b"DO 0")
        except (pymysql.ProgrammingError, pymysql.OperationalError):
            assert length < len(script)

    def dump(self, node, *options):
        path = self.folder / f"{node}.sql"
        path.write_bytes(self.server.run("mariadb-dump", *options, self.databases[node]))
        return path

    def pairs(self, nodes=None, options=()):
        return [f"{node}={self.dump(node, *options)}" for node in nodes or self.databases]

    def rows(self, node):
        """Each begins with the name of its physical table."""
        rows = Counter()
        with self.server.connect(self.databases[node]) as connection:
            cursor = connection.cursor()
            cursor.execute("SHOW TABLES")
            for (table,) in cursor.fetchall():
                cursor.execute(f"SELECT * FROM `{table}`")
                rows.update((table, *row) for row in cursor.fetchall())
        return rows

    def all_rows(self):
        return {node: self.rows(node) for node in self.databases}

    def move(self, *arguments):
        """The manifest, with the bytes of each script under "copy", "delete" and "gone"."""
        self._runs += 1
        out = self.folder / f"move-{self._runs}"
        result = run("move", *arguments, "--out", out, "--format", "json")
        assert result.exit_code in (0, 1), result.stderr
        report = json.loads(result.stdout) | {"copy": {}, "delete": {}, "gone": {}}
        assert result.exit_code == bool(report["rows_in_conflict"])
        for script in report["files"]:
            kind = script["file"].partition("/")[0]
            node = script["node"]
            if node not in self.databases:  # another config's name for it
                node = next(n for n, own in self.databases.items() if own == script["database"])
            report[kind][node] = (out / script["file"]).read_bytes()
        return report
