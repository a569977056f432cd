"""Tests of a LIMIT's numbers, which differ between the statements of a shape."""

from sqlglot import exp

from shardroute.placement import java
from shardroute.proxies.mycat.prediction.expressions import slot
from shardroute.sql.constants import Call, Constant, Fixed, Slot

# A LIMIT as high as this is taken to be above the number of rows or groups.
_AMPLE = 100_000


def _numbers(query: exp.Expr) -> list[Constant]:
    """The offset and the count."""
    parts = [query.args.get(name) for name in ("offset", "limit")]
    return [Fixed(0) if part is None else Slot(slot(part.expression)) for part in parts]


def cuts_nothing(query: exp.Expr) -> Constant:
    return Call(_is_ample, _numbers(query))


def is_refused(query: exp.Expr) -> Constant:
    """Mycat adds the two in 32 bits, and the nodes refuse a negative sum."""
    return Call(lambda offset, count: _sent(offset, count) < 0, _numbers(query))


def wraps(query: exp.Expr) -> Constant:
    return Call(
        lambda offset, count: _sent(offset, count) < _AMPLE <= _whole(count), _numbers(query)
    )


def _is_ample(offset: object, count: object) -> bool:
    return offset == 0 and (count == 0 or _whole(count) >= _AMPLE)


def _sent(offset: object, count: object) -> int:
    return int(java.to_int((_whole(offset) + _whole(count)) % 2**32))


def _whole(value: object) -> int:
    return value if isinstance(value, int) else 0
