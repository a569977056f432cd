"""Plan the statements that name tables but find no rows, and those that touch none.

Only the names matter here, so they are read from the first words. sqlglot passes over most of
these statements, and the rest of each is not checked.
"""

import re

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.layout import Table
from shardroute.model.reasons import Reason, Why, because
from shardroute.model.routes import Kind
from shardroute.planning.catalog import Catalog, definition_key
from shardroute.planning.run.fixed_plan import Define, FixedPlan, UseSchema
from shardroute.planning.run.pruning import every_row
from shardroute.planning.run.query_plan import QueryPlan, Role, TableAccess
from shardroute.planning.run.rewriting import SCHEMA_PREFIX, NameEdit
from shardroute.sql.definitions import TableDefinition, altered, read_definition
from shardroute.sql.shapes import NAME, ShapeSyntaxError, unquoted
from shardroute.sql.statements import Opening, Verb, words

_TABLE = re.compile(rf" *(?:({NAME}) *\. *)?({NAME})")
_NEXT_TABLE = words(r"(?:[^,]*,)")
_LAST_NAME = words(rf"({NAME})$")
_LIKE = words(r"\(?~LIKE\b")
_RENAMED = re.compile(r"\bRENAME +(?!COLUMN\b|INDEX\b|KEY\b)", re.IGNORECASE)
_IN_SCHEMA = words(rf"(?:FROM|IN)\b~({NAME})")
_LOCAL = (Verb.SET, Verb.DO, Verb.TRANSACTION, Verb.SESSION, Verb.UNLOCK, Verb.DATABASE)


class CommandPlanner:
    def __init__(self, catalog: Catalog, text: str) -> None:
        self._catalog = catalog
        self._text = text
        self._at = 0
        self._tables: list[Table] = []
        self._edits: list[NameEdit] = []

    def plan(self, opening: Opening) -> FixedPlan:
        self._at = opening.end
        match opening.verb:
            case Verb.USE if name := _LAST_NAME.match(self._text, self._at):
                plan = self._fixed(Kind.LOCAL)
                plan.change = UseSchema(unquoted(name[1]))
                return plan
            case Verb.CREATE_TABLE:
                return self._create_table()
            case Verb.ALTER_TABLE:
                return self._alter_table()
            case Verb.DROP_TABLE | Verb.RENAME_TABLE:
                return self._drop_tables()
            case Verb.TRUNCATE | Verb.CREATE_VIEW | Verb.INDEX | Verb.CREATE_TRIGGER:
                return self._one_table()
            case Verb.LOCK | Verb.MAINTAIN | Verb.DROP_VIEW:
                return self._table_list()
            case Verb.DESCRIBE:
                return self._metadata()
            case Verb.LOAD:
                return self._load()
            case Verb.CALL | Verb.PREPARED | Verb.PROGRAM | Verb.SERVER:
                raise self._refusal()
            case verb if verb in _LOCAL:
                return self._fixed(Kind.LOCAL)
        start = len(self._text) - len(self._text.lstrip())
        raise ShapeSyntaxError("" if self._text else "there is no statement here", start)

    def _create_table(self) -> FixedPlan:
        table = self._table()
        definition = read_definition(self._text[self._at :])
        if self._skip(_LIKE):
            definition = self._catalog.definition(self._table(is_routed=False))
        return self._defining({table: definition})

    def _alter_table(self) -> FixedPlan:
        table = self._table()
        known, changes = self._catalog.definition(table), self._text[self._at :]
        return self._defining(
            {table: altered(known, changes) if known and not _RENAMED.search(changes) else None}
        )

    def _drop_tables(self) -> FixedPlan:
        self._table_list()
        return self._defining(dict.fromkeys(self._tables))

    def _defining(self, tables: dict[Table, TableDefinition | None]) -> FixedPlan:
        plan = self._broadcast()
        plan.change = Define({definition_key(table): new for table, new in tables.items()})
        return plan

    def _one_table(self) -> FixedPlan:
        self._table()
        return self._broadcast()

    def _table_list(self) -> FixedPlan:
        self._table()
        while self._skip(_NEXT_TABLE):
            self._table()
        return self._broadcast()

    def _metadata(self) -> FixedPlan:
        name = _TABLE.match(self._text, self._at)
        schema = _IN_SCHEMA.match(self._text, name.end()) if name else None
        self._table(schema_name=unquoted(schema[1]) if schema else "")
        if schema:
            self._edits.append(NameEdit(schema.start(), schema.end(), SCHEMA_PREFIX))
        return self._fixed(Kind.ANY)

    def _load(self) -> FixedPlan:
        table = self._table()
        if table.size == 1:
            return self._fixed(Kind.SINGLE)
        return (
            self._fixed(Kind.DEFERRED, because(Why.WAITS, "the rows of the file"))
            if table.rules
            else self._broadcast()
        )

    def _refusal(self) -> RouteError:
        opening = self._text[: self._at].upper().split()
        name = " ".join(dict.fromkeys([opening[0], opening[-1]]))
        advice = f"name its node with a hint such as {self._catalog.layout.proxy.node_hint}"
        message = (
            f"{name} cannot be routed offline: {advice.format(self._catalog.index.all[0].name)}"
        )
        return RouteError(ErrorCode.UNSUPPORTED, message)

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
        return self._fixed(Kind.BROADCAST, because(Why.EVERY_COPY_AFFECTED))

    def _fixed(self, kind: Kind, reason: Reason | None = None) -> FixedPlan:
        tables = [self._catalog.placed(table) for table in self._tables]
        accesses = [
            TableAccess(placed, every_row(placed), Role.DEFINED, group)
            for group, placed in enumerate(tables)
        ]
        index = self._catalog.index
        return FixedPlan(
            index, kind, reason, QueryPlan(index, accesses, self._edits) if accesses else None
        )
