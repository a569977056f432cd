"""The rows of a dump's INSERT, and their values as the columns' types read them."""

# mypyc: compile

import datetime as dt
from decimal import Decimal
from typing import Final

from mypy_extensions import i64

from shardroute.dumps.text import decoded, to_bytes
from shardroute.model import wallclock
from shardroute.model.algorithm import KeyType
from shardroute.model.errors import ErrorCode, InputError, RouteError
from shardroute.model.layout import Table
from shardroute.placement.zone import find_timezone
from shardroute.planning.catalog import Catalog
from shardroute.planning.run.cells import CellPlan
from shardroute.sql import lexer
from shardroute.sql.bound import BoundStatement
from shardroute.sql.clocks import Clock
from shardroute.sql.dates import read_date
from shardroute.sql.definitions import Holds, TableDefinition
from shardroute.sql.scanner import Scan, cell_start, scan_cell
from shardroute.sql.values import (
    UNKNOWN,
    Moment,
    Unknown,
    as_text,
    is_numeric,
    leading_number,
    read_bare_item,
    read_literal,
)

_FRACTIONAL: Final = frozenset({"dec", "decimal", "double", "fixed", "float", "numeric", "real"})
# NOW() is read when the file is loaded, so it is no constant here.
_NO_CLOCK: Final = Clock(None, None)


class DumpPart:
    """A stretch of input from one database of one dump."""

    def __init__(self, file: str, number: int, database: str, is_dump: bool) -> None:
        self.file: Final = file
        self.number: Final = number  # the same on every reading of the same files
        self.database: Final = database  # "" if the file names none
        self.is_dump: Final = is_dump


class Insert:
    """What the inserts of one shape share. Spans are of the shape."""

    def __init__(self, source: DumpPart, catalog: Catalog, codec: str, time_zone: str) -> None:
        self.source: Final = source
        self.catalog: Final = catalog
        self.codec: Final = codec
        self.time_zone: Final = time_zone  # of TIMESTAMP values; "" for the server's
        self.name = ""  # of the table, as written
        self.name_span: list[int] = []
        self.is_qualified = False
        self.columns_end = -1  # at the `)` of the column list, if there is one
        self.columns: list[str] = []
        self.overwrites = False  # REPLACE in a script, or ON DUPLICATE KEY UPDATE
        self.table: Table | None = None
        self.definition: TableDefinition | None = None
        self.refusal: RouteError | None = None  # why no row of it can be placed
        self._key: Field | None = None

    def logical_name(self) -> str:
        return self.name if self.table is None else self.table.name

    def field(self, column: str) -> "Field":
        """Raises RouteError if the rows do not have that column."""
        if column not in self.columns:
            message = f"an insert into `{self.name}` must give its key `{column}`"
            raise RouteError(ErrorCode.KEY_MISSING, message)
        return Field(self, column)

    def key_field(self, table: Table) -> "Field":
        """The column that the table's rule reads, with times in the server's zone."""
        if self._key is None:
            assert table.key is not None
            assert table.rule is not None
            self._key = self.field(table.key)
            self._key.read_as_key(table.rule.algorithm.key_type is KeyType.DATE)
        return self._key

    def primary_key(self) -> list["Field"]:
        """Empty if it is unknown, or not among the columns."""
        names: tuple[str, ...] = ()
        if self.definition is not None:
            names = self.definition.primary_key
        elif self.table is not None and self.table.primary_key:
            names = (self.table.primary_key,)
        return [Field(self, name) for name in names] if set(names) <= set(self.columns) else []


class Rows:
    """One INSERT or REPLACE, in raw text."""

    def __init__(self, insert: Insert, scan: Scan, line: int) -> None:
        self.insert: Final = insert
        self.scan: Final = scan
        self.line: Final = line
        self.count: Final[int] = len(scan.rows) // 2
        self._data: Final = to_bytes(scan.text)
        self._counted = 0
        self._lines_counted = 0

    def data(self, row: i64) -> bytes:
        """A row as the file has it."""
        spans = self.scan.rows
        return self._data[spans[2 * row] : spans[2 * row + 1]]

    def line_of(self, row: int) -> int:
        """Quick if rows are asked for in order."""
        start = self.scan.rows[2 * row]
        if start < self._counted:
            self._counted = self._lines_counted = 0
        self._lines_counted += self.scan.text.count("\n", self._counted, start)
        self._counted = start
        return self.line + self._lines_counted

    def values(self, row: i64, fields: "list[Field]") -> list[object]:
        """For the fields of all the columns, in their order."""
        codes = self.scan.codes
        start = cell_start(codes, self.scan.rows[2 * row], 0)
        values: list[object] = []
        for field in fields:
            values.append(field.value_at(self.scan, start))
            start = lexer.blank_end(codes, lexer.item_end(codes, start) + 1)
        return values


