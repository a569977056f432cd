"""Usual sizes against ten times as much, and the largest statements that must still route."""

import random
import tempfile
from pathlib import Path

from benchmarks.routing import shop
from benchmarks.timing import report, seconds
from shardroute import Router

RULES = """<!DOCTYPE mycat:rule SYSTEM "rule.dtd"><mycat:rule xmlns:mycat="http://io.mycat/">
<tableRule name="r"><rule><columns>id</columns><algorithm>f</algorithm></rule></tableRule>
<function name="f" class="io.mycat.route.function.PartitionByMod">
<property name="count">{nodes}</property></function></mycat:rule>"""
SCHEMA = """<!DOCTYPE mycat:schema SYSTEM "schema.dtd">
<mycat:schema xmlns:mycat="http://io.mycat/"><schema name="s">{tables}</schema>
<dataNode name="dn$1-{nodes}" dataHost="h" database="db$1-{nodes}"/>
<dataHost name="h" maxCon="10" minCon="1" balance="0" dbType="mysql" dbDriver="native">
<heartbeat>select 1</heartbeat><writeHost host="w" url="db.invalid:3306" user="u" password="p"/>
</dataHost>
</mycat:schema>"""


def write_config(folder, tables, nodes):
    listed = (f'<table name="t{n}" dataNode="dn$1-{nodes}" rule="r"/>\n' for n in range(tables))
    Path(folder, "schema.xml").write_text(SCHEMA.format(tables="".join(listed), nodes=nodes))
    Path(folder, "rule.xml").write_text(RULES.format(nodes=nodes))


def targets_seconds(router, statements):
    return seconds(lambda: [router.route(sql).targets for sql in statements])


def run(seed):
    rnd = random.Random(seed)

    def repeated(pattern, count, separator=", "):
        return separator.join(pattern.format(rnd.randrange(10**9)) for _ in range(count))

    def insert(rows):
        return "INSERT INTO users (id, name) VALUES " + repeated(f"({{}}, '{'x' * 45}')", rows)

    def lookup(keys):
        return f"SELECT a FROM users WHERE id IN ({repeated('{}', keys)})"

    router = shop()
    report("size", "ns each", "at ten times")
    for name, make, size in ("100 rows in an insert", insert, 100), ("30 keys in IN", lookup, 30):
        times = [
            targets_seconds(router, [make(count) for _ in range(200)]) / 200 / count
            for count in (size, 10 * size)
        ]
        report(name, *(f"{time * 1e9:,.0f}" for time in times))
    times = []
    for tables, nodes in (60, 100), (600, 1000):
        with tempfile.TemporaryDirectory() as folder:
            write_config(folder, tables, nodes)
            load = seconds(lambda: Router.from_mycat(folder))
            wide = Router.from_mycat(folder)
        pattern = "SELECT a FROM t{} WHERE id = {}"
        lookups = [pattern.format(rnd.randrange(tables), key) for key in range(50_000)]
        times.append(seconds(lambda: [wide.route(sql).nodes for sql in lookups]) / 50_000)
    report("60 tables on 100 nodes", *(f"{time * 1e9:,.0f}" for time in times))
    report("largest inputs", "seconds, cold")
    report("load 600 tables on 1,000 nodes", f"{load:.3f}")
    where = "SELECT a FROM users WHERE "
    largest = {
        "5,000 ORs": where + repeated("id = {}", 5000, " OR "),
        "60 ANDed OR-pairs": where + repeated("(id = {0} OR age = {0})", 60, " AND "),
        "IN of 200,000 values": lookup(200_000),
        "64 MB insert": insert(1_050_000),
    }
    for name, sql in largest.items():
        time = seconds(lambda: read_all(shop().route(sql)))
        report(name, f"{time:.3f}")


def read_all(route):
    return route.targets, route.findings
