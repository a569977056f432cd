"""Run an audit against the sample config."""

import json

from commands import run
from samples import SHOP

DEMO = ["--demo"]
ZONELESS = ["--config", SHOP, "--schema=shop"]


def audited(*arguments, stdin=None, config=DEMO):
    """The JSON report. No statement may have made the router itself fail."""
    result = run("audit", *config, "--format=json", *arguments, stdin=stdin)
    assert result.exit_code in (0, 1), result.stderr
    assert "please report" not in result.stdout
    return json.loads(result.stdout)


def kinds_by_sql(report):
    return {shape["sql"]: shape["kinds"] for shape in report["shapes"]}


def loads(report):
    return {
        node: load["statements"] for node, load in report["nodes"].items() if load["statements"]
    }