class Field:
    """Reads one column: whole numbers as int, dates as Moment, and the rest mostly as str."""

    def __init__(self, insert: Insert, name: str) -> None:
        declared = insert.definition.column(name) if insert.definition else None
        self.name: Final = name
        self.type: Final[str] = declared.type if declared else ""
        holds = declared.holds if declared else None
        self.is_number: Final = holds is Holds.NUMBER
        self._is_text: Final = holds is Holds.TEXT
        self._is_date: Final = holds is Holds.DATE or holds is Holds.DATETIME
        is_binary = self.type.endswith(("binary", "blob"))
        collation = declared.collation if declared else "binary"
        self.ignores_case: Final = (
            self._is_text and not is_binary and not collation.endswith(("bin", "binary", "_cs"))
        )
        self._insert: Final = insert
        self._index: Final[i64] = insert.columns.index(name)
        self._codec: Final[str] = "utf-8" if is_binary else insert.codec
        self._may_be_date = False
        self._zones: tuple[dt.tzinfo, dt.tzinfo] | None = None

    def read_as_key(self, rule_reads_dates: bool) -> None:
        insert = self._insert
        self._may_be_date = rule_reads_dates and not self.type and insert.source.is_dump
        if self.type != "timestamp" or not insert.time_zone:
            return
        written = find_timezone(insert.time_zone)
        wanted = find_timezone(insert.catalog.layout.timezone or "")
        if written is None:
            raise self._unplaceable(f"is written in the unknown zone {insert.time_zone}")
        if wanted is None:
            advice = "give the server's own zone with --timezone"
            raise self._unplaceable(f"is a TIMESTAMP, dumped in zone {insert.time_zone}: {advice}")
        self._zones = written, wanted

    def value(self, scan: Scan, row: i64) -> object:
        return self.value_at(scan, cell_start(scan.codes, scan.rows[2 * row], self._index))

    def value_at(self, scan: Scan, start: i64) -> object:
        value = read_bare_item(scan, start)
        if value is None:
            value = self._other_item(scan, start)
        if value is None or isinstance(value, Unknown):
            return value
        if self.is_number:
            return value if isinstance(value, int) else self._number(value)
        if isinstance(value, str) and not value.isascii():
            return decoded(value, self._codec)
        if self._is_date or self._may_be_date:
            return self._date(value)
        return as_text(value) if self._is_text else value

    def _other_item(self, scan: Scan, start: i64) -> object:
        codes = scan.codes
        end = lexer.literal_end(codes, start)
        if scan.computed_cells and lexer.blank_end(codes, end) != lexer.item_end(codes, start):
            return self._computed(scan.text[start : lexer.item_end(codes, start)])
        return read_literal(scan, start, end)

    def _computed(self, cell: str) -> object:
        from shardroute.planning.build.builder import build_cell

        try:
            scan = scan_cell(cell)
        except RouteError:
            return UNKNOWN
        plan = build_cell(self._insert.catalog, scan)
        if not isinstance(plan, CellPlan) or plan.constant is None or not cell.isascii():
            return UNKNOWN
        return plan.constant.value(BoundStatement(scan, None, _NO_CLOCK))

    def _number(self, value: object) -> object:
        if isinstance(value, str):
            if self.type == "bit":
                return int.from_bytes(to_bytes(value))
            if not is_numeric(value):
                return decoded(value, self._codec)
            value = leading_number(value)
        if isinstance(value, bytes):
            return int.from_bytes(value)
        number = Decimal(repr(value)) if isinstance(value, float) else value
        if not isinstance(number, Decimal) or not number.is_finite():
            return value
        if number == int(number):
            return int(number)
        return format(number, "f").rstrip("0") if self.type in _FRACTIONAL else value

    def _date(self, value: object) -> object:
        moment = read_date(value)
        if moment is None:
            return value
        if self._may_be_date:
            if not str(value).startswith(wallclock.iso_date(moment.time)):
                return value  # no dump spells a date so
            if moment.has_time and self._insert.time_zone:
                raise self._unplaceable("may be a TIMESTAMP: give its CREATE TABLE with --ddl")
        zones = self._zones
        if zones is None or abs(moment.time) > wallclock.LAST // 10:  # far outside TIMESTAMP
            return moment
        written = wallclock.to_datetime(moment.time).replace(tzinfo=zones[0])
        return Moment(wallclock.from_datetime(written.astimezone(zones[1])), True)

    def _unplaceable(self, fault: str) -> InputError:
        insert = self._insert
        return InputError(f"the key `{insert.name}`.`{self.name}` {fault}", insert.source.file)
