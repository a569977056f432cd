"""Where one key belongs."""

from typing import Final

from shardroute.model.errors import ErrorCode, RouteError, UnreadableKeyError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.layout import Layout, Table
from shardroute.placement.keys.columns import KeyColumn, as_key
from shardroute.planning.catalog import Catalog
from shardroute.sql.bound import Bound, Clock
from shardroute.sql.scanner import Scan
from shardroute.sql.values import from_python

_NO_STATEMENT: Final = Scan("")


class Location:
    __slots__ = ("_column", "_key", "_layout", "_position", "_table")

    def __init__(self, layout: Layout, table: Table, column: KeyColumn | None, key: object) -> None:
        self._layout: Final = layout
        self._table: Final = table
        self._column: Final = column
        self._key: Final = key
        self._position: Final = 0 if column is None else column.position(key)

    @property
    def node(self) -> str:
        return self._table.node_at(self._position).name

    @property
    def host(self) -> str:
        return self._table.node_at(self._position).host

    @property
    def database(self) -> str:
        return self._table.node_at(self._position).database

    @property
    def table(self) -> str:
        return self._table.name_at(self._position)

    @property
    def position(self) -> int:
        return self._position

    @property
    def findings(self) -> tuple[Finding, ...]:
        column, key = self._column, self._key
        if column is None:
            return ()
        findings = column.findings(key)
        if isinstance(key, str) and column.algorithm.key_format is not None:
            try:
                column.algorithm.place(as_key(key))
            except UnreadableKeyError as error:
                findings.append(
                    Finding(FindingCode.MYCAT_REJECTS, f"Mycat refuses this key: {error}")
                )
        return tuple(findings)

    def explain(self) -> str:
        from shardroute.explanation import explain_location

        return explain_location(self._layout, self._table, self._column, self._key, self.findings)

    def __repr__(self) -> str:
        return f"<Location {self.node} {self.host} {self.database}.{self.table}>"


def locate_key(catalog: Catalog, clock: Clock, name: str, key: object) -> Location:
    table, column = locating_column(catalog, name)
    if column is None:
        return Location(catalog.layout, table, None, key)
    column = column.at(Bound(_NO_STATEMENT, None, clock))
    return Location(catalog.layout, table, column, column.stored(from_python(key)))


def locating_column(catalog: Catalog, name: str) -> tuple[Table, KeyColumn | None]:
    """The table `name` or `schema.name`, and its key. Raises RouteError if keys say nothing."""
    schema, _, table_name = name.replace("`", "").rpartition(".")
    table = catalog.table(table_name, schema)
    placed = catalog.placed(table)
    if placed.is_copied and table.size > 1:
        nodes = catalog.index.listed(placed.all_nodes)
        raise RouteError(
            ErrorCode.UNSUPPORTED, f"`{table.name}` has no key: every row is on {nodes}"
        )
    if table.parent is not None and table.key is None:
        link = f"whose `{table.parent_key}` is its `{table.join_key}`"
        advice = f"locate the `{table.parent.name}` row {link}"
        raise RouteError(
            ErrorCode.UNSUPPORTED, f"a row of `{table.name}` sits with its parent: {advice}"
        )
    return table, placed.column
