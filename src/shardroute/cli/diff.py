"""`shardroute diff`."""

import sys
from dataclasses import replace

import click

from shardroute.cli import terminal
from shardroute.cli.diff_views import diff_lines, diff_object
from shardroute.cli.options import Setup, with_setup
from shardroute.cli.selection import current_time, select
from shardroute.dumps.names import Choice
from shardroute.dumps.reading import Dumps
from shardroute.jobs.diff import Differ, changes
from shardroute.jobs.diff_real import RealKeys
from shardroute.model.layout import Layout

_EXAMPLES = """\b
Examples:
  shardroute diff --config conf new-conf --fail-on-move
  shardroute diff --config conf new-conf --table users --keys ids.txt --list
  shardroute diff --demo --mycat-version 1.6.7.3 --new-mycat-version 1.6.7.6
"""


@click.command(epilog=_EXAMPLES)
@click.argument("new_config", required=False)
@click.option("--new-mycat-version", metavar="RELEASE", help="The release after the change.")
@click.option("--new-timezone", metavar="ZONE", help="The time zone after the change.")
@click.option("--table", "tables", metavar="NAME", multiple=True, help="Compare only this table.")
@click.option("--keys", metavar="FILE", help="Real keys, one a line; - is standard input.")
@click.option(
    "--dump", "dumps", metavar="FILE", multiple=True, help="Take real keys from this mysqldump."
)
@click.option(
    "--database",
    "databases",
    metavar="NAME",
    multiple=True,
    help="Read only this database of the dumps, as the schema.",
)
@click.option("--list", "lists_keys", is_flag=True, help="List the real keys that move.")
@click.option("--fail-on-move", is_flag=True, help="Exit with 1 if any row moves, or may.")
@with_setup()
def command(
    setup: Setup,
    new_config: str | None,
    new_mycat_version: str | None,
    new_timezone: str | None,
    tables: tuple[str, ...],
    keys: str | None,
    dumps: tuple[str, ...],
    databases: tuple[str, ...],
    lists_keys: bool,
    fail_on_move: bool,
) -> None:
    """Show which rows move if the config becomes NEW_CONFIG, or the release or zone changes.

    Places are compared by server, database and table, not by node name. Without real keys the
    figures are exact where the functions allow it, and otherwise from a seeded sample.
    """
    if not (new_config or new_mycat_version or new_timezone):
        raise click.UsageError("give NEW_CONFIG, --new-mycat-version or --new-timezone")
    if keys and dumps:
        raise click.UsageError("give --keys or --dump, not both")
    if lists_keys and not (keys or dumps):
        raise click.UsageError("--list needs --keys or --dump")
    old = setup.layout()
    new = _new_layout(setup, old, new_config, new_mycat_version, new_timezone)
    chosen = select(list(changes(old, new)), setup.schema, tables)
    differ = Differ(current_time(setup, old))
    real = RealKeys(differ, old, new, chosen if keys or dumps else [], lists_keys)
    if keys:
        real.read_keys(keys, setup.encoding)
    if dumps:
        session = setup.router(old).session(physical_names=True)
        with terminal.progress(dumps, "Reading") as advance:
            real.read_dumps(Dumps(session, dumps, setup.encoding, Choice(databases)), advance)
    results = [real.compare(change) for change in chosen]
    listed = {change: real.moved_keys(change) for change in chosen} if lists_keys else {}
    if setup.format == "json":
        objects = [diff_object(result, listed.get(result.change)) for result in results]
        terminal.write_json([{"tables": objects}], indent=sys.stdout.isatty())
    else:
        terminal.write_lines(diff_lines(results, listed, old))
    sys.exit(1 if fail_on_move and any(result.may_move for result in results) else 0)


def _new_layout(
    setup: Setup, old: Layout, config: str | None, release: str | None, timezone: str | None
) -> Layout:
    after = replace(
        setup,
        config=config or setup.config,
        mycat_version=release or setup.mycat_version,
        timezone=timezone or setup.timezone,
    )
    new = after.layout()
    # A draft of the XML files seldom names a release or zone, but will run on the same Mycat.
    release_now = (old if new.release_origin == "the default" else new).release_name
    zone_now = new.timezone or old.timezone
    if (release_now, zone_now) == (new.release_name, new.timezone):
        return new
    return replace(after, mycat_version=release_now, timezone=zone_now).layout()
