"""Where Mycat's router places a value, or a BETWEEN, of one table's key."""

# mypyc: compile

from typing import Final

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.model.errors import UndecidedKeyError, UnreadableKeyError
from shardroute.placement.keys.columns import KeyColumn, as_key
from shardroute.proxies.mycat.functions.between import RoutesBetween
from shardroute.proxies.mycat.prediction.answers import shortened
from shardroute.proxies.mycat.prediction.errors import RejectedError, UnsureError, unchecked
from shardroute.proxies.mycat.prediction.literals import Sketch, key_text
from shardroute.sql.bound import BoundStatement
from shardroute.sql.values import Unknown

_PLAIN_KEY: Final = "give the bare key a plain literal, in the format that its rule reads"
_RANGE_FIX: Final = (
    "keep both ends of BETWEEN among the keys that have a node, or use `>=` and `<=`"
)


class KeyRouter:
    def __init__(self, column: KeyColumn, range_doubt: str) -> None:
        self.column: Final = column
        self._range_doubt: Final = range_doubt  # why BETWEEN cannot be predicted, if it cannot
        self._reads_numbers: Final = column.algorithm.key_type is not KeyType.DATE

    def algorithm(self, bound: BoundStatement) -> Algorithm:
        return self.column.at(bound).algorithm

    def position(self, algorithm: Algorithm, value: object) -> int:
        try:
            if isinstance(value, int) and self._reads_numbers:
                position = algorithm.place_value(value)
            else:
                position = algorithm.place(as_key(self._text(value)))
        except UndecidedKeyError as error:
            raise UnsureError(str(error)) from None
        except UnreadableKeyError as error:
            raise RejectedError(shortened(str(error)), _PLAIN_KEY) from None
        if isinstance(value, Sketch):
            raise unchecked(f"how `{shortened(value.text)}` is reprinted as a key")
        column = self.column
        if position < 0 or position >= column.size:
            key = shortened(self._text(value))
            message = column.proxy.no_node_message(column.table, column.rule, key, position)
            raise RejectedError(message, "leave out the keys that have no node")
        return position

    def between(self, algorithm: Algorithm, low: object, high: object) -> int:
        """The positions that Mycat takes, which may be none."""
        if self._range_doubt:
            raise UnsureError(self._range_doubt)
        column = self.column
        if not isinstance(algorithm, RoutesBetween):
            self._text(low), self._text(high)  # an end that is not known leaves the route unknown
            return 0
        try:
            positions = algorithm.proxy_between(self._text(low), self._text(high), column.size)
        except UndecidedKeyError as error:
            raise UnsureError(str(error)) from None
        except UnreadableKeyError as error:
            raise RejectedError(shortened(str(error)), _RANGE_FIX) from None
        reach = 0
        for position in positions:
            if position < 0 or position >= column.size:
                path = f"{column.table.name} -> {column.name}".upper()
                lack = "Can't find valid data node(s) for some of specified node indexes"
                raise RejectedError(f"{lack} :{path}", _RANGE_FIX)
            reach |= 1 << position
        return reach

    def _text(self, value: object) -> str:
        text = value.text if isinstance(value, Sketch) else key_text(value)
        if text is not None:
            return text
        if isinstance(value, Unknown) and value.waits_for:
            raise UnsureError(f"`{self.column.name}` depends on {value.waits_for}")
        raise unchecked(f"this value of `{self.column.name}`")
