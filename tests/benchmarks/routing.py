"""`Router.route` on each workload, as a multiple of sqlglot's parse of the same statements."""

import random

from benchmarks.timing import report, seconds, sqlglot_rate
from benchmarks.workloads import workloads
from samples import SHOP
from shardroute import Router

# Three times the multiple that Mycat's own router reaches; the last is bound by sqlglot.
TARGETS = {
    "select-by-id": 25.5,
    "select-by-date": 22.8,
    "insert-one": 33.3,
    "insert-batch-by-id": 47.4,
    "insert-batch-by-date": 35.1,
    "application-mix": 21.9,
    "every-shape-new": 0.3,
}


def shop():
    return Router.from_mycat(SHOP, schema="shop", timezone="Asia/Shanghai")


def read_nodes(statements):
    route = shop().route
    for sql in statements:
        _ = route(sql).nodes


def read_targets(statements):
    route = shop().route
    for sql in statements:
        result = route(sql)
        _ = result.nodes
        for target in result.targets:
            _ = target.sql


def run(seed):
    report("workload", "statements/s", "sqlglot's", "ratio", "target")
    for name, statements in workloads(seed).items():
        work = read_targets if "batch" in name else read_nodes
        rate = len(statements) / seconds(lambda: work(statements))
        parsed = sqlglot_rate(statements[: 150 if "batch" in name else 5000])
        report(name, f"{rate:,.0f}", f"{parsed:,.0f}", f"{rate / parsed:.2f}", TARGETS[name])
    router = shop()
    keys = random.Random(seed).sample(range(10**9), 100_000)
    calls = {
        "bound parameter": lambda key: (
            router.route("SELECT a FROM users WHERE id = ?", [key]).nodes
        ),
        "named parameter": lambda key: (
            router.route("DELETE FROM users WHERE id = :k", {"k": key}).nodes
        ),
        "locate": lambda key: router.locate("users", key).node,
    }
    for name, call in calls.items():
        report(name, f"{len(keys) / seconds(lambda: list(map(call, keys))):,.0f}")
