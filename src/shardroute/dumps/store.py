"""What jobs on dumps keep on disk so that memory stays flat, and the forms of values there."""

# mypyc: compile

from hashlib import blake2b

from shardroute.dumps.fields import Field
from shardroute.dumps.rows import Rows
from shardroute.sql.values import Unknown

Stored = int | bytes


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


def identity(rows: Rows, row: int, primary_key: list[Field]) -> Stored | str | None:
    """A row's primary key, unless some is left to the server. One of several columns is text."""
    values = [field.value(rows, row) for field in primary_key]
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
