"""Which shapes fail an audit, and the baseline of those that are already known."""

from collections.abc import Iterable, Mapping

from shardroute.jobs.audit import codes
from shardroute.jobs.audit.report import FORMAT, VERSION, Data, marks_of
from shardroute.jobs.audit.stored import opened
from shardroute.jobs.audit.tally import OTHER
from shardroute.model.routes import Kind
from shardroute.readers.text import read_chunks, source_name

BASELINE_FORMAT = "shardroute-baseline"
_LOSSES = frozenset(code for code in codes.FINDINGS if codes.harm_of([code]) is codes.Harm.LOSS)
# What each word of --fail-on stands for.
GATE_WORDS: dict[str, frozenset[str]] = {
    "default": _LOSSES | codes.ERRORS,
    "never": frozenset(),
    codes.ERROR: codes.ERRORS,
    **{
        str(code): frozenset([str(code)])
        for code in [*Kind, *sorted(codes.FINDINGS | codes.ERRORS)]
    },
}

Baseline = Mapping[str, frozenset[str]]  # the codes that are accepted, by shape id


def judge(report: Data, fail_on: frozenset[str], baseline: Baseline) -> None:
    """Add `gate` to a report, and to each shape the codes that it `fails` on and has `accepted`."""
    for shape in report["shapes"]:
        found = [mark["code"] for mark in marks_of(shape) if mark["code"] in fail_on]
        known = baseline.get(shape["id"], frozenset()) if shape["id"] != OTHER else frozenset()
        shape["fails"] = [code for code in found if code not in known]
        shape["accepted"] = [code for code in found if code in known]
    shapes = report["shapes"]
    report["gate"] = {
        "fail_on": sorted(fail_on),
        "failed": sum(bool(shape["fails"]) for shape in shapes),
        "accepted": sum(bool(shape["accepted"]) and not shape["fails"] for shape in shapes),
    }


def baseline_of(report: Data, fail_on: frozenset[str]) -> Data:
    """It holds no count, place or value, so it changes only when the shapes do."""
    shapes = []
    for shape in sorted(report["shapes"], key=lambda shape: shape["id"]):
        found = sorted(mark["code"] for mark in marks_of(shape))
        kept = [c for c in found if c in fail_on or codes.harm_of([c]) is not codes.Harm.NONE]
        if kept and shape["id"] != OTHER:
            shapes.append({"id": shape["id"], "sql": shape["sql"], "codes": kept})
    return {"format": BASELINE_FORMAT, "version": VERSION, "shapes": shapes}


def accepted_in(data: Data) -> Baseline:
    """A whole report will do as a baseline."""

    def codes_of(shape: Data) -> Iterable[str]:
        return shape["codes"] if "codes" in shape else [mark["code"] for mark in marks_of(shape)]

    return {shape["id"]: frozenset(codes_of(shape)) for shape in data["shapes"]}


def read_baseline(path: str) -> Baseline:
    with opened(read_chunks(path), source_name(path), "baseline", BASELINE_FORMAT, FORMAT) as data:
        return accepted_in(data)
