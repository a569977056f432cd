"""`split` and `verify`, as whole commands, on dumps with rows of about 60 bytes."""

import datetime as dt
import random
import tempfile
from pathlib import Path

from benchmarks.timing import REPEATS, report, shop_usage

STATEMENT_BYTES = 1_000_000  # as mysqldump writes them
FIRST_KEY = 10**8
TABLES = {"users": "", "events": "", "tokens": "", "orders": "user_id", "order_items": "order_id"}
CASES = {
    "number key": (["users"], 300, True),
    "number key, 2 GB": (["users"], 2100, True),
    "date key": (["events"], 200, True),
    "hashed text key": (["tokens"], 100, True),
    "one row a statement": (["users"], 40, False),
    "children, then parents": (["order_items", "orders"], 30, True),
}


def run(seed):
    report("", "MB", "MB a second", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        dump, out = Path(folder, "dump.sql"), Path(folder, "out")
        for name, (tables, megabytes, is_extended) in CASES.items():
            write_dump(dump, tables, megabytes, is_extended, seed)
            _time(f"split, {name}", [dump], "split", dump, "--out", out, "--force")
        write_dump(dump, ["users"], 60, True, seed)
        shop_usage("split", dump, "--out", out, "--force")
        files = sorted(out.glob("dn[1-4].sql"))
        _time("verify, number key", files, "verify", *[f"{file.stem}={file}" for file in files])


def write_dump(path, tables, megabytes, is_extended, seed):
    rnd = random.Random(seed)
    start = dt.datetime(2019, 3, 1)
    rests = [
        f"'{start + dt.timedelta(seconds=rnd.randrange(700 * 86400))}',"
        f"""'{rnd.choice(["user", "Neil ", "订单", "a, b (c) "])}{rnd.randrange(10**9)}',"""
        f"{rnd.randrange(10**5) / 100})"
        for _ in range(50_021)
    ]
    with path.open("w", encoding="utf-8") as file:
        for table in tables:
            link = f"{TABLES[table]} bigint, " if TABLES[table] else ""
            columns = f"id bigint PRIMARY KEY, {link}day datetime, token text, amount decimal(9,2)"
            file.write(f"CREATE TABLE `{table}` ({columns});\n")
            head = f"INSERT INTO `{table}` VALUES "
            batch = STATEMENT_BYTES // 60
            for first in range(0, megabytes // len(tables) * batch, batch):
                keys = range(FIRST_KEY + first, FIRST_KEY + first + batch)
                rows = [
                    f"({key},{_parent(key) if link else ''}{rests[key % len(rests)]}"
                    for key in keys
                ]
                file.write(head + ("," if is_extended else f";\n{head}").join(rows) + ";\n")


def _parent(key):
    return f"{FIRST_KEY + (key - FIRST_KEY) // 3},"


def _time(name, inputs, *arguments):
    megabytes = sum(path.stat().st_size for path in inputs) / 1e6
    taken, peak = min(shop_usage(*arguments) for _ in range(REPEATS))
    report(name, *[f"{figure:,.0f}" for figure in (megabytes, megabytes / taken, peak)])
