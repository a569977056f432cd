"""Send each statement other than an insert of plain rows where it belongs."""

import re

from shardroute.dumps.reading import TABLE_NAME, Command, Reading
from shardroute.jobs.split.definitions import body_edits, column_names
from shardroute.jobs.split.merging import Merger
from shardroute.jobs.split.output import Output, ended
from shardroute.jobs.split.programs import Programs
from shardroute.jobs.split.writes import objection
from shardroute.model.errors import ErrorCode, InputError, RouteError
from shardroute.model.layout import DataNode, Table
from shardroute.model.routes import Kind
from shardroute.planning.run.insert_plan import row_count
from shardroute.route import Route, resolution_of
from shardroute.sql.scanner import scan
from shardroute.sql.shapes import unquoted

_FLAGS = re.IGNORECASE
_OF_DATABASE = re.compile(
    r" *(?:CREATE|ALTER|DROP) +(?:OR +REPLACE +)?(?:DATABASE|SCHEMA)\b", _FLAGS
)
_OF_SERVER = re.compile(
    r" *(?:SET +(?:@@)?GLOBAL\b|CHANGE +(?:MASTER|REPLICATION)|(?:START|STOP) +(?:SLAVE|REPLICA))",
    _FLAGS,
)
# Percona's dumps choose their session settings by asking the server.
_PROBING = re.compile(r" *(?:SELECT\b.*?\bINTO *@|(?:DEALLOCATE +)?PREPARE\b|EXECUTE\b)", _FLAGS)
_LOCK = re.compile(rf" *LOCK +TABLES?\b *{TABLE_NAME}(?P<rest>.*)", _FLAGS)
_UNLOCK = re.compile(r" *UNLOCK +TABLES?$", _FLAGS)
_KEYS = re.compile(r" *(?:DIS|EN)ABLE +KEYS$", _FLAGS)
_WIPING = re.compile(rf" *(?:TRUNCATE\b|DROP\b.*?\bTABLES?\b|DELETE +FROM *{TABLE_NAME}$)", _FLAGS)
_FILLING = re.compile(r"\b(?:SELECT|LIKE)\b", _FLAGS)
_COUNTER = re.compile(r" AUTO_INCREMENT=\d+")
_WOULD_WIPE = "it would wipe the rows that an earlier input gave"


