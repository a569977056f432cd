"""The configs and case files that the tests share."""

import json
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SHOP = DATA / "shop"
FUNCTIONS = DATA / "functions"


def cases(name):
    lines = (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]
