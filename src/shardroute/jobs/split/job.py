"""The split itself: one pass over the input, in order."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from shardroute.dumps.places import Placer
from shardroute.dumps.reading import Dumps
from shardroute.dumps.rows import Rows
from shardroute.dumps.store import scratch_store
from shardroute.dumps.text import SANDBOX
from shardroute.jobs.split.commands import CommandWriter
from shardroute.jobs.split.folder import file_names, staged
from shardroute.jobs.split.manifest import Manifest
from shardroute.jobs.split.merging import Merger
from shardroute.jobs.split.output import Output
from shardroute.jobs.split.rows import RowWriter
from shardroute.model.errors import InputError, RouteError
from shardroute.model.layout import DataNode, Table
from shardroute.readers.text import source_name


def split(
    dumps: Dumps,
    folder: Path | None,
    tables: Sequence[str] = (),
    force: bool = False,
    on_progress: Callable[[int], None] | None = None,
) -> Manifest:
    """Write a file for each node in `folder`, or with None only count. Raises InputError.

    `tables` limits it to some tables and views. `force` lets it replace an earlier result.
    """
    picked = [_picked(dumps, name) for name in tables]
    sources = [source_name(path) for path in dumps.paths]
    manifest = Manifest(dumps.names.schema.name, sources, file_names(_nodes(dumps, picked)))
    chosen = {table.name.lower() for table in picked}
    with (
        nullcontext() if folder is None else staged(folder, manifest, dumps.paths, force) as staging
    ):
        _write(dumps, Output(manifest, staging), chosen, on_progress)
        _check_found(picked, manifest)
        manifest.notes.update(dumps.names.notes)
    return manifest


def _picked(dumps: Dumps, name: str) -> Table:
    try:
        return dumps.names.table(name)
    except RouteError as error:
        raise InputError(f"--tables: {error.message}") from None


def _nodes(dumps: Dumps, picked: list[Table]) -> list[DataNode]:
    schema = dumps.names.schema
    nodes = {node for table in picked or schema.tables.values() for node in table.nodes}
    if schema.default_node and not picked:
        nodes.add(schema.default_node)
    return sorted(nodes, key=lambda node: node.order)


def _write(
    dumps: Dumps, output: Output, chosen: set[str], on_progress: Callable[[int], None] | None
) -> None:
    with scratch_store(dumps, output.staging) as store:
        reading, merger = dumps.reading(on_progress), Merger(store)
        rows = RowWriter(output, Placer(dumps, store), merger)
        commands = CommandWriter(output, reading, merger, chosen)
        is_sandboxed = False
        for entry in reading.entries():
            if reading.file.has_sandbox and not is_sandboxed:
                output.write_setting(SANDBOX + "\n")
                is_sandboxed = True
            if not isinstance(entry, Rows):
                commands.write(entry)
            elif not chosen or entry.insert.logical_name().lower() in chosen:
                rows.write(entry)
        commands.finish()
    output.flush()


def _check_found(picked: list[Table], manifest: Manifest) -> None:
    views = {name.lower() for kind, name in manifest.objects if kind == "view"}
    for table in picked:
        if table.name not in manifest.tables and table.name.lower() not in views:
            manifest.note(f"the input has no definition or rows of `{table.name}`")
    for counts in manifest.tables.values():
        nodes = set(counts.table.nodes) if counts.table else set()
        if counts.table and len({(node.host, node.database) for node in nodes}) < len(nodes):
            name = counts.table.name
            manifest.note(f"nodes of `{name}` share a database: one's DROP TABLE wipes the other's")
