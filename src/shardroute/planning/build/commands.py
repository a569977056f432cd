"""Plan the statements that name tables but find no rows, and those that touch none.

Only the names matter here, so they are read from the first words. sqlglot passes over most of
these statements, and the rest of each is not checked.
"""

import re
from collections.abc import Callable

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.layout import Table
from shardroute.model.routes import Kind
from shardroute.planning.catalog import Catalog, definition_key
from shardroute.planning.run.conditions import ANY_KEY
from shardroute.planning.run.fixed_plan import Define, FixedPlan, UseSchema
from shardroute.planning.run.query_plan import Access, QueryPlan
from shardroute.planning.run.rewriting import SCHEMA_PREFIX, NameEdit
from shardroute.sql.definitions import TableDefinition, altered, read_definition
from shardroute.sql.shapes import NAME, ShapeSyntaxError, unquoted


def _words(pattern: str) -> re.Pattern[str]:
    """In `pattern`, a space stands for one or more and `~` for any number."""
    return re.compile(" *" + pattern.replace(" ", " +").replace("~", " *"), re.IGNORECASE)


_IF = r"(?:IF (?:NOT )?EXISTS\b)?"
_CREATE = (
    r"(?:CREATE|ALTER) (?:OR REPLACE )?"
    r"(?:(?:ALGORITHM~=~\w+|DEFINER~=~\S+?(?:~@~\S+?)?|SQL SECURITY \w+) )*"
)
_TABLE = re.compile(rf" *(?:({NAME}) *\. *)?({NAME})")
_NEXT_TABLE = _words(r"(?:[^,]*,)")
_USE = _words(rf"USE\b~({NAME})$")
_CREATE_TABLE = _words(rf"CREATE (?:OR REPLACE )?(?:TEMPORARY )?TABLE\b~{_IF}")
_ALTER_TABLE = _words(rf"ALTER (?:ONLINE |IGNORE )*TABLE\b~{_IF}")
_DROP_TABLES = _words(rf"DROP (?:TEMPORARY )?TABLES?\b~{_IF}")
_RENAME_TABLES = _words(rf"RENAME TABLES?\b~{_IF}")
_LIKE = _words(r"\(?~LIKE\b")
_RENAMED = re.compile(r"\bRENAME +(?!COLUMN\b|INDEX\b|KEY\b)", re.IGNORECASE)
_ONE_TABLE = _words(
    rf"(?:TRUNCATE\b~(?:TABLE\b)?|{_CREATE}VIEW\b~{_IF}"
    rf"|(?:CREATE (?:OR REPLACE )?(?:\w+ )?|DROP )INDEX\b(?:{NAME}|\s)*?\bON\b"
    rf"|{_CREATE}TRIGGER\b(?:{NAME}|[\s.])*?\bON\b)"
)
_TABLE_LIST = _words(
    rf"(?:(?:LOCK|ANALYZE|OPTIMIZE|REPAIR|CHECK|CHECKSUM) (?:LOCAL |NO_WRITE_TO_BINLOG )?TABLES?\b"
    rf"|DROP VIEW\b~{_IF})"
)
_METADATA = _words(
    r"(?:DESC\b|DESCRIBE\b|EXPLAIN\b|SHOW CREATE (?:TABLE|VIEW)\b"
    r"|SHOW (?:EXTENDED |FULL )*(?:COLUMNS|FIELDS|INDEX|INDEXES|KEYS) (?:FROM|IN)\b)"
)
_IN_SCHEMA = _words(rf"(?:FROM|IN)\b~({NAME})")
_LOAD = _words(r"LOAD (?:DATA|XML)\b.*?\bINTO TABLE\b")
_LOCAL = _words(
    r"(?:SET|BEGIN(?= WORK$|$)|START|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|XA|UNLOCK|SHOW|FLUSH"
    r"|KILL|HELP|DO|DEALLOCATE|(?:CREATE|ALTER|DROP) (?:OR REPLACE )?(?:DATABASE|SCHEMA))\b"
)
_UNSUPPORTED = _words(
    r"(CALL|PREPARE|EXECUTE|HANDLER|GRANT|REVOKE|BEGIN|CHANGE|RESET|PURGE|STOP|INSTALL"
    r"|UNINSTALL|BINLOG|SIGNAL|GET|CACHE|LOAD|SHUTDOWN|RENAME USER"
    rf"|(?:{_CREATE}|DROP )(?:AGGREGATE )?"
    r"(?:PROCEDURE|FUNCTION|TRIGGER|EVENT|USER|ROLE|SEQUENCE|SERVER|TABLESPACE|INSTANCE|PACKAGE))\b"
)


