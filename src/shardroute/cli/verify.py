"""`shardroute verify`."""

import sys

import click

from shardroute.cli import terminal
from shardroute.cli.dump_options import Renames, open_dumps, rename_option
from shardroute.cli.options import Setup, with_setup
from shardroute.cli.terminal import paint, safe
from shardroute.jobs.verify import Verdict, verify
from shardroute.model.layout import DataNode, Layout

_EXAMPLES = """\b
Examples:
  shardroute verify --demo dn1=sql_samples/dumps/dn1.sql dn2=sql_samples/dumps/dn2.sql
  mysqldump -h east shop_1 | shardroute verify --config conf dn1=-
"""


@click.command(epilog=_EXAMPLES)
@click.argument("pairs", metavar="NODE=DUMP...", nargs=-1, required=True)
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    help="How many faults of each kind and table to list; 0 lists all.",
)
@rename_option
@with_setup()
def command(setup: Setup, pairs: tuple[str, ...], limit: int, renames: Renames) -> None:
    """Find misplaced rows, repeated primary keys and differing copies in the nodes' dumps.

    Give the dumps of any or all nodes, plain or gzip; - is standard input. The exit status is 1
    if there is any fault.
    """
    named = [_pair(pair) for pair in pairs]
    paths = list(dict.fromkeys(path for _, path in named))
    dumps = open_dumps(setup, paths, (), renames)
    layout = dumps.session.catalog.layout
    nodes = [[_node(layout, name) for name, own in named if own == path] for path in paths]
    with terminal.progress(paths, "Verifying") as advance:
        verdict = verify(dumps, nodes, limit, advance)
    if setup.format == "json":
        terminal.write_json([_as_json(verdict)], indent=sys.stdout.isatty())
    else:
        terminal.write_lines(_lines(verdict))
    sys.exit(1 if verdict.counts else 0)


def _pair(text: str) -> tuple[str, str]:
    node, _, path = text.partition("=")
    if not node or not path:
        raise click.UsageError(f"{text!r} is not NODE=DUMP, such as dn1=dn1.sql")
    return node, path


def _node(layout: Layout, name: str) -> DataNode:
    alike = [node for node in layout.nodes if node.name.lower() == name.lower()]
    if not alike:
        some = ", ".join(node.name for node in layout.nodes[:8])
        raise click.UsageError(safe(f"the config has no node {name!r}; its nodes begin {some}"))
    return next((node for node in alike if node.name == name), alike[0])


def _as_json(verdict: Verdict) -> dict[str, object]:
    return {
        "nodes": [{"name": name, "rows": rows} for name, rows in verdict.rows.items()],
        "counts": [
            {"code": code, "table": table, "count": count}
            for (code, table), count in verdict.counts.items()
        ],
        "findings": [fault._asdict() for fault in verdict.faults],
        "notes": list(verdict.notes),
    }


def _lines(verdict: Verdict) -> list[str]:
    listed: dict[tuple[str, str], list[str]] = {}
    for fault in verdict.faults:
        place = f"{fault.file}:{fault.line}: " if fault.file else ""
        listed.setdefault((fault.code, fault.table), []).append(safe(f"  {place}{fault.message}"))
    lines = []
    for (code, table), count in verdict.counts.items():
        lines += [f"{paint(code, 'red')} in {safe(table)}: {count:,}", *listed[code, table]]
        if more := count - len(listed[code, table]):
            lines.append(f"  and {more:,} more (--limit 0 lists all)")
    lines += [f"{paint('note', 'yellow')}: {safe(note)}" for note in verdict.notes]
    read = f"rows: {sum(verdict.rows.values()):,}, nodes: {len(verdict.rows):,}"
    return [*lines, f"{read}, faults: {verdict.counts.total():,}"]
