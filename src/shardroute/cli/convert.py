"""`shardroute convert`."""

import shlex
import sys
from collections import Counter
from pathlib import Path

import click

from shardroute.cli import terminal
from shardroute.cli.dump_options import database_option, open_dumps
from shardroute.cli.options import DEMO, Setup, with_setup
from shardroute.cli.selection import current_time, display_name, select
from shardroute.cli.terminal import paint, safe
from shardroute.jobs.convert import folder
from shardroute.jobs.convert.job import TARGETS, Conversion, Result
from shardroute.jobs.convert.proof import Standing
from shardroute.jobs.diff.changes import UNLISTED
from shardroute.jobs.diff.real import Tally, count_dumps, count_keys
from shardroute.model.layout import Layout
from shardroute.planning.catalog import Definitions

_EXAMPLES = """\b
Examples:
  shardroute convert --demo --to shardingsphere --out sphere
  shardroute convert --config conf --to dble --out dble --ddl tables.sql
  shardroute convert --config conf --to dble --out dble --dump dn1.sql --dump dn2.sql
"""
_COLOURS = {Standing.IDENTICAL: "green", Standing.LIMITED: "yellow", Standing.NO_EQUIVALENT: "red"}
_NAMES_SHOWN = 8


@click.command(epilog=_EXAMPLES)
@click.option(
    "--to", "target", type=click.Choice(list(TARGETS)), required=True, help="The new proxy."
)
@click.option("--out", metavar="DIR", required=True, help="The folder to write its config in.")
@click.option("--force", is_flag=True, help="Replace the config in a folder that exists.")
@click.option(
    "--keys",
    "key_files",
    metavar="[TABLE=]FILE",
    multiple=True,
    help="All of a table's keys, one a line; without TABLE, of every table.",
)
@click.option(
    "--dump", "dumps", metavar="FILE", multiple=True, help="Take types and keys from this dump."
)
@database_option
@with_setup()
def command(
    setup: Setup,
    target: str,
    out: str,
    force: bool,
    key_files: tuple[str, ...],
    dumps: tuple[str, ...],
    databases: tuple[str, ...],
) -> None:
    """Write another proxy's config that finds every row where it is now, and prove that it does.

    Each table is identical, identical for stated keys, or without an equivalent. --ddl, --keys and
    --dump tell which keys a table has. The exit status is 0 only if every table is identical.
    """
    layout = setup.layout()
    router = setup.router(layout, setup.schema or next(iter(layout.schemas)))
    definitions = router.session().catalog.definitions
    conversion = Conversion(layout, target, definitions, current_time(setup, layout))
    folder.require_room(Path(out), target, force)
    tallies = conversion.tallies() if key_files or dumps else []
    for given in key_files:
        _count_keys(setup, layout, tallies, given)
    found: Definitions = {}
    if dumps and tallies:
        with terminal.progress(dumps, "Reading") as advance:
            found = count_dumps(tallies, open_dumps(setup, dumps, databases, ()), advance)
    result = conversion.finish(found)
    folder.publish(Path(out), result.files)
    if setup.format == "json":
        terminal.write_json([_object(result, target, out)], indent=sys.stdout.isatty())
    else:
        terminal.write_lines(_lines(result, layout, out) + _next_steps(result, setup, out))
    sys.exit(0 if result.is_identical else 1)


def _count_keys(setup: Setup, layout: Layout, tallies: list[Tally], given: str) -> None:
    name, _, path = given.partition("=")
    if path and not Path(given).exists():
        tables = select(layout.tables(), setup.schema, [name])
        count_keys([each for each in tallies if each.change.old in tables], path, setup.encoding)
        return
    count_keys(tallies, given, setup.encoding)
    # Keys that a table's rule has no place for show that the file is not about that table.
    for tally in tallies:
        if tally.counts.unplaced and not tally.counts.has_moves:
            tally.counts.pairs.clear()


def _object(result: Result, target: str, out: str) -> object:
    tables = [
        {
            "schema": table.schema,
            "name": table.name,
            "status": table.verdict.standing,
            "algorithm": table.algorithm or None,
            "keys": table.verdict.keys or None,
            "reason": table.verdict.reason or None,
        }
        for table in result.tables
    ]
    left = [each._asdict() for each in result.leftovers]
    return {
        "to": target,
        "out": out,
        "files": [*result.files],
        "tables": tables,
        "not_carried": left,
    }


def _lines(result: Result, layout: Layout, out: str) -> list[str]:
    rows = [
        [
            safe(
                "(unlisted tables)"
                if table.name == UNLISTED and len(layout.schemas) == 1
                else display_name(table, layout)
            ),
            table.algorithm or "-",
            paint(safe(str(table.verdict)), _COLOURS[table.verdict.standing]),
        ]
        for table in result.tables
    ]
    lines = [*terminal.aligned(rows), "", paint("Not carried over", bold=True)]
    for _, message, names in result.leftovers:
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        lines.append(
            safe(
                f"  {message} ({', '.join(names[:_NAMES_SHOWN])}{more})."
                if names
                else f"  {message}"
            )
        )
    counts = Counter(table.verdict.standing for table in result.tables if table.name != UNLISTED)
    return [
        *lines,
        "",
        f"Wrote {result.target}'s config to {safe(out)}. "
        f"Tables: {counts[Standing.IDENTICAL]} identical, "
        f"{counts[Standing.LIMITED]} identical for stated keys, "
        f"{counts[Standing.NO_EQUIVALENT]} without an equivalent.",
    ]


def _next_steps(result: Result, setup: Setup, out: str) -> list[str]:
    standings = {table.verdict.standing for table in result.tables}
    old = "--demo" if setup.config == str(DEMO) else f"--config {shlex.quote(setup.config)}"
    new = shlex.quote(out)
    steps = []
    if Standing.LIMITED in standings:
        steps.append("Give --ddl, --keys or --dump to learn whether a table has any other keys.")
    if Standing.NO_EQUIVALENT in standings or any(t.verdict.moves_keys for t in result.tables):
        steps.append(
            "Before you switch, bring the rows that move to where the new config has them:"
        )
        steps.append(f"  shardroute move NODE=DUMP ... {old} --to {new} --out moves")
    steps.append(f"Find the statements that {result.target} would refuse or route wrongly:")
    steps.append(f"  shardroute audit --config {new} LOG_OR_CODE")
    return [safe(step) for step in steps]
