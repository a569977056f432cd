"""An audit's report as one screen of text."""

import shutil
import textwrap

from shardroute.cli import audit_words
from shardroute.cli.audit_words import duration, problems_of
from shardroute.cli.terminal import aligned, one_line, paint, safe
from shardroute.jobs.audit.report import Data
from shardroute.model.wording import counted, some_of

_COLOURS = {"loss": "red", "refusal": "red", "scatter": "yellow", "warning": "cyan"}
_BAR_WIDTH = 24
_NODES = 8
_KEYS = 3
_STATEMENTS = 3
_FAILURES = 50
_FAILING_SQL = 200


def lines(report: Data, top: int | None) -> list[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in report["kinds"].items())
    head = [paint(safe(audit_words.summary(report)), bold=True), *([kinds] if kinds else [])]
    colour = "green" if report["gate"]["passed"] else "red"
    has_traffic = audit_words.has_traffic(report)
    sections = [
        head,
        _shapes(report["shapes"], top),
        _nodes(report, None if top is None else _NODES) if has_traffic else [],
        _tables(report["tables"], top) if has_traffic else [],
        [*audit_words.blind_spots(report), paint(audit_words.verdict(report), colour, bold=True)],
    ]
    return [line for section in sections if section for line in ["", *section]][1:]


def outcome_lines(report: Data) -> list[str]:
    """A line for each failure, and the verdict: what a CI log needs if the report is elsewhere."""
    failures = [found for found in audit_words.occurrences(report) if found.fails]
    shown = [
        f"{_where(place, shape)}: {mark['code']}: {one_line(shape['sql'], _FAILING_SQL)}"
        for shape, mark, place in failures[:_FAILURES]
    ]
    if len(failures) > _FAILURES:
        shown.append(f"... and {counted(len(failures) - _FAILURES, 'more failure')}")
    return [*shown, *audit_words.blind_spots(report), audit_words.verdict(report)]


def _where(place: Data, shape: Data) -> str:
    return f"{place['file']}:{place['line']} ({place['statement'] or shape['id']})"


def _shapes(shapes: list[Data], top: int | None) -> list[str]:
    listed = audit_words.new_failures_first([s for s in shapes if top is None or problems_of(s)])
    width = max(60, shutil.get_terminal_size((100, 0)).columns) if top else 2100
    shown = [line for shape in listed[:top] for line in _shape(shape, width)]
    if top is not None and len(listed) > top:
        more = counted(len(listed) - top, "more shape")
        shown.append(paint(f"... and {more} to look at: use --top 0 or --format html", dim=True))
    return shown


def _shape(shape: Data, width: int) -> list[str]:
    cause, *others = problems_of(shape) or shape["routes"]
    share = "" if cause["count"] == shape["count"] else f"{cause['count']:,} of "
    facts = [share + counted(shape["count"], "statement")]
    facts += [duration(cause["seconds"])] if cause["seconds"] else []
    facts += [f"fan-out {shape['fan_out']}"] if shape["fan_out"] else []
    facts += [f"also {mark['code']}" for mark in others]
    facts += ["accepted"] if shape["accepted"] and not shape["fails"] else []
    places = audit_words.places_of(cause)
    place = paint(safe(f"{places[0]['file']}:{places[0]['line']}"), dim=True)
    heading = paint(safe(cause["code"]), _COLOURS.get(shape["harm"]), bold=True)
    alike = [p["statement"] for p in places if p["statement"] and p["gate"] == places[0]["gate"]]
    notes = [("in", some_of(alike, _STATEMENTS)), ("why", cause["message"]), ("fix", cause["fix"])]
    return [
        f"{heading}  {safe(', '.join(facts))}  {place}",
        f"  {one_line(shape['sql'], width - 2)}",
        *[line for label, note in notes if note.strip() for line in _note(label, note, width)],
    ]


def _note(label: str, note: str, width: int) -> list[str]:
    indent = " " * len(f"  {label}: ")
    first, *rest = textwrap.wrap(
        safe(note), width - len(indent), break_long_words=False, break_on_hyphens=False
    )
    return [f"  {paint(label + ':', dim=True)} {first}", *[indent + line for line in rest]]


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
        keys = ", ".join(f"{one_line(key['key'], 24)} ({key['count']:,})" for key in hot)
        skew = f"{table['skew']:.2f}" if table["skew"] else ""
        rows.append([safe(name), f"{table['statements']:,}", f"{table['scatters']:,}", skew, keys])
    return _listing(rows, [1, 2, 3], len(tables) + 1 - len(rows), "quieter table") if tables else []


def _listing(rows: list[list[str]], right: list[int], hidden: int, noun: str) -> list[str]:
    heading, *rest = aligned(rows, right)
    more = [paint(f"... and {counted(hidden, noun)}", dim=True)] if hidden else []
    return [paint(heading, bold=True), *rest, *more]
