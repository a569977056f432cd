"""Which shapes fail an audit."""

from collections.abc import Iterable
from typing import NamedTuple

from shardroute.jobs.audit import codes
from shardroute.jobs.audit.baselines import Baseline
from shardroute.jobs.audit.report import Data, is_unlikely, marks_of
from shardroute.model.routes import Kind
from shardroute.readers.templates import Unreadable

DEFAULT = "default"
FAILS, ACCEPTED = "fails", "accepted"

_LOSSES = frozenset(code for code in codes.FINDINGS if codes.harm_of(code) is codes.Harm.LOSS)
# What each word of --fail-on stands for.
GATE_WORDS: dict[str, frozenset[str]] = {
    DEFAULT: _LOSSES | codes.ERRORS,
    "never": frozenset(),
    codes.ERROR: codes.ERRORS,
    **{
        str(code): frozenset([str(code)])
        for code in [*Kind, *sorted(codes.FINDINGS | codes.ERRORS)]
    },
}


class Gate(NamedTuple):
    fail_on: frozenset[str]
    named: frozenset[str]  # those that fail even as a warning, since they were asked for by name

    @classmethod
    def of_words(cls, words: Iterable[str]) -> "Gate":
        given = set(words)
        fail_on = frozenset(code for word in given for code in GATE_WORDS[word])
        return cls(fail_on, fail_on & given)

    def stops(self, mark: Data) -> bool:
        return mark["code"] in (self.named if is_unlikely(mark) else self.fail_on)


def judge(report: Data, gate: Gate, baseline: Baseline) -> None:
    """Add `gate` to a report and to each place, and `fails` and `accepted` to each shape."""
    shapes = report["shapes"]
    for shape in shapes:
        shape[FAILS], shape[ACCEPTED] = [], []
        for mark in marks_of(shape):
            for place in mark["places"]:
                place["gate"] = None
                if gate.stops(mark):
                    place["gate"] = ACCEPTED if baseline.accepts(shape, mark, place) else FAILS
            if gate.stops(mark):
                has_failed = any(place["gate"] == FAILS for place in mark["places"])
                shape[FAILS if has_failed else ACCEPTED].append(mark["code"])
    failed = sum(bool(shape[FAILS]) for shape in shapes)
    is_unread = bool(gate.fail_on) and has_unread_input(report)
    report["gate"] = {
        "fail_on": [
            code
            for code in sorted(gate.fail_on)
            if code in report["findings"] or not codes.is_about_another_proxy(code, report["proxy"])
        ],
        "failed": failed,
        "accepted": sum(bool(shape[ACCEPTED]) and not shape[FAILS] for shape in shapes),
        "unread": is_unread,
        "passed": not failed and not is_unread,
    }


def has_unread_input(report: Data) -> bool:
    """Whether nothing was read at all, or nothing of some log."""
    is_empty = not report["statements"] and not report["server_entries"]
    return is_empty or Unreadable.LOG in report["unread"]