class CommandWriter:
    def __init__(self, output: Output, reading: Reading, merger: Merger, chosen: set[str]) -> None:
        self._output = output
        self._reading = reading
        self._merger = merger
        self._chosen = chosen
        self._programs = Programs(output, reading, chosen)
        self._created: dict[Table, tuple[list[str], str]] = {}  # the columns, and all the text
        self._alterations: set[tuple[Table, str]] = set()
        self._held_drops: dict[Table, Command] = {}
        self._locked: list[DataNode] = []

    def write(self, command: Command) -> None:
        try:
            self._write(command)
        except RouteError as error:
            self._output.reject_command(command, error.message)

    def finish(self) -> None:
        for command in self._held_drops.values():
            self._output.reject_command(command, _WOULD_WIPE)
        self._programs.finish()

    def _write(self, command: Command) -> None:
        words = command.words
        if not words.strip() or _OF_DATABASE.match(words):
            return
        if _OF_SERVER.match(words):
            self._output.manifest.note("replication and global settings are left out")
        elif command.statement.sql.startswith("/*!") and _PROBING.match(words):
            self._write_setting(command)
        elif command.verb:
            self._write_definition(command)
        elif lock := _LOCK.match(words):
            self._lock(command, lock)
        elif _UNLOCK.match(words):
            self._output.write(self._locked, "UNLOCK TABLES;\n")
            self._locked = []
            self._commit_for_lock(command)
        elif not self._programs.take(command):
            self._write_routed(command)

    def _write_setting(self, command: Command) -> None:
        self._output.write_setting(ended(command.statement.sql, command.statement.delimiter))

    def _is_left_out(self, name: str) -> bool:
        return bool(self._chosen) and name.lower() not in self._chosen

    def _write_definition(self, command: Command) -> None:
        table = command.table
        is_stand_in = command.statement.sql.startswith("/*!50001 CREATE TABLE")  # for a view
        if is_stand_in or self._is_left_out(table.name if table else command.name):
            return
        sets_keys = _KEYS.match(command.words, command.name_span[1]) is not None
        if table is None and (sets_keys or command.verb == "DROP"):
            return  # its CREATE TABLE and rows tell of the fault
        if command.refusal or table is None:
            raise command.refusal or AssertionError
        is_later = self._merger.is_later_part(table, command.source, command.name)
        if sets_keys:
            if not table.sub_tables:
                self._write_each(command, table, [])
        elif command.verb == "DROP":
            self._drop(command, table, is_later)
        elif command.verb == "CREATE":
            self._create(command, table, is_later)
        else:
            sql = command.renamed(table.name, [])
            if not (is_later and command.source.is_dump and (table, sql) in self._alterations):
                self._alterations.add((table, sql))
                self._write_routed(command)

    def _drop(self, command: Command, table: Table, is_later: bool) -> None:
        if is_later:
            self._held_drops[table] = command  # until its CREATE TABLE shows it to be a dump's
            return
        self._note_wiping(table)
        self._created.pop(table, None)
        if self._merger.has_seen(table):
            self._merger.mark_changed(table)
        self._write_each(command, table, [])

    def _create(self, command: Command, table: Table, is_later: bool) -> None:
        columns = column_names(table, self._reading)
        if not columns and _FILLING.search(command.words):
            self._write_routed(command)
            return
        self._held_drops.pop(table, None)
        self._merger.claim(table, command.source, command.name)
        edits, notes = body_edits(command, table, self._reading)
        text = _COUNTER.sub("", command.edited([(0, command.name_span[1], ""), *edits]))
        manifest = self._output.manifest
        manifest.notes.update(dict.fromkeys(notes))
        if manifest.counts(table).placed and not is_later and "EXISTS" not in command.words.upper():
            advice = "if these are several dumps, give each as a file of its own"
            fault = f"`{command.name}` is created again, which would lose its rows: {advice}"
            raise InputError(fault, command.source.file, command.statement.line)
        if table not in self._created or not is_later:
            self._created[table] = columns, text
            self._write_each(command, table, edits)
        elif columns != self._created[table][0]:
            fault = f"`{command.name}` has other columns here than in an earlier dump"
            raise InputError(fault, command.source.file, command.statement.line)
        elif text != self._created[table][1]:
            manifest.note(f"the dumps define `{table.name}` differently; the first is used")

    def _write_each(
        self, command: Command, table: Table, edits: list[tuple[int, int, str]]
    ) -> None:
        for position in range(table.size):
            sql = command.renamed(table.name_at(position), edits)
            self._output.write_to(table.node_at(position).name, ended(command.raw(sql)))

    def _lock(self, command: Command, found: re.Match[str]) -> None:
        """A lock only speeds the load. It is kept where the table has one name on each node."""
        self._output.write(self._locked, "UNLOCK TABLES;\n")
        self._locked = []
        self._commit_for_lock(command)
        name = unquoted(found["name"])
        try:
            table = self._reading.table(name)
        except RouteError:
            return
        is_plain = name.lower() == table.name.lower() and not found["database"]
        if is_plain and not (table.sub_tables or "," in found["rest"] or self._is_left_out(name)):
            self._locked = list(dict.fromkeys(table.nodes))
            self._output.write(self._locked, ended(command.statement.sql))

    def _commit_for_lock(self, command: Command) -> None:
        if not command.source.is_dump:
            self._output.write(self._output.nodes, "COMMIT;\n")

    def _write_routed(self, command: Command) -> None:
        if command.row_count and self._is_left_out(
            command.table.name if command.table else command.name
        ):
            return
        route = command.route or self._reading.session.route(command.scan.text)
        is_sound = command.is_setting or not (command.refusal or _PROBING.match(command.words))
        if route.kind is Kind.LOCAL and is_sound and not command.scan.parameters:
            self._write_setting(command)
            return
        tables = [use.placed.table for use in resolution_of(route).table_routes()]
        if tables and all(self._is_left_out(table.name) for table in tables):
            return
        if command.refusal:
            raise command.refusal
        fault = objection(command, route, self._reading)
        tables = [self._reading.names.table(table.name) for table in tables]
        if fault or (fault := self._fault(command, route, tables)):
            raise RouteError(ErrorCode.UNSUPPORTED, fault)
        for table in tables:
            if _WIPING.match(command.words):
                self._note_wiping(table)
            if command.changes_rows:
                self._merger.mark_changed(table)
        for target in route.targets:
            self._output.write_to(target.node, ended(command.raw(target.sql)))
        if command.table and command.row_count:
            self._count_inserted(command, route, command.table)

    def _fault(self, command: Command, route: Route, tables: list[Table]) -> str:
        if not set(route.nodes) <= {node.name for node in self._output.nodes}:
            return "it needs nodes that this split has no files for"
        is_later = (self._merger.is_later_part(t, command.source, t.name) for t in tables)
        return _WOULD_WIPE if _WIPING.match(command.words) and any(is_later) else ""

    def _note_wiping(self, table: Table) -> None:
        counts = self._output.manifest.tables.get(table.name)
        if counts and counts.placed:
            self._output.manifest.note(f"the input empties `{table.name}` after giving it rows")

    def _count_inserted(self, command: Command, route: Route, table: Table) -> None:
        self._merger.claim(table, command.source, table.name)
        counts = self._output.manifest.counts(table)
        counts.read += command.row_count
        counts.placed += command.row_count
        places = {(table.node_at(at).name, table.name_at(at)): at for at in range(table.size)}
        for target in route.targets:
            position = places.get((target.node, (*target.tables, table.name)[0]))
            if position is not None:
                counts.by_position[position] += row_count(scan(target.sql))
