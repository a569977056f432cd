"""The commands that read no dump, as users run them, start-up included, under each proxy."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.sizes import write_config
from benchmarks.timing import COMMAND, SHOP_OPTIONS, command_seconds, report, sqlglot_rate
from benchmarks.workloads import workloads

PROXIES = ["mycat", "dble", "shardingsphere"]


def run(seed):
    with tempfile.TemporaryDirectory() as folder:
        route_file(Path(folder), workloads(seed)["application-mix"])
        report("--help, seconds", f"{command_seconds(*COMMAND, '--help'):.3f}")
        for tables, nodes in (10, 4), (600, 128):
            cold_starts(Path(folder, str(tables)), tables, nodes)


def route_file(folder, statements):
    parsed = sqlglot_rate(statements[:5000])
    script = folder / "mix.sql"
    script.write_text("".join(f"{sql};\n" for sql in statements), encoding="utf-8")
    report("application-mix", "statements/s", "÷ sqlglot")
    for form in "text", "json":
        options = [*SHOP_OPTIONS, "--file", script, "--format", form]
        rate = len(statements) / command_seconds(*COMMAND, "route", *options)
        report(f"route --file, {form}", f"{rate:,.0f}", f"{rate / parsed:.1f}")


def cold_starts(folder, tables, nodes):
    mycat = folder / "mycat"
    mycat.mkdir(parents=True)
    write_config(mycat, tables, nodes)
    report(f"{tables} tables on {nodes} nodes, seconds", *PROXIES)
    converting = [
        [*COMMAND, "convert", "--config", mycat, "--to", name, "--out", folder / name, "--force"]
        for name in PROXIES[1:]
    ]
    report("convert to", "", *(f"{command_seconds(*each):.3f}" for each in converting))
    commands = {
        "locate": ["locate", "t9", "5"],
        "route": ["route", "SELECT * FROM t9 WHERE id = 5"],
        "check": ["check"],
        "diff with Mycat's": ["diff", mycat],
    }
    for name, arguments in commands.items():
        lines = [[*COMMAND, *arguments, "--config", folder / proxy] for proxy in PROXIES]
        for line in lines:
            subprocess.run(line, capture_output=True, check=True)  # a failure would be quick
        report(name, *(f"{command_seconds(*line):.3f}" for line in lines))
