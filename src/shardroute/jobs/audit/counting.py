"""Route one batch of statements and count what happens. Every statement passes through here."""

# mypyc: compile

import datetime as dt
from typing import Final, cast

from shardroute.jobs.audit import codes
from shardroute.jobs.audit.loads import Loads
from shardroute.jobs.audit.naming import HINT, Name, Namer, printable
from shardroute.jobs.audit.tally import Mark, Shape, Tally
from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.findings import Finding
from shardroute.model.routes import Kind
from shardroute.planning.catalog import Definitions
from shardroute.readers.entries import NO_TIME, WALL_CLOCK, Batch, Context
from shardroute.route import Route, resolution_of
from shardroute.router import Router, Session
from shardroute.sql.lexer import statement_start
from shardroute.sql.scanner import Scan, scan

_MAX_CACHED_CHARACTERS: Final = 2 * 1024 * 1024
_MAX_CACHED_DATABASES: Final = 4096
_EPOCH: Final = dt.datetime(1970, 1, 1)
_LOCAL: Final = Kind.LOCAL
_BRANCHING: Final = "with some of its <if> or <choose> branches: "


class Count:
    def __init__(self, line: int, message: str, fix: str) -> None:
        self.line: Final = line
        self.message: Final = message
        self.fix: Final = fix
        self.statements = 0
        self.microseconds = 0

    def add(self, microseconds: int) -> None:
        self.statements += 1
        self.microseconds += microseconds


class ShapeCount:
    def __init__(self, name: Name, line: int) -> None:
        self.name: Final = name
        self.line: Final = line
        self.widest = 0
        self.counts: Final[dict[object, Count]] = {}

    def first(self, code: str, line: int, message: str, fix: str = "") -> Count:
        count = Count(line, printable(message), fix or codes.fix_for(code))
        self.counts[code] = count
        return count

    def summed(self, file: str) -> Shape:
        marks = {
            str(code): Mark(n.statements, n.microseconds, file, n.line, n.message, n.fix)
            for code, n in self.counts.items()
        }
        return Shape(self.name.sql, file, self.line, self.widest, marks)


class Follower:
    """Puts a session into the database and the time of each log entry."""

    def __init__(self, router: Router) -> None:
        self.session: Final[Session] = router.session(physical_names=True)
        self._default: Final = router.schema
        self._has_own_time: Final = self.session.now is not None
        self._schemas: Final[dict[str, str]] = {}
        self._database: str | None = None
        self._time = NO_TIME
        self._offset = WALL_CLOCK
        self._zone = dt.UTC

    def resume(self, schema: str, definitions: Definitions) -> None:
        self.session.resume(schema, definitions)
        self.forget_database()
        self._set_time(NO_TIME, WALL_CLOCK)

    def forget_database(self) -> None:
        """Call it after a statement that may have been USE."""
        self._database = None

    def enter(self, context: object) -> None:
        database, time, offset = cast(Context, context)
        if self._database is None or database != self._database:
            self._database = database
            self.session.resume(self._schema_of(database), self.session.catalog.definitions)
        if time != self._time or offset != self._offset:
            self._set_time(time, offset)

    def _schema_of(self, database: str) -> str:
        """Its logical name, so that all of a schema's databases share their plans."""
        schema = self._schemas.get(database)
        if schema is None:
            try:
                schema = self.session.catalog.schema_named(database or self._default).name
            except RouteError:
                schema = database
            if len(self._schemas) < _MAX_CACHED_DATABASES:
                self._schemas[database] = schema
        return schema

    def _set_time(self, time: int, offset: int) -> None:
        if not self._has_own_time:
            try:
                self.session.now = None if time == NO_TIME else self._moment(time, offset)
            except (OverflowError, ValueError, OSError):
                self.session.now = None
        self._time, self._offset = time, offset

    def _moment(self, time: int, offset: int) -> dt.datetime:
        if offset == WALL_CLOCK:
            return _EPOCH + dt.timedelta(0, time)
        if offset != self._offset or self._time == NO_TIME:
            self._zone = dt.timezone(dt.timedelta(0, offset))
        return dt.datetime.fromtimestamp(time, self._zone)


