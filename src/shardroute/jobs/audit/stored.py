"""Read back what an audit has stored."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from shardroute.jobs.audit import codes
from shardroute.jobs.audit.naming import printable
from shardroute.jobs.audit.report import FORMAT, MICROSECONDS, VERSION, Data, is_unlikely, marks_of
from shardroute.jobs.audit.tally import HotKeys, Mark, Shape, TableLoad, Tally
from shardroute.model.errors import InputError
from shardroute.readers.templates import Gap, SourceLine, Unreadable


@contextmanager
def opened(
    chunks: Iterable[str], name: str, what: str, newest: Mapping[str, int]
) -> Iterator[Data]:
    """A stored file's data, given the newest version of each format that it may have.

    A fault that comes of its contents is raised as InputError.
    """
    try:
        data = json.loads("".join(chunks))
    except json.JSONDecodeError as error:
        raise InputError(f"this is no {what}: {error.msg}", name, error.lineno) from None
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or str(data.get("format")) not in newest:
        raise InputError(f"this is no {what} that shardroute wrote", name)
    known = newest[data["format"]]
    if data.get("version") not in range(1, known + 1):
        versions = f"format version {data.get('version')}, and this shardroute reads up to {known}"
        raise InputError(f"this {what} has {versions}: upgrade, or write it again", name)
    try:
        yield data
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(f"this {what} is damaged: write it again", name) from None


def read_report(chunks: Iterable[str], name: str) -> Tally:
    with opened(chunks, name, "audit report", {FORMAT: VERSION}) as data:
        nodes = data["nodes"].items()
        return Tally(
            shapes={_text(shape["id"]): _shape(shape) for shape in data["shapes"]},
            tables={name: _table(table) for name, table in data["tables"].items()},
            statements=Counter({node: _count(load["statements"]) for node, load in nodes}),
            scatters=Counter({node: _count(load["scatters"]) for node, load in nodes}),
            microseconds=Counter({node: _microseconds(load) for node, load in nodes}),
            files=_counts(data["files"]),
            notices=[_text(notice) for notice in data["notices"]],
            gaps=[
                Gap(Unreadable(gap["kind"]), _text(gap["file"]), _count(gap["line"]))
                for gap in data.get("unread_places", [])
            ],
            own_entries=_count(data.get("server_entries", 0)),
            proxy=_text(data.get("proxy", "")),
        )


def _shape(shape: Data) -> Shape:
    marks = {
        _text(mark["code"]): Mark(
            _count(mark["count"], least=1),
            _microseconds(mark),
            _text(mark["message"]),
            _text(mark["fix"]),
            [_place(place) for place in mark.get("places") or [mark]],
            is_unlikely(mark),
        )
        for mark in marks_of(shape)
    }
    if marks.keys().isdisjoint(codes.KINDS_WORST_FIRST):
        raise ValueError
    # A report that does not say what was predicted vouches for nothing.
    unpredicted = shape.get("unknown_predictions", shape["count"])
    counts = _count(shape["fan_out"] or 0), _count(unpredicted)
    return Shape(_text(shape["sql"]), _place(shape), *counts, marks)


def _place(place: Data) -> SourceLine:
    names = _text(place.get("owner", "")), _text(place.get("statement", ""))
    return SourceLine(_text(place["file"]), _count(place["line"]), *names)


def _table(table: Data) -> TableLoad:
    keys: dict[object, int] = {_text(hot["key"]): _count(hot["count"]) for hot in table["hot_keys"]}
    return TableLoad(
        table["key"] and _text(table["key"]),
        _count(table["statements"]),
        _count(table["scatters"]),
        _counts(table["nodes"]),
        HotKeys(keys, dict(keys), _count(table["hot_keys_error"])),
    )


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return printable(value)


def _count(value: Any, least: int = 0) -> int:
    if not isinstance(value, int) or not least <= value < 2**63:
        raise ValueError
    return value


def _counts(counts: Data) -> Counter[str]:
    return Counter({name: _count(count) for name, count in counts.items()})


def _microseconds(timed: Data) -> int:
    return _count(round(float(timed["seconds"]) * MICROSECONDS))
