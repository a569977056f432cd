"""A lookup by key under each placement function, against the same under PartitionByMod."""

import datetime as dt
import random

from benchmarks.timing import report, seconds
from samples import FUNCTIONS
from shardroute import Router

NOW = dt.datetime(2019, 6, 1)


def key_makers(rnd):
    def number(limit):
        return lambda: str(rnd.randrange(limit))

    def date(pattern):
        return lambda: (NOW - dt.timedelta(seconds=rnd.randrange(90 * 86400))).strftime(pattern)

    def token():
        return f"'{rnd.getrandbits(128):032x}'"

    hashed = ["hash_mod", "jump", "murmur", "crc32", "string", "prefix"]
    daily = ["date_cycling", "month_open", "history_open", "hot_date"]
    return {
        "mod": number(10**9),
        "long": number(10**9),
        "range": number(15_000_000),
        "range_mod": number(10**7),
        "pattern": lambda: str(rnd.randrange(10**6) * 256 + rnd.randrange(251)),
        "enum_text": lambda: rnd.choice(["'north'", "'south'", "'华东'"]),
        "substring": lambda: f"'{rnd.randrange(10**8):08}'",
        "hourly": date("'%Y%m%d%H'"),
        "date_hash": date("'%Y-%m-%d %H:%M:%S'"),
        **dict.fromkeys(hashed, token),
        **dict.fromkeys(daily, date("'%Y-%m-%d'")),
    }


def run(seed):
    router = Router.from_mycat(FUNCTIONS, timezone="America/New_York", now=NOW)
    tables = router.layout.schemas["functions"].tables
    report("function", "statements/s", "times Mod's time")
    baseline = None
    for name, make in key_makers(random.Random(seed)).items():
        statements = [f"SELECT a, b FROM by_{name} WHERE k = {make()}" for _ in range(50_000)]
        time = seconds(lambda: [router.route(sql).nodes for sql in statements])
        baseline = baseline or time
        class_name = tables[f"by_{name}"].rules[0].class_name
        report(class_name, f"{len(statements) / time:,.0f}", f"{time / baseline:.2f}")