class BatchCounter:
    def __init__(self, router: Router) -> None:
        self._layout: Final = router.layout
        self._follower: Final = Follower(router)
        self._route: Final = self._follower.session.route
        self._namer: Final = Namer(router.layout)
        self._names: Final[dict[str, Name]] = {}  # by the scanner's shape
        self._cached_characters = 0
        self._by_shape: dict[str, ShapeCount] = {}
        self._by_id: dict[str, ShapeCount] = {}
        self._loads = Loads(router.layout)
        self._caveat = ""

    def count(self, file: str, batch: Batch, schema: str, definitions: Definitions) -> Tally:
        follower = self._follower
        follower.resume(schema, definitions)
        is_plain = not batch.faults and not batch.variants
        for at, text in enumerate(batch.texts):
            line, microseconds, context = (
                batch.lines[at],
                batch.microseconds[at],
                batch.contexts[at],
            )
            if context is not None:
                follower.enter(context)
            if is_plain:
                self._count(text, line, microseconds)
            elif at in batch.faults:
                self._count_error(
                    self._namer.of_invalid(text), batch.faults[at], line, microseconds
                )
            else:
                self._count(self._worst(batch.variants.get(at, [text])), line, microseconds)
                self._caveat = ""
        return self._summed(file)

    def _summed(self, file: str) -> Tally:
        tally = self._loads.summed()
        tally.shapes = {key: shape.summed(file) for key, shape in self._by_id.items()}
        self._by_shape, self._by_id, self._loads = {}, {}, Loads(self._layout)
        return tally

    def _count(self, text: str, line: int, microseconds: int) -> None:
        try:
            route: Route = self._route(text)
            resolution = resolution_of(route)
            kind, findings = resolution.kind(), route.findings
        except Exception as error:
            self._follower.forget_database()
            refusal = _as_refusal(error)
            self._count_error(self._name_refused(text, refusal), refusal, line, microseconds)
            return
        if kind is _LOCAL and resolution.change() is not None:
            self._follower.forget_database()
        key = _cache_key(resolution.bound.scan)
        shape = self._by_shape.get(key)
        if shape is None:
            shape = self._by_shape[key] = self._shape(self._name(key), line)
        count = shape.counts.get(kind)
        if count is None:
            reason = resolution.reason()
            message, fix = (self._caveat + str(reason), reason.fix) if reason else ("", "")
            count = shape.first(kind, line, message, fix)
        count.add(microseconds)
        for finding in findings:
            (shape.counts.get(finding.code) or self._first(shape, finding, line)).add(microseconds)
        shape.widest = max(shape.widest, self._loads.add(resolution, kind, microseconds))

    def _first(self, shape: ShapeCount, finding: Finding, line: int) -> Count:
        message = self._caveat + codes.finding_message(finding)
        return shape.first(finding.code, line, message, finding.fix)

    def _count_error(self, name: Name, error: RouteError, line: int, microseconds: int) -> None:
        shape = self._shape(name, line)
        for code in (codes.ERROR, error.code):
            count = shape.counts.get(code)
            if count is None:
                count = shape.first(code, line, self._caveat + error.summary)
            count.add(microseconds)

    def _shape(self, name: Name, line: int) -> ShapeCount:
        shape = self._by_id.get(name.id)
        if shape is None:
            shape = self._by_id[name.id] = ShapeCount(name, line)
        return shape

    def _name(self, key: str) -> Name:
        name = self._names.get(key)
        if name is None:
            self._cached_characters += len(key) + 200  # an entry's own size
            if self._cached_characters > _MAX_CACHED_CHARACTERS:
                self._names.clear()
                self._cached_characters = 0
            name = self._names[key] = self._namer.of_shape(key)
        return name

    def _name_refused(self, text: str, error: RouteError) -> Name:
        if error.code is not ErrorCode.SYNTAX and error.code is not ErrorCode.TOO_LARGE:
            try:
                return self._name(_cache_key(scan(text)))
            except RouteError:
                pass
        return self._namer.of_invalid(text)

    def _worst(self, variants: list[str]) -> str:
        """Of a template's texts, the first that does most harm. Those that are no SQL never run."""
        if len(variants) == 1:
            return variants[0]
        ranks = [self._rank(text) for text in variants]
        worst = min(ranks)
        valid = {rank for rank in ranks if rank[0] <= codes.Harm.NONE}
        self._caveat = _BRANCHING if len(valid) > 1 else ""
        return variants[ranks.index(worst)]

    def _rank(self, text: str) -> tuple[int, int]:
        try:
            route: Route = self._route(text)
            harm = codes.harm_of([route.kind, *[finding.code for finding in route.findings]])
            return int(harm), codes.KINDS_WORST_FIRST.index(route.kind)
        except Exception as error:
            is_sql = _as_refusal(error).code is not ErrorCode.SYNTAX
            return int(codes.Harm.REFUSAL if is_sql else codes.Harm.NONE + 1), 0


def _cache_key(scanned: Scan) -> str:
    return HINT + scanned.shape if scanned.hints and _leads_with_hint(scanned) else scanned.shape


def _leads_with_hint(scanned: Scan) -> bool:
    return scanned.hints[0] == statement_start(scanned.codes, 0)


def _as_refusal(error: Exception) -> RouteError:
    """A fault in the router must not cost a long run its other statements."""
    if isinstance(error, RouteError):
        return error
    message = f"shardroute failed on it with {type(error).__name__}: please report this"
    return RouteError(ErrorCode.UNSUPPORTED, message)
