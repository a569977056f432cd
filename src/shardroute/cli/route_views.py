"""Routes as text and as JSON."""

# mypyc: compile

from typing import Final

from shardroute.cli import terminal
from shardroute.cli.terminal import one_line, safe
from shardroute.model.errors import RouteError
from shardroute.model.findings import Finding, FindingCode, Severity
from shardroute.model.predictions import Outcome
from shardroute.model.routes import ColumnRoute, Kind, Target
from shardroute.readers.scripts import Statement
from shardroute.route import Route
from shardroute.router import Params, Session
from shardroute.sql.bound import has_named_parameters
from shardroute.sql.scanner import scan

_SQL_WIDTH: Final = 200
_MAX_TARGETS: Final = 12
_MAX_VALUES: Final = 5
_KIND_COLOURS: Final = {
    Kind.SINGLE: "green",
    Kind.MULTI: "green",
    Kind.SCATTER: "yellow",
    Kind.DEFERRED: "cyan",
}
_ALARMS: Final = {
    FindingCode.MYCAT_MISSES_ROWS: "LOST ROWS",
    FindingCode.HINT_MISSES_ROWS: "LOST ROWS",
    FindingCode.MYCAT_MISPLACES_ROWS: "MISPLACED ROWS",
}


class RoutePrinter:
    def __init__(
        self, session: Session, positional: Params, named: Params, as_json: bool, explains: bool
    ) -> None:
        self.has_failed = False
        self._session: Final = session
        self._positional: Final = positional
        self._named: Final = named
        self._as_json: Final = as_json
        self._explains: Final = explains
        self._has_colour: Final = terminal.has_colour()
        self._is_first = True
        self._places: Final[dict[tuple[str, ...], list[str]]] = {}

    def print(self, statements: list[Statement], file: str) -> None:
        objects: list[bytes] = []
        lines: list[str] = []
        for statement in statements:
            result = self._route(statement.sql)
            if self._as_json:
                objects.append(terminal.json_line(self._object(statement, result)))
            else:
                self._add_lines(statement, result, file, lines)
        terminal.write_json_lines(objects)
        terminal.write_lines(lines)

    def _route(self, sql: str) -> Route | RouteError:
        try:
            params = self._positional
            if params is not None:
                scanned = scan(sql)
                params = (
                    self._named
                    if has_named_parameters(scanned)
                    else params
                    if scanned.parameters
                    else None
                )
            return self._session.route(sql, params)
        except RouteError as error:
            self.has_failed = True
            return error

    def _object(self, statement: Statement, route: Route | RouteError) -> object:
        if isinstance(route, RouteError):
            error: dict[str, object] = {"code": route.code, "message": route.message}
            if route.line is not None:
                error.update(line=statement.line + route.line - 1, column=route.column)
            return {"sql": statement.sql, "line": statement.line, "error": error}
        mycat = route.mycat
        fields: dict[str, object] = {
            "sql": statement.sql,
            "line": statement.line,
            "kind": route.kind,
            "nodes": route.nodes,
            "targets": [_target_object(target) for target in route.targets],
            "conditions": [_condition_object(pair) for pair in route.conditions],
            "reason": route.reason,
            "findings": [finding_object(finding) for finding in route.findings],
            "mycat": {"outcome": mycat.outcome, "nodes": mycat.nodes, "reason": mycat.reason},
        }
        if self._explains:
            fields["explain"] = route.explain()
        return fields

    def _add_lines(
        self, statement: Statement, route: Route | RouteError, file: str, lines: list[str]
    ) -> None:
        if not self._is_first:
            lines.append("")
        self._is_first = False
        sql = one_line(statement.sql, _SQL_WIDTH)
        lines.append(terminal.paint(sql, bold=True) if self._has_colour else sql)
        if isinstance(route, RouteError):
            label = self._label("error", "red")
            lines.append(
                f"{label}{route.code.value}: {safe(route.message)}{_where(statement, route, file)}"
            )
            return
        kind = route.kind
        summary = route.reason or "; ".join([_condition_text(pair) for pair in route.conditions])
        lines.append((self._label(kind, _KIND_COLOURS.get(kind, "blue")) + safe(summary)).rstrip())
        self._add_targets(route, statement.sql, lines)
        if self._explains:
            lines += ["", *["  " + safe(line) for line in route.explain().split("\n")]]
            return
        self._add_mycat(route, lines)
        for finding in route.findings:
            lines.append(finding_line(finding, self._has_colour))

    def _add_targets(self, route: Route, sql: str, lines: list[str]) -> None:
        targets = route.targets
        is_changed = any(target.sql != sql for target in targets)
        places = self._places.get(route.nodes) if len(targets) == len(route.nodes) else None
        if places is None:
            rows = [
                [safe(target.node), safe(target.host), safe(target.database)] for target in targets
            ]
            places = ["    " + line for line in terminal.aligned(rows)]
            if len(self._places) < 1024 and len(targets) == len(route.nodes):
                self._places[route.nodes] = places
        if is_changed:
            width = max([terminal.display_width(place) for place in places])
            for place, target in zip(places, targets, strict=True):
                lines.append(f"{terminal.pad(place, width)}  {one_line(target.sql, _SQL_WIDTH)}")
        elif len(places) > _MAX_TARGETS and not self._explains:
            lines += places[: _MAX_TARGETS - 2]
            lines.append(
                f"    and {len(places) - _MAX_TARGETS + 2} more, up to {safe(route.nodes[-1])}"
            )
        else:
            lines += places

    def _add_mycat(self, route: Route, lines: list[str]) -> None:
        mycat = route.mycat
        if mycat.outcome is Outcome.UNKNOWN:
            lines.append(f"{self._label('Mycat', 'magenta')}unknown: {safe(mycat.reason)}")
        elif mycat.outcome is Outcome.REJECTS:
            lines.append(f"{self._label('Mycat', 'magenta')}rejects it")
        elif mycat.nodes != route.nodes and route.kind is not Kind.LOCAL:
            lines.append(
                self._label("Mycat", "magenta") + safe(", ".join(mycat.nodes) or "no node")
            )

    def _label(self, label: str, colour: str) -> str:
        text = "  " + label.ljust(11)
        return terminal.paint(text, colour) if self._has_colour else text


