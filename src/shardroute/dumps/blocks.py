"""What passes from the process that reads a dump to those that read its rows."""

from typing import NamedTuple

from shardroute.model.errors import RouteError
from shardroute.sql.definitions import Index, TableDefinition


class DumpPart(NamedTuple):
    """A stretch of input from one database of one dump."""

    file: str
    number: int  # the same on every reading of the same files
    database: str  # "" if the file names none
    is_dump: bool  # as against a script
    path_number: int  # of the path that the user gave


class InsertSettings(NamedTuple):
    """The session settings by which a server would read a statement."""

    codec: str
    charset: str  # from SET NAMES, or "". Under `binary`, text is in its own column's.
    time_zone: str  # of TIMESTAMP values; "" for the server's
    keeps_zero: bool  # whether 0 in an AUTO_INCREMENT column is stored as it is
    variables: frozenset[str]  # the user variables that hold a constant


class Heading(NamedTuple):
    """All that is known of an INSERT or REPLACE, but for its rows."""

    number: int  # no other heading of these dumps has it
    source: DumpPart
    origin: int  # of the part and the name as written; those that come later have greater ones
    head: bytes  # what stands before the rows
    leads: str  # see `raw_text`
    name: str  # of the table, as written
    name_span: tuple[int, int]  # in `head`, with any database
    is_qualified: bool
    columns_end: int  # in `head`, at the `)` of the column list; or -1
    table_name: str  # the logical table's; `name` if it is refused
    columns: tuple[str, ...]
    definition: TableDefinition | None
    primary_key: tuple[str, ...]  # also if ALTER TABLE adds it later, once a reading has seen that
    late_indexes: tuple[Index, ...]  # all that it has after such an ALTER TABLE
    settings: InsertSettings
    verb: str  # its first words, in capitals
    tail: str  # the reading of what follows the rows
    overwrites: bool  # whether a row may replace, change or give way to one that is there
    refusal: RouteError | None  # why no row of it can be placed

    @property
    def codec(self) -> str:
        return self.settings.codec

    @property
    def charset(self) -> str:
        return self.settings.charset

    @property
    def time_zone(self) -> str:
        return self.settings.time_zone


class DumpBlock(NamedTuple):
    """Whole statements with one heading, as the file has them."""

    heading: Heading
    data: bytes
    line: int
    number: int  # the same on every reading of the same files
