"""Read the sources in order, and have their batches counted."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from shardroute.jobs.audit.naming import printable
from shardroute.jobs.audit.stored import read_report
from shardroute.jobs.audit.tally import Tally
from shardroute.jobs.audit.tracking import Tracker
from shardroute.jobs.audit.workers import Workers
from shardroute.model.layout import Layout
from shardroute.planning.catalog import Definitions
from shardroute.readers.entries import Batch, Batcher
from shardroute.readers.general_log import GeneralLogReader
from shardroute.readers.mappers import Mappers
from shardroute.readers.scripts import read_batches
from shardroute.readers.slow_log import SlowLogReader
from shardroute.readers.sources import Format, Source, find_files, open_source
from shardroute.router import Router


def audit(
    router: Router,
    paths: Sequence[str | os.PathLike[str]],
    *,
    definitions: Definitions | None = None,
    input_format: Format | None = None,
    encoding: str = "utf-8",
    jobs: int = 1,
    on_progress: Callable[[int], None] | None = None,
) -> Tally:
    """The tally of some files and folders, which is the same for any `jobs`. Raises InputError.

    Each file starts in the router's schema, knowing `definitions`. Mappers are counted last.
    """
    total = Tally(statements=Counter({node.name: 0 for node in router.layout.nodes}))
    tracker = Tracker(router, definitions or {})
    mappers = Mappers(_key_columns(router.layout))
    with closing(Workers(router, jobs, total)) as workers:
        for path in find_files([os.fspath(path) for path in paths], encoding, input_format):
            source = open_source(path, encoding, input_format, on_progress)
            if source.format is Format.REPORT:
                workers.wait()
                total.add(read_report(source.chunks, source.name))
            elif source.format is None or source.format is Format.MAPPER:
                _add_mapper(source, encoding, mappers, total)
            else:
                tracker.start_file()
                total.files[source.format.value] += 1
                for batch in _batches(source, total.notices):
                    workers.count(printable(source.name), batch, *tracker.pass_through(batch))
        for name, batch in mappers.batches():
            workers.count(printable(name), batch, router.schema, definitions or {})
        workers.wait()
    return total.add(Tally())  # which bounds the notices


def _key_columns(layout: Layout) -> frozenset[str]:
    columns = [(*table.keys, table.join_key, table.parent_key) for table in layout.tables()]
    return frozenset(name for names in columns for name in names if name)


def _add_mapper(source: Source, encoding: str, mappers: Mappers, total: Tally) -> None:
    if source.format is not None and mappers.add(source.name, source.xml(encoding)):
        total.files[Format.MAPPER.value] += 1
    else:
        total.notices.append(f"{source.name}: this is no MyBatis mapper, so it was passed over")


def _batches(source: Source, notices: list[str]) -> Iterator[Batch]:
    if source.format is Format.SCRIPT:
        batcher = Batcher()
        for statements in read_batches(source.chunks, source.name):
            for statement in statements:
                batcher.add(statement.sql, statement.line)
            yield from batcher.take()
        yield from batcher.take(is_last=True)
        return
    reader = (SlowLogReader if source.format is Format.SLOW_LOG else GeneralLogReader)(source.name)
    for chunk in source.chunks:
        yield from reader.feed(chunk)
    yield from reader.finish()
    notices += reader.notices
