"""The parts of a route."""

# mypyc: compile

from enum import StrEnum
from typing import Any, NamedTuple


class Kind(StrEnum):
    SINGLE = "single"
    MULTI = "multi"
    SCATTER = "scatter"
    BROADCAST = "broadcast"
    ANY = "any"
    DEFERRED = "deferred"
    NONE = "none"
    LOCAL = "local"


class Target(NamedTuple):
    """One statement for one node or sub-table."""

    node: str
    host: str
    database: str
    tables: tuple[str, ...]
    sql: str
    params: Any = None  # those that go with `sql`, if any were bound


class ColumnRoute(NamedTuple):
    """What a statement asks of a table's key, and where that leads.

    Dates are ISO text. A range includes both its ends; an open end is None.
    """

    table: str
    column: str
    values: tuple[int | str, ...]
    ranges: tuple[tuple[int | str | None, int | str | None], ...]
    nodes: tuple[str, ...]
