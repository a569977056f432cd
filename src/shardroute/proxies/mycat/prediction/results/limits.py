"""Each node gets `LIMIT 0, offset + count`."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.placement import java
from shardroute.proxies.mycat.prediction.expressions import slot
from shardroute.proxies.mycat.prediction.faults import Cause, fails, wrong
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.results.blocks import SelectBlock
from shardroute.sql.constants import Constant, Fixed, Slot

RAISE_IT = "use a LIMIT above the number of groups, such as 1000000, and page in the application"
_AMPLE = 100_000  # a LIMIT as high as this is taken to be above the number of rows or groups
_OVERFLOW = Cause("it adds up LIMIT's numbers in 32 bits", "keep their sum below 2147483648")


def may_cut(premises: Premises, query: exp.Expr) -> bool:
    """Whether a node's rows may end at the query's LIMIT, or else at the one that Mycat adds."""
    return not (query.args.get("limit") and premises.holds(_is_ample, *_numbers(query)))


def overflow_faults(block: SelectBlock) -> Iterator[Finding]:
    numbers = _numbers(block.select)
    if block.premises.holds(_overflows, *numbers):
        is_negative = block.premises.holds(lambda *both: _sent(*both) < 0, *numbers)
        yield fails(_OVERFLOW) if is_negative else wrong(_OVERFLOW)


def _numbers(query: exp.Expr) -> list[Constant]:
    """The offset and the count."""
    parts = [query.args.get(name) for name in ("offset", "limit")]
    return [Fixed(0) if part is None else Slot(slot(part.expression)) for part in parts]


def _is_ample(offset: object, count: object) -> bool:
    return offset == 0 and (count == 0 or _whole(count) >= _AMPLE)


def _overflows(offset: object, count: object) -> bool:
    return _sent(offset, count) < min(_AMPLE, _whole(offset) + _whole(count))


def _sent(offset: object, count: object) -> int:
    return int(java.to_int((_whole(offset) + _whole(count)) % 2**32))


def _whole(value: object) -> int:
    return value if isinstance(value, int) else 0
