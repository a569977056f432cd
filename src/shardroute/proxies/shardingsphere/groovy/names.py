"""Lists of names, such as `ds_${0..1}.t_${0..3}, ds_2.t_4`, spelt out."""

import re
from itertools import product
from math import prod

from shardroute.model import limits
from shardroute.proxies.shardingsphere.algorithms.date_format import UNITS, TimeFormat, later
from shardroute.proxies.shardingsphere.groovy.parser import (
    UnreadableExpressionError,
    parse_template,
)
from shardroute.proxies.shardingsphere.groovy.tree import Frame, evaluate
from shardroute.proxies.shardingsphere.groovy.values import GroovyError, printed

_LONGEST_NAME = 256
_MOST_ITEMS = 10_000  # that have `${…}` in them


def expand(text: str) -> list[str]:
    """Raises UnreadableExpressionError."""
    marked = re.fullmatch(r"(?s)<(\w+)>(.*)", text)
    language, text = (marked[1].upper(), marked[2]) if marked else ("GROOVY", text)
    if language == "LITERAL":
        names = [name.strip() for name in text.removesuffix(",").split(",")]
        _check_count(len(names))
        return names
    if language == "INTERVAL":
        return _dates(text)
    if language not in ("GROOVY", "ESPRESSO"):
        raise UnreadableExpressionError(f"<{language}> is not supported")
    if text.count("$") > _MOST_ITEMS:
        raise UnreadableExpressionError(f"it has more than the limit of {_MOST_ITEMS:,} parts")
    names, frame = [], Frame([])
    for item in _items(text.replace("$->{", "${")):
        names += _names(item.removeprefix('"').removesuffix('"'), len(names), frame)
    return names


def _items(text: str) -> list[str]:
    """As ShardingSphere splits them: any `}` ends a `${`, even one that closes a closure."""
    items, start, depth = [], 0, 0
    for mark in re.finditer(r"\$\{|[},]", text):
        if mark[0] != ",":
            depth = max(depth + (-1 if mark[0] == "}" else 1), 0)
        elif depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()] if text[start:].strip() else items


def _names(item: str, so_far: int, frame: Frame) -> list[str]:
    parts: list[dict[str, None]] = []
    for node in parse_template(item, []).operands:
        try:
            value = evaluate(node, frame)
            parts.append(dict.fromkeys(map(printed, value if isinstance(value, list) else [value])))
        except GroovyError as error:
            raise UnreadableExpressionError(str(error)) from None
        _check_count(so_far + prod(map(len, parts)))
    if sum(max(map(len, part), default=0) for part in parts) > _LONGEST_NAME:
        raise UnreadableExpressionError(f"a name is longer than the limit of {_LONGEST_NAME}")
    return list(map("".join, product(*parts)))


def _check_count(count: int) -> None:
    if count > limits.LIST_NAMES:
        raise UnreadableExpressionError(
            f"it has more than the limit of {limits.LIST_NAMES:,} names"
        )


def _dates(text: str) -> list[str]:
    settings = dict(each.partition("=")[::2] for each in text.split(";"))
    try:
        suffix = TimeFormat(settings["SP"])
        prefix, amount, unit = settings["P"], int(settings["DIA"]), settings["DIU"].lower()
        first, last = suffix.read_whole(settings["DL"]), suffix.read_whole(settings["DU"])
    except KeyError as error:
        raise UnreadableExpressionError(f"<INTERVAL> lacks {error.args[0]}") from None
    except ValueError as error:
        raise UnreadableExpressionError(f"in <INTERVAL>, {error}") from None
    if first is None or last is None:
        raise UnreadableExpressionError("in <INTERVAL>, DL and DU must be dates that fit SP")
    if unit not in UNITS or not 0 < amount < 2**31 or settings.get("C", "ISO") != "ISO":
        raise UnreadableExpressionError("this step or calendar of <INTERVAL> is not supported")
    names: list[str] = []
    while (time := later(first, amount * len(names), unit)) <= last:
        names.append(prefix + suffix.write(time))
        _check_count(len(names))
    return names
