"""`route` and `locate` as users run them, start-up included."""

import tempfile
from pathlib import Path

from benchmarks.sizes import write_config
from benchmarks.timing import COMMAND, SHOP_OPTIONS, command_seconds, report, sqlglot_rate
from benchmarks.workloads import workloads


def run(seed):
    statements = workloads(seed)["application-mix"]
    parsed = sqlglot_rate(statements[:5000])
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "mix.sql")
        script.write_text("".join(f"{sql};\n" for sql in statements), encoding="utf-8")
        report("application-mix", "statements/s", "times sqlglot's")
        for form in "text", "json":
            options = [*SHOP_OPTIONS, "--file", script, "--format", form]
            rate = len(statements) / command_seconds(*COMMAND, "route", *options)
            report(f"route --file, {form}", f"{rate:,.0f}", f"{rate / parsed:.1f}")
        write_config(folder, 600, 1000)
        cold = {
            "--help": ["--help"],
            "locate": ["locate", "--demo", "users", "5"],
            "route": ["route", "--demo", "SELECT * FROM users WHERE id = 5"],
            "route, 600 tables": ["route", "--config", folder, "SELECT * FROM t9 WHERE id = 5"],
            "check, 600 tables": ["check", "--config", folder],
            "diff, 600 tables": ["diff", folder, "--config", folder],
        }
        report("from a cold start", "seconds")
        for name, arguments in cold.items():
            report(name, f"{command_seconds(*COMMAND, *arguments):.3f}")
