"""`shardroute diff`."""

import sys

import click

from shardroute.cli import terminal
from shardroute.cli.diff_views import diff_lines, diff_object
from shardroute.cli.dump_options import database_option, open_dumps
from shardroute.cli.new_config import new_layout
from shardroute.cli.options import Setup, with_setup
from shardroute.cli.selection import current_time, select
from shardroute.jobs.diff.changes import ConfigPair
from shardroute.jobs.diff.differ import Differ
from shardroute.jobs.diff.real import RealKeys, count_dumps, count_keys

_EXAMPLES = """\b
Examples:
  shardroute diff --config conf new-conf --fail-on-move
  shardroute diff --config conf new-conf --table users --keys ids.txt --list
  shardroute diff --demo --mycat-version 1.6.7.3 --new-mycat-version 1.6.7.6
"""


@click.command(epilog=_EXAMPLES)
@click.argument("new_config", required=False)
@click.option("--new-mycat-version", metavar="RELEASE", help="The release after the change.")
@click.option("--new-dble-version", metavar="RELEASE", help="The release after the change.")
@click.option("--new-profile", metavar="NAME", help="The Spring profile after the change.")
@click.option("--new-timezone", metavar="ZONE", help="The time zone after the change.")
@click.option("--table", "tables", metavar="NAME", multiple=True, help="Compare only this table.")
@click.option("--keys", metavar="FILE", help="Real keys, one a line; - is standard input.")
@click.option(
    "--dump", "dumps", metavar="FILE", multiple=True, help="Take real keys from this mysqldump."
)
@database_option
@click.option("--list", "lists_keys", is_flag=True, help="List the real keys that move.")
@click.option("--fail-on-move", is_flag=True, help="Exit with 1 if any row moves, or may.")
@with_setup()
def command(
    setup: Setup,
    new_config: str | None,
    tables: tuple[str, ...],
    keys: str | None,
    dumps: tuple[str, ...],
    databases: tuple[str, ...],
    lists_keys: bool,
    fail_on_move: bool,
    **new_settings: str | None,
) -> None:
    """Show which rows move if the config becomes NEW_CONFIG, or the release or zone changes.

    Places are compared by server, database and table, not by node name, so the two configs may
    be of different proxies. Without real keys the figures are exact where the functions allow it,
    and otherwise from a seeded sample.
    """
    if keys and dumps:
        raise click.UsageError("give --keys or --dump, not both")
    if lists_keys and not (keys or dumps):
        raise click.UsageError("--list needs --keys or --dump")
    old = setup.layout()
    settings = {name.removeprefix("new_"): value for name, value in new_settings.items()}
    if not new_config and not any(settings.values()):
        new_config = old.proxy.draft_beside(setup.config)
        if new_config is None:
            raise click.UsageError("give NEW_CONFIG, or a new release, zone or profile")
    new = new_layout(setup, old, new_config, **settings)
    router = setup.router(old, setup.schema or next(iter(old.schemas)))
    configs = ConfigPair(old, new, router.session().catalog.definitions, setup.schema)
    chosen = select(list(configs.changes()), setup.schema, tables)
    real = RealKeys(
        Differ(configs, current_time(setup, old)), chosen if keys or dumps else [], lists_keys
    )
    if keys:
        count_keys(real.tallies, keys, setup.encoding)
    if dumps:
        with terminal.progress(dumps, "Reading") as advance:
            count_dumps(real.tallies, open_dumps(setup, dumps, databases, ()), advance)
    results = [real.compare(change) for change in chosen]
    listed = {change: real.moved_keys(change) for change in chosen} if lists_keys else {}
    if setup.format == "json":
        objects = [diff_object(result, listed.get(result.change)) for result in results]
        terminal.write_json([{"tables": objects}], indent=sys.stdout.isatty())
    else:
        terminal.write_lines(diff_lines(results, listed, old))
    sys.exit(1 if fail_on_move and any(result.may_move for result in results) else 0)
