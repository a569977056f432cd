"""An audit's report as one screen of text."""

import shutil

from shardroute.cli.terminal import aligned, one_line, paint, safe
from shardroute.jobs.audit import codes
from shardroute.jobs.audit.report import Data, marks_of

FILE_WORDS = {
    "sql": "script",
    "slow-log": "slow log",
    "general-log": "general log",
    "mybatis": "mapper",
}

_COLOURS = {"loss": "red", "refusal": "red", "scatter": "yellow", "warning": "cyan"}
_BAR_WIDTH = 24
_NODES = 8
_KEYS = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 2}f} ms"
    return f"{seconds:,.1f} s" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def summary(report: Data) -> str:
    files = ", ".join(counted(n, FILE_WORDS.get(form, form)) for form, n in report["files"].items())
    sizes = (
        f"{counted(report['statements'], 'statement')} of {counted(len(report['shapes']), 'shape')}"
    )
    return f"{sizes} in {files or 'no file'}"


def verdict(report: Data) -> str:
    gate = report["gate"]
    failing = sorted({code for shape in report["shapes"] for code in shape["fails"]})
    accepted = f" The baseline accepts {counted(gate['accepted'], 'shape')}." * bool(
        gate["accepted"]
    )
    if not failing:
        return f"Passed.{accepted}"
    return f"Failed: {counted(gate['failed'], 'shape')} with {', '.join(failing)}.{accepted}"


def problems_of(shape: Data) -> list[Data]:
    """A shape's marks that do harm or fail the gate, worst first."""
    return [
        mark
        for mark in marks_of(shape)
        if mark["code"] in shape["fails"] or codes.harm_of([mark["code"]]) is not codes.Harm.NONE
    ]


def lines(report: Data, top: int | None) -> list[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in report["kinds"].items())
    colour = "red" if report["gate"]["failed"] else "green"
    sections = [
        [paint(safe(summary(report)), bold=True), *([kinds] if kinds else [])],
        _shapes(report["shapes"], top),
        _nodes(report, None if top is None else _NODES),
        _tables(report["tables"], top),
        [paint(verdict(report), colour, bold=True)],
    ]
    return [line for section in sections if section for line in ["", *section]][1:]


def _shapes(shapes: list[Data], top: int | None) -> list[str]:
    """What fails the gate comes first, and what the baseline accepts last."""
    listed = [shape for shape in shapes if top is None or problems_of(shape)]
    listed.sort(key=lambda shape: 0 if shape["fails"] else 2 if shape["accepted"] else 1)
    width = max(60, shutil.get_terminal_size((100, 0)).columns) if top else 2100
    shown = [line for shape in listed[:top] for line in _shape(shape, width)]
    if top is not None and len(listed) > top:
        more = counted(len(listed) - top, "more shape")
        shown.append(paint(f"... and {more} to look at: use --top 0 or --format html", dim=True))
    return shown


def _shape(shape: Data, width: int) -> list[str]:
    marks = problems_of(shape) or shape["routes"]
    cause = next((mark for mark in marks if mark["code"] in shape["fails"]), marks[0])
    share = "" if cause["count"] == shape["count"] else f"{cause['count']:,} of "
    facts = [share + counted(shape["count"], "statement")]
    facts += [duration(cause["seconds"])] if cause["seconds"] else []
    facts += [f"fan-out {shape['fan_out']}"] if shape["fan_out"] else []
    facts += [f"also {mark['code']}" for mark in marks if mark is not cause]
    facts += ["accepted"] if shape["accepted"] and not shape["fails"] else []
    place = paint(safe(f"{cause['file']}:{cause['line']}"), dim=True)
    heading = paint(safe(cause["code"]), _COLOURS.get(shape["harm"]), bold=True)
    notes = [("why", cause["message"]), ("fix", cause["fix"])]
    return [
        f"{heading}  {safe(', '.join(facts))}  {place}",
        f"  {one_line(shape['sql'], width - 2)}",
        *[f"  {paint(label + ':', dim=True)} {safe(note)}" for label, note in notes if note],
    ]


def _nodes(report: Data, top: int | None) -> list[str]:
    loads = list(report["nodes"].items())
    most = max([load["statements"] for _, load in loads], default=0)
    if not most:
        return []
    hidden = 0 if top is None else max(0, len(loads) - top)
    if hidden:
        loads = sorted(loads, key=lambda item: -item[1]["statements"])[:top]
    rows = [["node", "statements", "scatters", f"skew {report['skew']:.2f}"]]
    for node, load in loads:
        bar = "#" * -(-_BAR_WIDTH * load["statements"] // most)
        rows.append([safe(node), f"{load['statements']:,}", f"{load['scatters']:,}", bar])
    return _listing(rows, [1, 2], hidden, "quieter node")


def _tables(tables: Data, top: int | None) -> list[str]:
    rows = [["table", "statements", "scatters", "skew", "hottest keys"]]
    for name, table in list(tables.items())[:top]:
        hot = [key for key in table["hot_keys"][:_KEYS] if key["count"] > 1]
        keys = ", ".join(f"{one_line(key['key'], 20)} ({key['count']:,})" for key in hot)
        skew = f"{table['skew']:.2f}" if table["skew"] else ""
        rows.append([safe(name), f"{table['statements']:,}", f"{table['scatters']:,}", skew, keys])
    return _listing(rows, [1, 2, 3], len(tables) + 1 - len(rows), "quieter table") if tables else []


def _listing(rows: list[list[str]], right: list[int], hidden: int, noun: str) -> list[str]:
    heading, *rest = aligned(rows, right)
    more = [paint(f"... and {counted(hidden, noun)}", dim=True)] if hidden else []
    return [paint(heading, bold=True), *rest, *more]
