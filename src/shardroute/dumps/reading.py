"""Dumps and scripts as rows of logical tables, and the other statements between them.

To get the keys, as their columns' types read them:

    dumps = Dumps(router.session(physical_names=True), ["dump.sql.gz"])
    for rows in dumps.reading().entries():
        if isinstance(rows, Rows) and (table := rows.insert.table) and table.key:
            require_columns(rows)
            field = rows.insert.key_field(table)
            keys = [field.value(rows.scan, row) for row in range(rows.count)]
"""

# mypyc: compile

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Final

from shardroute.dumps.names import Choice, Names
from shardroute.dumps.rows import DumpPart, Insert, Rows
from shardroute.dumps.settings import Settings
from shardroute.dumps.text import CUT_OFF, DumpText, decoded, to_raw
from shardroute.model.errors import ErrorCode, InputError, RouteError
from shardroute.model.layout import Table
from shardroute.planning.run.insert_plan import row_count
from shardroute.readers.scripts import Statement
from shardroute.readers.text import source_name
from shardroute.route import Route
from shardroute.router import Session
from shardroute.sql.run_ons import check_is_one_statement
from shardroute.sql.scanner import Scan, scan
from shardroute.sql.shapes import NAME, ShapeSyntaxError, full_reading, quoted, unquoted
from shardroute.sql.values import ENCODING_ADVICE, is_undecoded

TABLE_NAME: Final = rf"(?P<whole>(?:(?P<database>{NAME}) *\. *)?(?P<name>{NAME}))"

_FLAGS: Final = re.IGNORECASE | re.DOTALL
_INTO: Final = re.compile(
    r" *(?P<verb>INSERT|REPLACE)\b(?: *(?:LOW_PRIORITY|DELAYED|HIGH_PRIORITY|IGNORE|INTO)\b)* *"
    + TABLE_NAME,
    _FLAGS,
)
_INSERT: Final = re.compile(
    rf"{_INTO.pattern} *(?:\((?P<columns> *(?:{NAME} *(?:, *{NAME} *)*)?)\) *)?"
    r"VALUES? *\\(?P<tail>.*)",
    _FLAGS,
)
_TABLE_STATEMENT: Final = re.compile(
    r" *(?P<verb>CREATE|DROP|ALTER) +(?:OR +REPLACE +)?(?:TEMPORARY +)?TABLE\b"
    rf" *(?:IF +(?:NOT +)?EXISTS\b)? *{TABLE_NAME}(?! *,)",
    _FLAGS,
)
_USE: Final = re.compile(rf" *USE\b *({NAME})$", _FLAGS)
_SET: Final = re.compile(r" *SET\b(?! +STATEMENT\b)", _FLAGS)
_CHANGING: Final = re.compile(r" *(?:UPDATE|DELETE|TRUNCATE)\b", _FLAGS)
_SETS_ROW: Final = re.compile(r" *SET\b", _FLAGS)
_SELECT: Final = re.compile(r"\bSELECT\b", _FLAGS)
_MAX_SHAPES: Final = 1024


class Command:
    """A statement other than an insert of plain rows. `scan` is of its decoded text."""

    def __init__(self, source: DumpPart, statement: Statement, scan: Scan, codec: str) -> None:
        self.source: Final = source
        self.statement: Final = statement
        self.scan: Final = scan
        self.codec: Final = codec
        self.words: Final = full_reading(scan.shape)
        self.is_setting: Final = _SET.match(self.words) is not None
        self.changes_rows: Final = _CHANGING.match(self.words) is not None
        self.refusal: RouteError | None = None  # why its table or database has no nodes
        self.row_count = 0  # that it inserts, as far as its text shows
        self.verb = ""  # CREATE, DROP or ALTER, if of one table
        self.route: Route | None = None  # of such a statement
        # For the table that it defines or inserts into:
        self.name = ""
        self.name_span: list[int] = []  # in `words`
        self.table: Table | None = None

    def edited(self, edits: Sequence[tuple[int, int, str]]) -> str:
        """The text with some spans of `words`, which are in order, replaced."""
        text = self.scan.text
        offsets = self.scan.offsets_in_text([at for edit in edits for at in edit[:2]])
        kept = [0, *offsets, len(text)]
        pieces = [text[kept[2 * at] : kept[2 * at + 1]] + edit[2] for at, edit in enumerate(edits)]
        return "".join(pieces) + text[kept[-2] :]

    def renamed(self, name: str, edits: Sequence[tuple[int, int, str]]) -> str:
        """The text for a table of that name, in the current database."""
        start, end = self.name_span
        spelling = self.name if name.lower() == self.name.lower() else name
        return self.edited([(start, end, quoted(spelling)), *edits])

    def raw(self, text: str) -> str:
        """A version of the statement, in the bytes of its file."""
        return self.statement.sql if text == self.scan.text else to_raw(text, self.codec)


