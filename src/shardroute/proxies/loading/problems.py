"""Gathering a config's faults, so that one of them hides no other."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from shardroute.model.findings import Severity
from shardroute.model.layout import ConfigLine, Problem
from shardroute.model.spelling import nearest


class LoadError(Exception):
    """Stops the reading of one element, and with it the tables that need that element."""

    def __init__(
        self,
        code: str,
        source: ConfigLine,
        message: str,
        fix: str,
        severity: Severity = Severity.ERROR,
    ) -> None:
        super().__init__(message)
        self.problem = Problem(code, severity, source, message, fix)


class Problems:
    def __init__(self) -> None:
        self._tables: dict[Problem, dict[tuple[str, str], None]] = {}
        self._recent: list[Problem] = []

    def all(self) -> tuple[Problem, ...]:
        return tuple(each._replace(tables=tuple(tables)) for each, tables in self._tables.items())

    def add(self, problem: Problem) -> Problem:
        self._tables.setdefault(problem, {})
        self._recent.append(problem)
        return problem

    def error(self, code: str, source: ConfigLine, message: str, fix: str) -> Problem:
        return self.add(Problem(code, Severity.ERROR, source, message, fix))

    def warn(self, code: str, source: ConfigLine, message: str, fix: str) -> None:
        self.add(Problem(code, Severity.WARNING, source, message, fix))

    def note(self, code: str, source: ConfigLine, message: str, fix: str) -> None:
        self.add(Problem(code, Severity.INFO, source, message, fix))

    def duplicate(self, what: str, source: ConfigLine, first: ConfigLine) -> Problem:
        message = f"{what} is defined twice, first on line {first.line}"
        return self.error("duplicate-name", source, message, "Remove or rename one of them.")

    @contextmanager
    def gather(self) -> Iterator[list[Problem]]:
        """The problems that are added meanwhile."""
        found: list[Problem] = []
        self._recent = found
        yield found
        self._recent = []

    def charge(self, schema: str, table: str, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self._tables[problem][schema, table] = None


def undefined(kind: str, name: str, source: ConfigLine, known: Iterable[str]) -> LoadError:
    """`kind` is "rule", "function", "node" or "host"."""
    near = nearest(name, known)
    fix = f"Did you mean {near}?" if near else f"Define it, or name another {kind}."
    return LoadError(f"undefined-{kind}", source, f"{kind} {name!r} is not defined", fix)
