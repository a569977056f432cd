"""Read back what an audit has stored."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from shardroute.jobs.audit import codes
from shardroute.jobs.audit.naming import printable
from shardroute.jobs.audit.report import FORMAT, MICROSECONDS, VERSION, Data, marks_of
from shardroute.jobs.audit.tally import HotKeys, Mark, Shape, TableLoad, Tally
from shardroute.model.errors import InputError


@contextmanager
def opened(chunks: Iterable[str], name: str, what: str, *formats: str) -> Iterator[Data]:
    """A stored file's data. A fault that comes of its contents is raised as InputError."""
    try:
        data = json.loads("".join(chunks))
    except json.JSONDecodeError as error:
        raise InputError(f"this is no {what}: {error.msg}", name, error.lineno) from None
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or data.get("format") not in formats:
        raise InputError(f"this is no {what} that shardroute wrote", name)
    if data.get("version") != VERSION:
        versions = f"format version {data.get('version')}, and this shardroute reads {VERSION}"
        raise InputError(f"this {what} has {versions}: upgrade, or write it again", name)
    try:
        yield data
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(f"this {what} is damaged: write it again", name) from None


def read_report(chunks: Iterable[str], name: str) -> Tally:
    with opened(chunks, name, "audit report", FORMAT) as data:
        nodes = data["nodes"].items()
        return Tally(
            shapes={_text(shape["id"]): _shape(shape) for shape in data["shapes"]},
            tables={name: _table(table) for name, table in data["tables"].items()},
            statements=Counter({node: _count(load["statements"]) for node, load in nodes}),
            scatters=Counter({node: _count(load["scatters"]) for node, load in nodes}),
            microseconds=Counter({node: _microseconds(load) for node, load in nodes}),
            files=_counts(data["files"]),
            notices=[_text(notice) for notice in data["notices"]],
        )


def _shape(shape: Data) -> Shape:
    marks = {
        _text(mark["code"]): Mark(
            _count(mark["count"], least=1),
            _microseconds(mark),
            _text(mark["file"]),
            _count(mark["line"]),
            _text(mark["message"]),
            _text(mark["fix"]),
        )
        for mark in marks_of(shape)
    }
    if marks.keys().isdisjoint(codes.KINDS_WORST_FIRST):
        raise ValueError
    place = _text(shape["file"]), _count(shape["line"])
    return Shape(_text(shape["sql"]), *place, _count(shape["fan_out"] or 0), marks)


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
