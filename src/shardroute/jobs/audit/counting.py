"""Route one batch of a log or a script, and count what happens. Every statement passes here."""

# mypyc: compile

from typing import Final

from shardroute.jobs.audit import codes
from shardroute.jobs.audit.following import LogFollower, SessionState
from shardroute.jobs.audit.loads import Loads
from shardroute.jobs.audit.naming import ShapeName, ShapeNamer, printable
from shardroute.jobs.audit.tally import Mark, Shape, Tally
from shardroute.model.errors import RouteError
from shardroute.model.findings import Finding
from shardroute.model.predictions import is_blind
from shardroute.model.routes import Kind
from shardroute.readers.entries import EntryBatch
from shardroute.readers.templates import SourceLine
from shardroute.route import resolution_of
from shardroute.router import Router

_LOCAL: Final = Kind.LOCAL


class Count:
    """A Mark while it is being counted."""

    def __init__(self, line: int, message: str, fix: str, is_unlikely: bool = False) -> None:
        self.line: Final = line
        self.message: Final = message
        self.fix: Final = fix
        self.is_unlikely: Final = is_unlikely
        self.statements = 0
        self.microseconds = 0

    def add(self, times: int, microseconds: int) -> None:
        self.statements += times
        self.microseconds += microseconds


class ShapeCount:
    def __init__(self, name: ShapeName, line: int) -> None:
        self.name: Final = name
        self.line: Final = line
        self.widest = 0
        self.unpredicted = 0
        self.counts: Final[dict[object, Count]] = {}
        self.unlikely: Final[dict[object, Count]] = {}

    def summed(self, file: str) -> Shape:
        shape = Shape(self.name.sql, SourceLine(file, self.line), self.widest, self.unpredicted)
        for code, n in [*self.counts.items(), *self.unlikely.items()]:
            words = printable(n.message), n.fix or codes.fix_for(str(code))
            places = [SourceLine(file, n.line)]
            shape.mark(str(code), Mark(n.statements, n.microseconds, *words, places, n.is_unlikely))
        return shape


class BatchCounter:
    def __init__(self, router: Router, follower: LogFollower, namer: ShapeNamer) -> None:
        self._layout: Final = router.layout
        self._follower: Final = follower
        self._namer: Final = namer
        self._by_shape: dict[str, ShapeCount] = {}
        self._by_id: dict[str, ShapeCount] = {}
        self._loads = Loads(router.layout)

    def count(self, file: str, batch: EntryBatch, state: SessionState) -> Tally:
        follower = self._follower
        follower.resume(state)
        has_faults, has_repeats = bool(batch.faults), bool(batch.repeats)
        for at, text in enumerate(batch.texts):
            line, microseconds = batch.lines[at], batch.microseconds[at]
            context = batch.contexts[at]
            if context is not None:
                follower.enter(context)
            if has_faults and at in batch.faults:
                name = self._namer.of_invalid(text)
                self._count_error(name, batch.faults[at], line, 1, microseconds)
            elif self._count(text, line, batch.repeats[at] if has_repeats else 1, microseconds):
                follower.after_change(context is not None)
        tally = self._loads.summed()
        tally.shapes = {key: shape.summed(file) for key, shape in self._by_id.items()}
        self._by_shape, self._by_id, self._loads = {}, {}, Loads(self._layout)
        return tally

    def _count(self, text: str, line: int, times: int, microseconds: int) -> bool:
        """Whether the statement may have changed the session."""
        try:
            route = self._follower.route(text)
            resolution = resolution_of(route)
            kind, findings = resolution.kind(), route.findings
        except Exception as error:
            refusal = codes.as_refusal(error)
            name = self._namer.of_text(text, refusal)
            self._count_error(name, refusal, line, times, microseconds)
            return True
        scanned = resolution.bound.scan
        key = self._namer.hinted_shape(scanned) if scanned.hints else scanned.shape
        shape = self._by_shape.get(key)
        if shape is None:
            shape = self._by_shape[key] = self._shape(self._namer.of_shape(key), line)
        count = shape.counts.get(kind)
        if count is None:
            reason = resolution.reason()
            count = shape.counts[kind] = Count(
                line, str(reason or ""), reason.fix if reason else ""
            )
        count.add(times, microseconds)
        for finding in findings:
            self._count_of(shape, finding, text, line).add(times, microseconds)
        if is_blind(route.prediction):
            shape.unpredicted += times
        shape.widest = max(shape.widest, self._loads.add(resolution, kind, times, microseconds))
        return kind is _LOCAL and resolution.change() is not None

    def _count_of(self, shape: ShapeCount, finding: Finding, text: str, line: int) -> Count:
        counts = shape.unlikely if finding.is_unlikely else shape.counts
        count = counts.get(finding.code)
        if count is None:
            message = codes.finding_message(finding, self._layout.proxy.title, text)
            count = counts[finding.code] = Count(line, message, finding.fix, finding.is_unlikely)
        return count

    def _count_error(
        self, name: ShapeName, error: RouteError, line: int, times: int, microseconds: int
    ) -> None:
        shape = self._shape(name, line)
        for code in (codes.ERROR, error.code):
            shape.counts.setdefault(code, Count(line, error.summary, "")).add(times, microseconds)

    def _shape(self, name: ShapeName, line: int) -> ShapeCount:
        shape = self._by_id.get(name.id)
        if shape is None:
            shape = self._by_id[name.id] = ShapeCount(name, line)
        return shape
