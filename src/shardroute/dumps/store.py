"""What jobs on dumps keep on disk so that memory stays flat, and the forms of values there."""

# mypyc: compile

import os
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from hashlib import blake2b
from pathlib import Path

from shardroute.dumps.reading import Dumps
from shardroute.dumps.rows import Field, Rows
from shardroute.model.errors import InputError
from shardroute.model.layout import Table
from shardroute.readers.text import STDIN, source_name
from shardroute.sql.values import Unknown, is_numeric, leading_number

Stored = int | bytes


@contextmanager
def scratch_store(dumps: Dumps, folder: Path | None = None) -> Iterator[sqlite3.Connection]:
    """A database that lasts for one job. Pipes are copied beside it if they may be read twice."""
    _check_distinct(dumps.paths)
    with tempfile.TemporaryDirectory(prefix="shardroute-", dir=folder) as scratch:
        if any(map(needs_parent_rows, dumps.names.schema.tables.values())):
            for number, path in enumerate(dumps.paths):
                if path == STDIN or not os.path.isfile(path):
                    dumps.copies[path] = _copy(path, Path(scratch, str(number)))
        try:
            with closing(sqlite3.connect(Path(scratch, "store"))) as store:
                store.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                store.execute("PRAGMA cache_size = -16000")
                yield store
        except sqlite3.OperationalError as error:
            raise OSError(None, str(error), scratch) from None


def needs_parent_rows(table: Table) -> bool:
    return table.parent is not None and table.key is None


def _check_distinct(paths: list[str]) -> None:
    seen = set()
    for path in paths:
        real = path if path == STDIN else os.path.realpath(path)
        if real in seen:
            raise InputError("it is given twice", source_name(path))
        seen.add(real)


def _copy(path: str, target: Path) -> str:
    with target.open("wb") as copy:
        if path == STDIN:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with open(path, "rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return str(target)


def exact_form(value: object) -> Stored:
    """Equal for equal values, however each was written: 5 and '5', 0x41 and 'A'."""
    if isinstance(value, int) and value.bit_length() < 63:
        return value
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    text = str(value)
    if len(text) < 19 and text.isascii() and text.isdigit() and text == str(int(text)):
        return int(text)
    return text.encode(errors="surrogateescape")


def loose_form(value: object, by_number: bool, ignores_case: bool) -> Stored:
    """Equal for values that MySQL's `=` takes for equal."""
    if isinstance(value, str):
        if by_number and is_numeric(value):
            number = Decimal(str(leading_number(value)))
            is_whole = number.is_finite() and number == int(number)
            return exact_form(int(number) if is_whole else number.normalize())
        if ignores_case:
            return exact_form(value.rstrip(" ").lower())
    return exact_form(value)


def identity(rows: Rows, row: int, primary_key: list[Field]) -> Stored | str | None:
    """A row's primary key, unless some is left to the server. One of several columns is text."""
    values = [field.value(rows.scan, row) for field in primary_key]
    if not values or any(value is None or isinstance(value, Unknown) for value in values):
        return None
    if len(values) == 1:
        return exact_form(values[0])
    return f"({', '.join([written(value) for value in values])})"


def digests(rows: Rows) -> list[bytes]:
    """For each row, a digest that the options and character set of its dump do not change."""
    columns = rows.insert.columns
    fields = [rows.insert.field(name) for name in columns]
    order = sorted(range(len(columns)), key=columns.__getitem__)
    found = []
    for row in range(rows.count):
        values = rows.values(row, fields)
        is_known = bool(values) and not any(isinstance(value, Unknown) for value in values)
        data = ",".join([written(values[at]) for at in order]).encode()
        found.append(blake2b(data if is_known else rows.data(row), digest_size=16).digest())
    return found


def written(value: object) -> str:
    """A value, or its stored form, as text that no other value has."""
    if value is None:
        return "NULL"
    form = exact_form(value)
    return repr(form if isinstance(form, int) else form.decode(errors="surrogateescape"))