def finding_object(finding: Finding) -> object:
    return {"code": finding.code, "severity": finding.severity, "message": finding.message}


def finding_line(finding: Finding, has_colour: bool) -> str:
    severity = finding.severity
    label = _ALARMS.get(finding.code) or severity
    line = f"  {label.ljust(10)} {finding.code}: {safe(finding.message)}"
    if not has_colour:
        return line
    return terminal.paint(line, terminal.severity_colour(severity), bold=severity is Severity.ERROR)


def _target_object(target: Target) -> object:
    return {
        "node": target.node,
        "host": target.host,
        "database": target.database,
        "tables": target.tables,
        "sql": target.sql,
    }


def _condition_object(pair: ColumnRoute) -> object:
    return {
        "table": pair.table,
        "column": pair.column,
        "values": pair.values,
        "ranges": pair.ranges,
        "nodes": pair.nodes,
    }


def _condition_text(pair: ColumnRoute) -> str:
    parts = [str(value) for value in pair.values[:_MAX_VALUES]]
    for low, high in pair.ranges[:_MAX_VALUES]:
        parts.append(
            f"up to {high}" if low is None else f"{low} on" if high is None else f"{low} to {high}"
        )
    more = len(pair.values) + len(pair.ranges) - len(parts)
    name = pair.column if "." in pair.column else f"{pair.table}.{pair.column}"
    return f"{name}: {', '.join(parts) or 'no key'}" + (f" and {more} more" if more else "")


def _where(statement: Statement, error: RouteError, file: str) -> str:
    line = statement.line + (error.line or 1) - 1
    parts = [safe(file), f"line {line}"] if file else [f"line {line}"] if error.line else []
    parts += [f"column {error.column}"] if error.column else []
    return f" ({', '.join(parts)})" if parts else ""
