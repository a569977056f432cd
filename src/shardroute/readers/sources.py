"""The files under some paths, and the statements of those that are logs or scripts."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from shardroute.model import limits
from shardroute.model.errors import InputError
from shardroute.readers.entries import Batcher, EntryBatch
from shardroute.readers.formats import (
    HEAD_CHARACTERS,
    Format,
    format_of,
    holds_other_sql,
    holds_proxy_statement,
)
from shardroute.readers.logs.general import GeneralLogReader
from shardroute.readers.logs.interceptor import read_intercepted
from shardroute.readers.logs.listings import read_listing
from shardroute.readers.logs.proxy import ProxyLogReader
from shardroute.readers.logs.reader import HEADER_CHARACTERS
from shardroute.readers.logs.slow import SlowLogReader
from shardroute.readers.scripts import read_batches
from shardroute.readers.text import read_chunks, source_name

_LOG_READERS = {
    Format.SLOW_LOG: SlowLogReader,
    Format.GENERAL_LOG: GeneralLogReader,
    Format.PROXY_LOG: ProxyLogReader,
}
_LINE_READERS = {Format.LISTING: read_listing, Format.INTERCEPTOR: read_intercepted}
_LOG_NAME = re.compile(r"\.(?:log|out)\b|-output\.txt$", re.IGNORECASE)
# Maven and Gradle copy mappers to the last three.
_NOT_SOURCE = tuple(
    os.path.join(os.sep, *folder.split("/"))
    for folder in ("node_modules", "target/classes", "target/test-classes", "build/resources")
)


class Source(NamedTuple):
    name: str
    format: Format | None  # None for code that is not read
    chunks: Iterator[str]

    def text(self) -> str:
        """All of a file of source code. Raises InputError."""
        text = ""
        for chunk in self.chunks:
            text += chunk
            if len(text) > limits.CONFIG_FILE_BYTES:
                raise InputError(f"it is larger than {limits.CONFIG_FILE_BYTES:,} bytes", self.name)
        return text

    def batches(self, batcher: Batcher) -> Iterator[EntryBatch]:
        """The statements of a log or a script. Raises InputError."""
        if self.format in _LOG_READERS:
            reader = _LOG_READERS[self.format](batcher)
            for chunk in self.chunks:
                yield from reader.feed(chunk)
            yield from reader.finish()
        elif self.format in _LINE_READERS:
            yield from _LINE_READERS[self.format](self._lines(), batcher)
        else:
            for statements in read_batches(self.chunks, self.name):
                for statement in statements:
                    batcher.add(statement.sql, statement.line)
                yield from batcher.take()
        yield from batcher.take(is_last=True)

    def _lines(self) -> Iterator[str]:
        pending = ""
        for chunk in self.chunks:
            first, *lines = chunk.split("\n")
            pending += first
            if len(pending) > limits.STATEMENT_CHARACTERS:
                size = f"{limits.STATEMENT_CHARACTERS:,} characters"
                raise InputError(f"a line is longer than {size}", self.name)
            if lines:
                yield from (pending, *lines[:-1])
                pending = lines[-1]
        yield pending


def find_files(paths: Sequence[str], encoding: str, named: Format | None) -> list[str]:
    """Each file once, with a folder replaced by the scripts, logs and code under it."""
    files: dict[str, str] = {}
    for path in paths:
        found = [path]
        if os.path.isdir(path):
            found = [file for file in _walk(path) if named or _holds_sql(file, encoding)]
            if not found:
                raise InputError("this folder has no *.sql file, log, mapper or Java file", path)
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def open_source(
    path: str, encoding: str, named: Format | None, on_progress: Callable[[int], None] | None
) -> Source:
    chunks = read_chunks(path, encoding, on_progress=on_progress)
    head, suffix = _head(chunks), _suffix(path)
    found = named or format_of(head, suffix, may_start_late=suffix != ".sql")
    return Source(source_name(path), found, chain([head], chunks))


def _walk(top: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(error.strerror or "cannot be read", error.filename)

    for folder, folders, names in os.walk(top, onerror=refuse):
        shown = sorted(name for name in folders if not name.startswith("."))
        folders[:] = [
            name for name in shown if not os.path.join(folder, name).endswith(_NOT_SOURCE)
        ]
        files = [os.path.join(folder, name) for name in sorted(names) if not name.startswith(".")]
        yield from (os.path.normpath(file) for file in files if os.path.isfile(file))


def _holds_sql(file: str, encoding: str) -> bool:
    suffix = _suffix(file)
    if suffix in (".sql", ".java"):
        return True
    is_log = _LOG_NAME.search(os.path.basename(file)) is not None
    try:
        chunks = read_chunks(file, encoding)
        head = _head(chunks)
        found = format_of(head, suffix, may_start_late=is_log)
        if found is Format.PROXY_LOG:
            return _has_proxy_statement(chain([head], chunks))
    except InputError:
        return suffix in (".log", ".xml")  # which will be reported when it is read
    if found is Format.MAPPER:
        return suffix in (".xml", "")  # and not a backup, or a generator's `mapper.xml.vm`
    return holds_other_sql(head) if found is None else found not in (Format.SCRIPT, Format.REPORT)


def _has_proxy_statement(chunks: Iterator[str]) -> bool:
    """Only this tells a proxy's log from any other program's, and it may come late."""
    tail = ""
    for chunk in chunks:
        if holds_proxy_statement(tail + chunk):
            return True
        tail = chunk[-HEADER_CHARACTERS:]
    return False


def _suffix(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz").removesuffix(".zst"))[1]


def _head(chunks: Iterator[str]) -> str:
    head = ""
    for chunk in chunks:
        head += chunk
        if len(head) >= HEAD_CHARACTERS:
            break
    return head
