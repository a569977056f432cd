"""The configs and case files that the tests share."""

import datetime as dt
import functools
import json
from pathlib import Path

from shardroute import Router

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
DEMO = ROOT / "src" / "shardroute" / "demo"
SHOP = DATA / "shop"
FUNCTIONS = DATA / "functions"


def cases(name):
    lines = (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


@functools.cache
def _router(config, schema, timezone, now, version):
    time = dt.datetime.fromisoformat(now) if now else None
    return Router.from_mycat(config, schema, timezone, time, version)


def router_for(case, config=SHOP, schema="shop"):
    settings = case.get("timezone", "UTC"), case.get("now"), case.get("mycat_version", "1.6.7.6")
    return _router(config, schema, *settings)
