"""`shardroute split`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from shardroute.cli import terminal
from shardroute.cli.dump_options import (
    Renames,
    database_option,
    jobs_option,
    open_dumps,
    rename_option,
)
from shardroute.cli.options import Setup, with_setup
from shardroute.cli.terminal import paint, safe
from shardroute.jobs.split.folder import REJECTS
from shardroute.jobs.split.job import split
from shardroute.jobs.split.manifest import Manifest

_EXAMPLES = """\b
Examples:
  shardroute split --demo sql_samples/dumps/shop.sql --out shards
  mysqldump shop | shardroute split --config conf - --out shards
  shardroute split --config new-conf dn1.sql.gz dn2.sql.gz --out shards --tables users,orders
"""
_BAR_WIDTH = 24
_SHOWN_SKEWS = 5


@click.command(epilog=_EXAMPLES)
@click.argument("paths", metavar="DUMP...", nargs=-1, required=True)
@click.option(
    "-o",
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for NODE.sql and manifest.json.",
)
@click.option("--tables", metavar="NAME,...", multiple=True, help="Only these tables and views.")
@database_option
@rename_option
@click.option("--dry-run", is_flag=True, help="Count the rows, and write nothing.")
@click.option("--force", is_flag=True, help="Replace an earlier result in DIR.")
@jobs_option
@with_setup()
def command(
    setup: Setup,
    paths: tuple[str, ...],
    out: Path | None,
    tables: tuple[str, ...],
    databases: tuple[str, ...],
    renames: Renames,
    dry_run: bool,
    force: bool,
    jobs: int,
) -> None:
    """Turn dumps or scripts of writes into one loadable file per node.

    A DUMP may be packed with gzip or zstd, or be a folder of mydumper's; - is standard input.
    Dumps of several old nodes are merged. Whatever is not known to do on the nodes what it does
    on one database goes to rejects.sql with its reason, and the exit status is 1.
    """
    if out is None and not dry_run:
        raise click.UsageError("name a folder with --out DIR, or only count with --dry-run")
    folder = None if dry_run else out
    dumps = open_dumps(setup, paths, databases, renames)
    chosen = [name for listed in tables for name in map(str.strip, listed.split(",")) if name]
    files = [path for path in dict.fromkeys(setup.ddl) if os.path.isfile(path)]
    ddl = open_dumps(setup, files, databases, renames) if files else None
    with terminal.progress([file.path for file in dumps.files], "Splitting") as advance:
        manifest = split(dumps, folder, chosen, force, advance, jobs, ddl)
    report = manifest.as_json()
    if setup.format == "json":
        terminal.write_json([report], indent=sys.stdout.isatty())
    else:
        terminal.write_lines([*_node_lines(report), "", *_summary(report, folder)])
    _complain_of_rejects(manifest, folder)
    sys.exit(1 if manifest.has_rejects else 0)


def _node_lines(report: dict[str, Any]) -> list[str]:
    counts = ["rows"] * _has_rows(report) + ["statements"] * bool(report["other_writes"])
    most = max([node[counts[0]] for node in report["nodes"]], default=0) or 1
    rows = [
        [
            *(safe(node[name]) for name in ("name", "host", "database", "file")),
            *(f"{node[name]:,}" for name in counts),
            paint("#" * -(-node[counts[0]] * _BAR_WIDTH // most), "cyan"),
        ]
        for node in report["nodes"]
    ]
    heading = [paint(name, bold=True) for name in ("node", "host", "database", "file", *counts)]
    return terminal.aligned([[*heading, ""], *rows], right=range(4, len(heading)))


def _has_rows(report: dict[str, Any]) -> bool:
    """A script of other writes has none to count."""
    return bool(report["rows_in"] or not report["other_writes"])


def _summary(report: dict[str, Any], folder: Path | None) -> list[str]:
    placed = f"{report['rows_placed']:,} placed"
    if report["rows_merged"]:
        placed += f" ({report['rows_merged']:,} of them repeats of a copied row)"
    total = f"{report['rows_in']:,} rows in = {placed} + {report['rows_rejected']:,} rejected"
    lines = [total] * _has_rows(report)
    if report["other_writes"]:
        lines.append(f"other writes routed: {report['other_writes']:,}")
    if report["statements_rejected"]:
        lines.append(f"other statements rejected: {report['statements_rejected']:,}")
    if report["skew"]:
        tables = sorted((t for t in report["tables"] if t["skew"]), key=lambda t: -t["skew"])
        worst = ", ".join(f"{t['name']} {t['skew']:.2f}" for t in tables[:_SHOWN_SKEWS])
        skew = f"skew (fullest over mean): {report['skew']:.2f}"
        lines.append(safe(f"{skew}; by table: {worst}" if worst else skew))
    lines += [f"{paint('note', 'yellow')}: {safe(note)}" for note in report["notes"]]
    if folder is None:
        return [*lines, "dry run: nothing was written"]
    if report["rows_rejected"] or report["statements_rejected"]:
        return [*lines, "the files are incomplete: mend what was rejected, and split again"]
    return [*lines, safe(f"load each with: mysql DATABASE < {folder / 'FILE'}")]


def _complain_of_rejects(manifest: Manifest, folder: Path | None) -> None:
    for reason in manifest.first_rejects:
        terminal.complain(reason)
    if manifest.has_rejects and folder is not None:
        terminal.complain(f"all that was rejected is in {folder / REJECTS}")
