"""The files under some paths, and what kind of input each is."""

import codecs
import os
import re
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from shardroute.model import limits
from shardroute.model.errors import InputError
from shardroute.readers import general_log, slow_log
from shardroute.readers.logs import BANNER
from shardroute.readers.text import read_chunks, source_name
from shardroute.sql import lexer

_HEAD_CHARACTERS = 64 * 1024
_ENTRY = re.compile(rf"^(?:(?P<slow>{slow_log.HEADER})|{general_log.HEADER})", re.MULTILINE)
_BANNER = re.compile(BANNER)
_JSON = re.compile(r'\s*\{\s*"')
_MAPPER = re.compile(r"<mapper\s+namespace\b|<!DOCTYPE\s+mapper\b|<mapper>")


class Format(StrEnum):
    SCRIPT = "sql"
    SLOW_LOG = "slow-log"
    GENERAL_LOG = "general-log"
    MAPPER = "mybatis"
    REPORT = "report"


class Source(NamedTuple):
    name: str
    format: Format | None  # None for XML that is no mapper
    chunks: Iterator[str]

    def xml(self, encoding: str) -> bytes:
        """The bytes that were decoded, since XML declares its own encoding. Raises InputError."""
        data = bytearray()
        encoder = codecs.getincrementalencoder(encoding)("surrogateescape")
        for chunk in self.chunks:
            data += encoder.encode(chunk)
            if len(data) > limits.CONFIG_FILE_BYTES:
                raise InputError(f"it is larger than {limits.CONFIG_FILE_BYTES:,} bytes", self.name)
        return bytes(data)


def find_files(paths: Sequence[str], encoding: str, named: Format | None) -> list[str]:
    """Each file once, with a folder replaced by the scripts, logs and mappers under it."""
    files: dict[str, str] = {}
    for path in paths:
        found = [path]
        if os.path.isdir(path):
            found = [file for file in _walk(path) if named or _holds_sql(file, encoding)]
            if not found:
                raise InputError("this folder has no *.sql file, log or MyBatis mapper", path)
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _walk(top: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(error.strerror or "cannot be read", error.filename)

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "node_modules")
        files = [os.path.join(folder, name) for name in sorted(names) if not name.startswith(".")]
        yield from (os.path.normpath(file) for file in files if os.path.isfile(file))


def _holds_sql(file: str, encoding: str) -> bool:
    if _suffix(file) == ".sql":
        return True
    try:
        head = _head(read_chunks(file, encoding))
    except InputError:
        return _suffix(file) in (".log", ".xml")  # which will be reported when it is read
    found = _format_of(head, file, may_start_late=_suffix(file) == ".log")
    return found in (Format.SLOW_LOG, Format.GENERAL_LOG, Format.MAPPER)


def open_source(
    path: str, encoding: str, named: Format | None, on_progress: Callable[[int], None] | None
) -> Source:
    chunks = read_chunks(path, encoding, on_progress=on_progress)
    head = _head(chunks)
    found = named or _format_of(head, path, may_start_late=_suffix(path) != ".sql")
    return Source(source_name(path), found, chain([head], chunks))


def _suffix(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def _head(chunks: Iterator[str]) -> str:
    head = ""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD_CHARACTERS:
            break
    return head


def _format_of(head: str, path: str, may_start_late: bool) -> Format | None:
    """A log that `may_start_late` can have lost its beginning, as to `tail`."""
    head = head[:_HEAD_CHARACTERS].lstrip("\n")
    if head.lstrip().startswith("<") or _suffix(path) == ".xml":
        return Format.MAPPER if _MAPPER.search(head) else None
    if _JSON.match(head):
        return Format.REPORT
    has_banner = _BANNER.match(head) is not None
    entry = _ENTRY.search(head)
    if entry is None:
        return Format.SLOW_LOG if has_banner else Format.SCRIPT
    is_log = has_banner or entry.start() == 0
    if not is_log and may_start_late:
        codes, header = lexer.codes_of(head), lexer.codes_of(entry[0])
        outside_strings = lexer.find_delimiter(codes, 0, len(codes), header)
        is_log = outside_strings == entry.start()
    if not is_log:
        return Format.SCRIPT
    return Format.SLOW_LOG if entry["slow"] else Format.GENERAL_LOG
