"""What the benchmarks share."""

import resource
import subprocess
import sys
import time

import sqlglot

from samples import SHOP

COMMAND = [sys.executable, "-m", "shardroute"]
SHOP_OPTIONS = ["--config", str(SHOP), "--schema", "shop"]
REPEATS = 3


def seconds(work):
    """The shortest of a few runs."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def sqlglot_rate(statements):
    """Statements a second that `sqlglot.parse_one` reads, which targets are multiples of."""
    return len(statements) / seconds(lambda: [_parse(sql) for sql in statements])


def _parse(sql):
    sqlglot.parse_one(sql, read="mysql")


def command_seconds(*command):
    return seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=False))


def peak_megabytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss / 1024


def report(name, *figures):
    print(f"{name:<34}" + "".join(f"{figure:>18}" for figure in figures), flush=True)