class Dumps:
    """Some files, read from the start for each `reading()`. The session is left as it is."""

    def __init__(
        self,
        session: Session,
        paths: Sequence[str],
        encoding: str = "utf-8",
        choice: Choice | None = None,
    ) -> None:
        self.session: Final = session
        self.paths: Final = list(paths)
        self.encoding: Final = encoding
        self.names: Final = Names(session.catalog, choice or Choice())
        self.copies: Final[dict[str, str]] = {}  # files that hold what a pipe gave

    def reading(self, on_progress: Callable[[int], None] | None = None) -> "Reading":
        return Reading(self, on_progress)


class Reading:
    """One pass. Its attributes are as they stand at the statement last given out."""

    def __init__(self, dumps: Dumps, on_progress: Callable[[int], None] | None) -> None:
        self.session: Final[Session] = copy.copy(dumps.session)
        self.names: Final = dumps.names
        self.file_number = 0
        self.file = DumpText("", "", dumps.encoding)
        self.settings = Settings(dumps.encoding)
        self._dumps: Final = dumps
        self._on_progress: Final = on_progress
        self._sources: Final[dict[tuple[int, int, str], DumpPart]] = {}
        self._numbers: Final[dict[tuple[int, int, str], int]] = {}
        self._inserts: Final[dict[str, Insert | None]] = {}
        self._headers = 0
        self._database = ""
        self._adopted: Final[set[str]] = set()  # unknown databases that are taken for the schema
        self._first_databases: Final[dict[tuple[int, int], str]] = {}  # of each dump

    def entries(self) -> Iterator[Rows | Command]:
        """Raises InputError."""
        dumps = self._dumps
        for number, path in enumerate(dumps.paths):
            self.file_number = number
            self.file = DumpText(dumps.copies.get(path, path), source_name(path), dumps.encoding)
            self.settings = Settings(self.file.codec)
            self._database = ""
            self._inserts.clear()
            for statement in self.file.statements(self._on_progress):
                entry = self._entry(statement)
                if entry is not None:
                    yield entry

    def table(self, name: str, database: str = "") -> Table:
        """The table that a name stands for here. Raises RouteError."""
        self._check_database(database or self._database)
        if is_undecoded(name):
            raise RouteError(ErrorCode.SYNTAX, f"a name is not valid text: {ENCODING_ADVICE}")
        return self.names.table(name)

    def _check_database(self, database: str) -> None:
        if database not in self._adopted:
            self.names.check_database(database)

    def _entry(self, statement: Statement) -> Rows | Command | None:
        if self.file.headers != self._headers:
            self._headers = self.file.headers
            self._inserts.clear()
        try:
            scanned = statement.scan or scan(statement.sql)
            insert = self._insert(scanned, statement.line) if _has_plain_rows(scanned) else None
            if insert is None:
                return self._command(statement, scanned)
        except (RouteError, ShapeSyntaxError) as error:
            below = (error.line or 1) - 1 if isinstance(error, RouteError) else 0
            message = error.message if statement.delimiter else f"{CUT_OFF}: {error.message}"
            raise InputError(message, self.file.name, statement.line + below) from None
        if self.names.is_left_out(insert.source.database):
            return None
        if insert.columns and scanned.row_width != len(insert.columns):
            counts = f"{scanned.row_width} values, but `{insert.name}` has {len(insert.columns)}"
            raise InputError(f"these rows have {counts} columns", self.file.name, statement.line)
        return Rows(insert, scanned, statement.line)

    def _source(self, database: str) -> DumpPart:
        file = self.file
        key = self.file_number, file.headers, database or self._database
        if key not in self._sources:
            is_schema = key[2].lower() == self.names.schema.name.lower()
            part = key[0], key[1], "" if is_schema else key[2]
            number = self._numbers.setdefault(part, len(self._numbers))
            self._sources[key] = DumpPart(file.name, number, key[2], file.is_dump)
        return self._sources[key]

    def _insert(self, scanned: Scan, line: int) -> Insert | None:
        if scanned.shape not in self._inserts:
            if len(self._inserts) >= _MAX_SHAPES:
                self._inserts.clear()
            self._inserts[scanned.shape] = self._read_insert(scanned, line)
        return self._inserts[scanned.shape]

    def _read_insert(self, scanned: Scan, line: int) -> Insert | None:
        found = _INSERT.match(full_reading(scanned.shape))
        if found is None or _SELECT.search(found["tail"]):
            return None
        self._check_is_one(scanned, found.string, line)
        codec = self.settings.codec
        if not self.file.can_read(codec):
            message = f"the file changes to {codec} part-way: give each part as a file of its own"
            raise InputError(message, self.file.name, line)
        if not self.settings.has_escapes:
            raise InputError("NO_BACKSLASH_ESCAPES is not supported", self.file.name, line)
        source = self._source(unquoted(decoded(found["database"] or "", codec)))
        insert = Insert(source, self.session.catalog, codec, self.settings.time_zone)
        insert.name = unquoted(decoded(found["name"], codec))
        insert.name_span, insert.is_qualified = list(found.span("whole")), bool(found["database"])
        insert.columns_end = found.end("columns")
        names = re.findall(NAME, decoded(found["columns"] or "", codec))
        insert.columns = [unquoted(name).lower() for name in names]
        replaces = found["verb"].upper() == "REPLACE" and not source.is_dump
        insert.overwrites = replaces or bool(found["tail"])
        try:
            table = self.table(insert.name, source.database)
            if found["tail"]:
                self._check_tail(scanned, insert, table)
        except RouteError as error:
            insert.refusal = error
            return insert
        insert.table, insert.definition = table, self.session.catalog.definition(table)
        if not insert.columns and insert.definition and scanned.row_width:
            insert.columns = insert.definition.inserted_columns
        return insert

    def _check_tail(self, scanned: Scan, insert: Insert, table: Table) -> None:
        """Have the router judge what follows the rows, such as a change to the key."""
        start, end = scanned.offsets_in_text(insert.name_span)
        text, codec = scanned.text, insert.codec
        rest = text[end : scanned.rows[1]] + text[scanned.rows[-1] :]
        try:
            self.session.route(text[:start] + quoted(table.name) + decoded(rest, codec))
        except RouteError as error:
            if error.code is not ErrorCode.BAD_KEY and error.code is not ErrorCode.NO_NODE:
                raise

    def _command(self, statement: Statement, scanned: Scan) -> Command | None:
        codec = self.settings.codec
        if not statement.sql.isascii():
            scanned = scan(decoded(statement.sql, codec))
        command = Command(self._source(""), statement, scanned, codec)
        self._check_is_one(scanned, command.words, statement.line)
        if command.is_setting:
            self.settings.follow(scanned.text)
            self._inserts.clear()
            return command
        if use := _USE.match(command.words):
            self._use(unquoted(use[1]), statement.line)
            return None
        found = _TABLE_STATEMENT.match(command.words) or _INTO.match(command.words)
        database = unquoted(found["database"] or "") if found else ""
        if self.names.is_left_out(database or self._database):
            return None
        try:
            if found:
                self._read_subject(command, found, database)
            else:
                self._check_database(self._database)
        except RouteError as error:
            command.refusal = error
        return command

    def _check_is_one(self, scanned: Scan, words: str, line: int) -> None:
        """Rows behind a statement that is dropped or copied as it stands would go unseen."""
        try:
            check_is_one_statement(scanned.shape, words)
        except ShapeSyntaxError as error:
            below = scanned.text.count("\n", 0, scanned.offsets_in_text([error.offset])[0])
            raise InputError(error.message, self.file.name, line + below) from None

    def _read_subject(self, command: Command, found: re.Match[str], database: str) -> None:
        command.name, command.name_span = unquoted(found["name"]), list(found.span("whole"))
        if found.re is not _INTO:
            command.verb = found["verb"].upper()
        elif command.scan.rows or _SETS_ROW.match(command.words, found.end()):
            command.row_count = row_count(command.scan)
        table = command.table = self.table(command.name, database)
        if command.verb:
            self._inserts.clear()
            command.route = self.session.route(command.renamed(table.name, []))

    def _use(self, database: str, line: int) -> None:
        """A dump of just one database is of the schema, whatever its name."""
        self._inserts.clear()
        self._database = database
        first = self._first_databases.setdefault((self.file_number, self.file.headers), database)
        if not self.file.is_dump or self.names.is_known(first):
            return
        if first != database:
            fault = f"it holds several databases, and the config does not know `{first}`"
            raise InputError(f"{fault}: name those to use with --database", self.file.name, line)
        self._adopted.add(database)
        schema = self.names.schema.name
        self.names.notes[f"database `{database}` is taken for schema `{schema}`"] = None


def _has_plain_rows(scanned: Scan) -> bool:
    """Whether it has rows, and no hint, placeholder or subquery has a say in where they go."""
    if not scanned.rows or scanned.hints or scanned.parameters:
        return False
    cells = scanned.computed_cells
    for at in range(0, len(cells), 2):
        if _SELECT.search(scanned.text, cells[at], cells[at + 1]):
            return False
    return True


def require_columns(rows: Rows) -> None:
    """Raises InputError if nothing says which value of a row is which."""
    insert = rows.insert
    if not insert.columns and rows.scan.row_width:
        advice = "give its CREATE TABLE first or with --ddl"
        message = f"the columns of `{insert.name}` are not known: {advice}"
        raise InputError(message, insert.source.file, rows.line)