class CommandPlanner:
    def __init__(self, catalog: Catalog, text: str) -> None:
        self._catalog = catalog
        self._text = text
        self._at = 0
        self._tables: list[Table] = []
        self._edits: list[NameEdit] = []

    def plan(self) -> FixedPlan:
        readers: list[tuple[re.Pattern[str], Callable[[re.Match[str]], FixedPlan]]] = [
            (_USE, self._use),
            (_CREATE_TABLE, self._create_table),
            (_ALTER_TABLE, self._alter_table),
            (_DROP_TABLES, self._drop_tables),
            (_RENAME_TABLES, self._drop_tables),
            (_ONE_TABLE, self._one_table),
            (_TABLE_LIST, self._table_list),
            (_METADATA, self._metadata),
            (_LOAD, self._load),
            (_LOCAL, lambda _: self._fixed(Kind.LOCAL)),
            (_UNSUPPORTED, self._refuse),
        ]
        for pattern, read in readers:
            if found := pattern.match(self._text):
                self._at = found.end()
                return read(found)
        start = len(self._text) - len(self._text.lstrip())
        raise ShapeSyntaxError("" if self._text else "there is no statement here", start)

    def _use(self, found: re.Match[str]) -> FixedPlan:
        plan = self._fixed(Kind.LOCAL)
        plan.change = UseSchema(unquoted(found[1]))
        return plan

    def _create_table(self, _: re.Match[str]) -> FixedPlan:
        table = self._table()
        definition = read_definition(self._text[self._at :])
        if self._skip(_LIKE):
            definition = self._catalog.definition(self._table(is_routed=False))
        return self._defining({table: definition})

    def _alter_table(self, _: re.Match[str]) -> FixedPlan:
        table = self._table()
        known, changes = self._catalog.definition(table), self._text[self._at :]
        return self._defining(
            {table: altered(known, changes) if known and not _RENAMED.search(changes) else None}
        )

    def _drop_tables(self, found: re.Match[str]) -> FixedPlan:
        self._table_list(found)
        return self._defining(dict.fromkeys(self._tables))

    def _defining(self, tables: dict[Table, TableDefinition | None]) -> FixedPlan:
        plan = self._broadcast()
        plan.change = Define({definition_key(table): new for table, new in tables.items()})
        return plan

    def _one_table(self, _: re.Match[str]) -> FixedPlan:
        self._table()
        return self._broadcast()

    def _table_list(self, _: re.Match[str]) -> FixedPlan:
        self._table()
        while self._skip(_NEXT_TABLE):
            self._table()
        return self._broadcast()

    def _metadata(self, _: re.Match[str]) -> FixedPlan:
        name = _TABLE.match(self._text, self._at)
        schema = _IN_SCHEMA.match(self._text, name.end()) if name else None
        self._table(schema_name=unquoted(schema[1]) if schema else "")
        if schema:
            self._edits.append(NameEdit(schema.start(), schema.end(), SCHEMA_PREFIX))
        return self._fixed(Kind.ANY)

    def _load(self, _: re.Match[str]) -> FixedPlan:
        table = self._table()
        if table.size == 1:
            return self._fixed(Kind.SINGLE)
        return (
            self._fixed(Kind.DEFERRED, "waits for the rows of the file")
            if table.rule
            else self._broadcast()
        )

    def _refuse(self, found: re.Match[str]) -> FixedPlan:
        words = found[1].upper().split()
        name = " ".join(dict.fromkeys([words[0], words[-1]]))
        advice = "name its node with a hint such as /*!mycat:dataNode=dn1*/"
        raise RouteError(ErrorCode.UNSUPPORTED, f"{name} cannot be routed offline: {advice}")

    def _skip(self, pattern: re.Pattern[str]) -> bool:
        found = pattern.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found is not None

    def _table(self, schema_name: str = "", is_routed: bool = True) -> Table:
        found = _TABLE.match(self._text, self._at)
        if found is None:
            raise ShapeSyntaxError("expected a table's name", self._at)
        self._at = found.end()
        table = self._catalog.table(unquoted(found[2]), unquoted(found[1] or "") or schema_name)
        if found[1]:
            self._edits.append(NameEdit(found.start(1), found.start(2), SCHEMA_PREFIX))
        if is_routed:
            if table.sub_tables:
                self._edits.append(NameEdit(*found.span(2), len(self._tables)))
            self._tables.append(table)
        return table

    def _broadcast(self) -> FixedPlan:
        return self._fixed(Kind.BROADCAST, "every copy of the table is affected")

    def _fixed(self, kind: Kind, reason: str = "") -> FixedPlan:
        accesses = [Access(self._catalog.placed(table), ANY_KEY) for table in self._tables]
        for number, access in enumerate(accesses):
            access.is_written, access.needs_key, access.group = True, False, number
        index = self._catalog.index
        return FixedPlan(
            index, kind, reason, QueryPlan(index, accesses, self._edits) if accesses else None
        )
