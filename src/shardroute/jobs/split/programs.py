"""Views, triggers, routines, events and sequences.

Those that a dump tool wrote go at the end of the files: a trigger must not fire on the rows of
the next dump, and a view needs its tables.
"""

import re

from shardroute.dumps.reading import TABLE_NAME, Command, Reading
from shardroute.jobs.split.output import Output, ended
from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.layout import DataNode, Table
from shardroute.sql.shapes import NAME, quoted, unquoted

_FLAGS = re.IGNORECASE
_PROGRAM = re.compile(
    r" *(?P<verb>CREATE|ALTER|DROP) +(?:OR +REPLACE +)?(?:(?:ALGORITHM *= *\w+|AGGREGATE"
    rf"|DEFINER *= *(?:{NAME}|['@.()])+|SQL +SECURITY +\w+) +)*"
    r"(?P<kind>VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT|SEQUENCE|PACKAGE(?: +BODY)?)\b"
    rf" *(?P<if>IF +(?:NOT +)?EXISTS\b)? *{TABLE_NAME}",
    _FLAGS,
)
_SETS_SEQUENCE = re.compile(r" *DO +SETVAL\b", _FLAGS)
_TRIGGER_TABLE = re.compile(rf"\bON\b *{TABLE_NAME}", _FLAGS)
_MENTION = re.compile(rf"(?:FROM|JOIN|UPDATE|INTO|,)[ (]*({NAME})(?! *[.(])", _FLAGS)
_OTHER_DATABASE = re.compile(rf"({NAME})\.{NAME}\.{NAME}")


class Program:
    def __init__(self, command: Command, found: re.Match[str], settings: dict[str, str]) -> None:
        self.command = command
        self.found = found
        self.settings = settings
        self.verb = found["verb"].upper()
        self.kind = " ".join(found["kind"].lower().split())
        self.name = unquoted(found["name"])
        self.table: Table | None = None  # a trigger's


class Programs:
    def __init__(self, output: Output, reading: Reading, chosen: set[str]) -> None:
        self._output = output
        self._reading = reading
        self._chosen = chosen
        self._waiting: dict[tuple[str, str], Program] = {}

    def take(self, command: Command) -> bool:
        """Whether the statement is one of these. Raises RouteError."""
        found = _PROGRAM.match(command.words)
        if found is None:
            return bool(self._chosen and _SETS_SEQUENCE.match(command.words))
        if command.refusal:
            raise command.refusal
        program = Program(command, found, self._reading.settings.in_force())
        if on := _trigger_table(program):
            program.table = self._reading.table(
                unquoted(on["name"]), unquoted(on["database"] or "")
            )
        subject = program.table.name if program.table else program.name
        if self._chosen and subject.lower() not in self._chosen:
            return True
        key = program.kind, program.name.lower()
        if program.verb == "CREATE" and self._is_dumped(program):
            self._waiting[key] = program
        else:
            self._waiting.pop(key, None)
            self._write(program, "", "")
        return True

    def _is_dumped(self, program: Program) -> bool:
        if program.kind not in ("view", "trigger", "event"):
            return False
        if program.command.source.is_dump or program.command.statement.sql.startswith("/*!"):
            return True
        # Other tools leave no mark, but they too write a trigger after its table's rows.
        manifest = self._output.manifest
        counts = manifest.tables.get(program.table.name) if program.table else None
        return len(manifest.sources) > 1 and counts is not None and counts.placed > 0

    def finish(self) -> None:
        while self._waiting:
            self._write_waiting(next(iter(self._waiting)))

    def _write_waiting(self, key: tuple[str, str]) -> None:
        program = self._waiting.pop(key)
        for name in _mentions(program):
            if ("view", name.lower()) in self._waiting:
                self._write_waiting(("view", name.lower()))
        settings = program.settings.items()
        before = "".join(f"SET @saved_{n} = @@{n}, {n} = {value};\n" for n, value in settings)
        after = "".join(f"SET {name} = @saved_{name};\n" for name, _ in settings)
        try:
            self._write(program, before, after)
        except RouteError as error:
            self._output.reject_command(program.command, error.message)

    def _write(self, program: Program, before: str, after: str) -> None:
        command = program.command
        versions = self._versions(program)
        for nodes, sql in versions:
            self._output.write(
                nodes, before + ended(command.raw(sql), command.statement.delimiter) + after
            )
        if program.verb == "CREATE":
            names = dict.fromkeys(node.name for nodes, _ in versions for node in nodes)
            self._output.manifest.objects[program.kind, program.name] = list(names)

    def _versions(self, program: Program) -> list[tuple[list[DataNode], str]]:
        """Its text for each set of nodes. Raises RouteError."""
        command, found, table = program.command, program.found, program.table
        if table and (on := _trigger_table(program)):
            return _trigger_versions(program, table, on)
        lenient = "IF EXISTS " if program.verb == "DROP" and not found["if"] else ""
        sql = command.edited([(*found.span("whole"), lenient + found["name"])])
        reads_tables = program.verb != "DROP" and program.kind in ("view", "event")
        return [(self._nodes_with_tables(program) if reads_tables else self._output.nodes, sql)]

    def _nodes_with_tables(self, program: Program) -> list[DataNode]:
        subject = f"{program.kind} `{program.name}`"
        if other := _OTHER_DATABASE.search(program.command.words):
            raise RouteError(ErrorCode.UNSUPPORTED, f"{subject} names the database {other[1]}")
        nodes = self._output.nodes
        for name in _mentions(program):
            holders = self._holders(name)
            nodes = nodes if holders is None else [node for node in nodes if node.name in holders]
        if not nodes:
            raise RouteError(ErrorCode.UNSUPPORTED, f"no node has all the tables of {subject}")
        return nodes

    def _holders(self, name: str) -> set[str] | None:
        """The nodes with a table or view of that very name. None if it names neither."""
        manifest, names = self._output.manifest, self._reading.names
        if ("view", name) in manifest.objects:
            return set(manifest.objects["view", name])
        if not names.is_table(name):
            return None
        table = names.table(name)
        places = [at for at in range(table.size) if table.name_at(at).lower() == name.lower()]
        return {table.node_at(at).name for at in places}


def _trigger_table(program: Program) -> re.Match[str] | None:
    if program.kind != "trigger" or program.verb != "CREATE":
        return None
    return _TRIGGER_TABLE.search(program.command.words, program.found.end())


def _mentions(program: Program) -> list[str]:
    return [unquoted(name) for name in _MENTION.findall(program.command.words, program.found.end())]


def _trigger_versions(
    program: Program, table: Table, on: re.Match[str]
) -> list[tuple[list[DataNode], str]]:
    def version(name: str, table_name: str) -> str:
        edits = [(*program.found.span("whole"), name), (*on.span("whole"), table_name)]
        return program.command.edited(edits)

    nodes, written = list(dict.fromkeys(table.nodes)), unquoted(on["name"]).lower()
    if written in map(str.lower, table.sub_tables or [table.name]):
        return [(nodes, version(program.found["name"], on["name"]))]
    if written != table.name.lower():
        fault = f"trigger `{program.name}` is on `{written}`, which the nodes no longer have"
        raise RouteError(ErrorCode.UNSUPPORTED, fault)
    return [
        (nodes, version(quoted(f"{program.name}_{name}"), quoted(name)))
        for name in table.sub_tables
    ]
