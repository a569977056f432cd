"""`shardroute audit`."""

import difflib
import json
import sys
from pathlib import Path

import click

from shardroute.cli import audit_text, terminal
from shardroute.cli.options import Setup, with_setup
from shardroute.jobs.audit import audit, gate, report_of
from shardroute.jobs.audit.report import Data
from shardroute.jobs.audit.workers import core_count
from shardroute.readers.sources import Format, find_files
from shardroute.readers.text import STDIN

_EXAMPLES = """\b
Examples:
  shardroute audit --demo sql_samples/audit
  shardroute audit --config conf slow.log.gz --format html > audit.html
  shardroute audit --config conf src --fail-on default,scatter --baseline audit-baseline.json
"""


def _gate_codes(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> frozenset[str]:
    words = [word.strip() for words in lists for word in words.lower().split(",")]
    for word in words:
        if word not in gate.GATE_WORDS:
            near = difflib.get_close_matches(word, gate.GATE_WORDS, n=1)
            advice = f"did you mean {near[0]}?" if near else f"use {', '.join(gate.GATE_WORDS)}"
            raise click.BadParameter(f"{word!r} is no kind, finding or error code; {advice}")
    return frozenset(code for word in words for code in gate.GATE_WORDS[word])


@click.command(epilog=_EXAMPLES)
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option(
    "--fail-on",
    metavar="CODE,...",
    multiple=True,
    default=["default"],
    callback=_gate_codes,
    help="The kinds, findings and error codes that make the exit status 1. `default` is lost or "
    "misplaced rows and all errors; `error` is all errors; `never` is nothing.",
)
@click.option("--baseline", metavar="FILE", help="Accept the shapes in this file.")
@click.option("--write-baseline", metavar="FILE", help="Accept all that is found, and store it.")
@click.option(
    "--input-format",
    type=click.Choice([form.value for form in Format]),
    help="Default: told from each file's first lines.",
)
@click.option(
    "--top",
    metavar="N",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="How many shapes and tables the text lists; 0 for all.",
)
@click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(min=1),
    help="Worker processes for large input. Default: one for each core.",
)
@with_setup("html")
def command(
    setup: Setup,
    paths: tuple[str, ...],
    fail_on: frozenset[str],
    baseline: str | None,
    write_baseline: str | None,
    input_format: str | None,
    top: int,
    jobs: int | None,
) -> None:
    """Find the queries that scatter or lose rows in logs and code.

    Each PATH is a SQL script, a slow or general log, a MyBatis mapper, a JSON report to merge, a
    folder to search, or - for standard input. Files may be gzipped. A log's own time stands for
    NOW(), unless --now is given.
    """
    if not paths and sys.stdin.isatty():
        raise click.UsageError("name a file or folder, or give a log on standard input")
    accepted = gate.read_baseline(baseline) if baseline and baseline != write_baseline else {}
    named = Format(input_format) if input_format else None
    report = _report(setup, find_files(paths or [STDIN], setup.encoding, named), named, jobs)
    if write_baseline:
        stored = gate.baseline_of(report, fail_on)
        text = json.dumps(stored, indent=2, ensure_ascii=False) + "\n"
        Path(write_baseline).write_text(text, encoding="utf-8")
        accepted = gate.accepted_in(stored)
    gate.judge(report, fail_on, accepted)
    _write(report, setup.format, top)
    sys.exit(1 if report["gate"]["failed"] else 0)


def _report(setup: Setup, files: list[str], named: Format | None, jobs: int | None) -> Data:
    router = setup.router()
    with terminal.progress(files, "Auditing") as advance:
        tally = audit(
            router,
            files,
            definitions=router.session(physical_names=True).catalog.definitions,
            input_format=named,
            encoding=setup.encoding,
            jobs=jobs or core_count(),
            on_progress=advance,
        )
    return report_of(tally)


def _write(report: Data, form: str, top: int) -> None:
    for notice in report["notices"]:
        terminal.complain(notice)
    if form == "json":
        terminal.write_json([report], indent=True)
    elif form == "html":
        from shardroute.cli.audit_html import page

        sys.stdout.buffer.write(page(report).encode())
    else:
        terminal.write_lines(audit_text.lines(report, top or None))
