"""Find the names that a target's SQL must change.

SELECT clicks.url FROM shop.clicks        becomes        SELECT clicks_1.url FROM clicks_1
"""

from typing import NamedTuple

from sqlglot import exp

from shardroute.planning.build.relations import TableSource
from shardroute.planning.catalog import Catalog
from shardroute.planning.run.rewriting import SCHEMA_PREFIX, NameEdit
from shardroute.sql.parser import Parsed


class ParsedReading(NamedTuple):
    parsed: Parsed
    first_table: int  # its index among the statement's


def find_edits(
    catalog: Catalog, tables: list[TableSource], readings: list[ParsedReading]
) -> list[NameEdit]:
    edits: dict[int, NameEdit] = {}
    ends = [reading.first_table for reading in readings[1:]] + [len(tables)]
    for (parsed, first), end in zip(readings, ends, strict=True):
        for at in range(first, end):
            for name in _names_of(tables[at]):
                start, stop = parsed.span(name)
                edits.setdefault(start, NameEdit(start, stop, at))
        for schema, start, stop in parsed.schema_prefixes():
            if not catalog.is_system_schema(schema):
                edits[start] = NameEdit(start, stop, SCHEMA_PREFIX)
    return [edits[start] for start in sorted(edits)]


def _names_of(source: TableSource) -> list[exp.Expr]:
    if not source.table.sub_tables or source.view:
        return []
    return [source.node.this, *source.other_names]
