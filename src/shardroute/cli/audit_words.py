"""What every form of an audit's report says in the same words."""

from collections.abc import Iterator
from typing import NamedTuple

from shardroute.jobs.audit.codes import Harm
from shardroute.jobs.audit.gate import ACCEPTED, FAILS
from shardroute.jobs.audit.report import Data, harm_of_mark, marks_of
from shardroute.model.wording import counted
from shardroute.readers.formats import CODE, LOGS, Format
from shardroute.readers.templates import Unreadable

SEE_THE_LOG = "To check that SQL too, audit the log of your tests."

_FILE_NOUNS: dict[str, str] = {
    Format.SCRIPT: "script",
    Format.SLOW_LOG: "slow log",
    Format.GENERAL_LOG: "general log",
    Format.PROXY_LOG: "proxy log",
    Format.LISTING: "show @@sql listing",
    Format.INTERCEPTOR: "interceptor file",
    Format.MAPPER: "mapper",
    Format.JAVA: "Java file",
}
_UNREAD_NOUNS: dict[str, str] = {
    Unreadable.EXAMPLE: "Example class use",
    Unreadable.WRAPPER: "wrapper",
    Unreadable.PROVIDER: "provider",
    Unreadable.JPQL: "JPQL statement",
    Unreadable.GENERATED: "base mapper or repository interface",
    Unreadable.JDBC: "JDBC call",
    Unreadable.PASTED: "${…} clause",
    Unreadable.FILE: "other file",
}


class Occurrence(NamedTuple):
    """One problem of one shape, in one place."""

    shape: Data
    mark: Data
    place: Data

    @property
    def fails(self) -> bool:
        return bool(self.place["gate"] == FAILS)

    @property
    def is_accepted(self) -> bool:
        return bool(self.place["gate"] == ACCEPTED)

    def description(self) -> str:
        """In lines: what is wrong, with which SQL, and what to do."""
        subject = self.place["statement"] or f"shape {self.shape['id']}"
        lines = [f"{subject}: {self.mark['message'] or self.mark['code']}", self.shape["sql"]]
        return "\n".join([*lines, f"Fix: {self.mark['fix']}"] if self.mark["fix"] else lines)


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 2}f} ms"
    return f"{seconds:,.1f} s" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def summary(report: Data) -> str:
    files = ", ".join(counted(n, _FILE_NOUNS.get(f, f)) for f, n in report["files"].items())
    shapes = counted(len(report["shapes"]), "shape")
    return f"{counted(report['statements'], 'statement')} of {shapes} in {files or 'no file'}"


def blind_spots(report: Data) -> list[str]:
    """What the verdict does not cover."""
    unknown = counted(report["unknown_predictions"], "shape")
    spots = [f"The prediction of {report['proxy']}'s own route is unknown for {unknown}."]
    unread = report["unread"]
    if kinds := [
        counted(unread[kind], noun) for kind, noun in _UNREAD_NOUNS.items() if kind in unread
    ]:
        spots.append(f"Not read: {', '.join(kinds)}. {SEE_THE_LOG}")
    return spots


def notices(report: Data) -> list[str]:
    return report["notices"] + [  # type: ignore[no-any-return]
        f"{gap['file']}: no statement was found in this log: is its format one that is read, and "
        "does a proxy log at DEBUG or with sql-show?"
        for gap in report["unread_places"]
        if gap["kind"] == Unreadable.LOG
    ]


def verdict(report: Data) -> str:
    gate = report["gate"]
    failing = sorted({code for shape in report["shapes"] for code in shape[FAILS]})
    causes = [f"{counted(gate['failed'], 'shape')} with {', '.join(failing)}"] if failing else []
    if gate["unread"]:
        logs = counted(report["unread"].get(Unreadable.LOG, 0), "log")
        causes.append(
            f"nothing was read from {logs}" if report["statements"] else "nothing was read"
        )
    result = f"Failed: {'; '.join(causes)}." if causes else "Passed."
    accepted = counted(gate["accepted"], "shape")
    return f"{result} The baseline accepts {accepted}." if gate["accepted"] else result


def has_traffic(report: Data) -> bool:
    """Statements in source code tell nothing of how often they run."""
    return CODE.isdisjoint(report["files"]) or not LOGS.isdisjoint(report["files"])


def new_failures_first(shapes: list[Data]) -> list[Data]:
    """Then the rest that do harm, then what the baseline accepts, then the harmless."""

    def turn(shape: Data) -> int:
        return 0 if shape[FAILS] else 2 if shape[ACCEPTED] else 1 if problems_of(shape) else 3

    return sorted(shapes, key=turn)


def problems_of(shape: Data) -> list[Data]:
    """A shape's marks that fail the gate, then those that do harm."""
    gated = shape[FAILS] + shape[ACCEPTED]
    marks = [m for m in marks_of(shape) if m["code"] in gated or harm_of_mark(m) is not Harm.NONE]
    return sorted(marks, key=lambda mark: mark["code"] not in shape[FAILS])


def places_of(mark: Data) -> list[Data]:
    """Those that fail come first."""
    return sorted(mark["places"], key=lambda place: place["gate"] != FAILS)


def occurrences(report: Data) -> Iterator[Occurrence]:
    for shape in new_failures_first(report["shapes"]):
        for mark in problems_of(shape):
            yield from (Occurrence(shape, mark, place) for place in places_of(mark))
