"""A table's key column: which keys a SQL value can match, and where those keys are placed."""

from typing import Final

from shardroute.model.algorithm import NOWHERE, Algorithm
from shardroute.model.errors import ErrorCode, RouteError, UnreadableKeyError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.layout import Table
from shardroute.placement.keys.keysets import INFINITY, NO_NUMBERS, KeySet, gaps, merged
from shardroute.sql.bound import Bound
from shardroute.sql.lexer import BACKTICK, QUOTE, SPACE, char_at
from shardroute.sql.values import ENCODING_ADVICE, Unknown, as_text, is_undecoded

_JAVA_BLANKS: Final = "".join(map(chr, range(SPACE + 1)))


class KeyReader:
    """Compares values with the key, or with a function of it such as DATE(key).

    A value is never NULL or Unknown. One that is `carried` was compared with another column,
    which an equality ties to the key and whose type may differ.
    """

    def add_equal(self, value: object, keys: KeySet, bound: Bound, carried: bool) -> bool:
        """Add the keys that equal `value`. False if they cannot be known."""
        raise NotImplementedError

    def edge(self, value: object, upward: bool, strict: bool, carried: bool) -> int | None:
        """The least key above `value`, or the greatest below it; None if that cannot be known."""
        return None

    def other_than(self, values: list[object], carried: bool) -> KeySet:
        ranges: list[tuple[int, int]] = []
        for value in values:
            below = self.edge(value, False, True, carried)
            above = self.edge(value, True, True, carried)
            if below is not None and above is not None:
                ranges.append((below + 1, above - 1))
        keys = KeySet(NO_NUMBERS, gaps(merged(ranges)))
        if self.may_be_text():
            keys.all_text_but = frozenset([value for value in values if isinstance(value, str)])
        return keys

    def may_be_text(self) -> bool:
        return False

    def narrows_ranges(self, is_closed: bool) -> bool:
        """Whether a range whose ends are not known yet could spare a node."""
        return False

    def note_ambiguity(self, value: object, bound: Bound) -> None:
        """Note it if the proxy and MySQL read `value` differently."""


class KeyColumn(KeyReader):
    def __init__(self, table: Table, name: str, algorithm: Algorithm) -> None:
        self.table: Final = table
        self.name: Final = name
        self.algorithm: Final = algorithm
        self.size: Final[int] = table.size
        self.everywhere: Final[int] = (1 << table.size) - 1
        self._reachable = -1

    def at(self, bound: Bound) -> "KeyColumn":
        """This column as it places keys at the statement's time."""
        return self

    def reach_of_span(self, low: int, high: int) -> int:
        return self.algorithm.reach(low, high, self.size)

    def reachable(self) -> int:
        """The positions that some key has. A rule need not use all of its table's."""
        if self._reachable < 0:
            self._reachable = self.reach_of_span(-INFINITY, INFINITY)
        return self._reachable

    def why_not_narrowed(self) -> str:
        """For a condition on the key that left every node in."""
        raise NotImplementedError

    def holds_like(self, other: "KeyColumn") -> bool:
        """Whether a literal compares with both columns in the same way."""
        return type(self) is type(other) and self.may_be_text() == other.may_be_text()

    def show(self, value: int) -> int | str:
        return value

    def key_of(self, value: int) -> str:
        """A value as the placement function is given it."""
        return str(value)

    def position_of_value(self, value: int) -> int:
        return self.algorithm.place_value(value)

    def position_of_text(self, text: str) -> int:
        return self.algorithm.place(as_key(text))

    def stored(self, value: object) -> object:
        """What decides the place of a row inserted with `value`: an int, a str, or None."""
        return as_text(value)

    def has_findings(self, keys: KeySet) -> bool:
        """Whether `findings` could have anything to say about a set."""
        return bool(keys.texts)

    def findings(self, key: object) -> list[Finding]:
        """What is worth saying about a key from `stored`, or from a KeySet."""
        return []

    def position(self, key: object) -> int:
        """Where a key from `stored` goes. Raises RouteError."""
        try:
            if isinstance(key, int):
                position = self.position_of_value(key)
            elif isinstance(key, str):
                if is_undecoded(key):
                    raise self.bad_key(f"is not valid text: {ENCODING_ADVICE}")
                position = self.position_of_text(key)
            else:
                raise self.bad_key("is not a value that can be placed")
        except UnreadableKeyError as error:
            raise self.bad_key(f"cannot be read by its rule: {error}") from None
        if position < 0 or position >= self.size:
            raise self._no_node(self.key_of(key) if isinstance(key, int) else key, position)
        return position

    def position_of_row(self, value: object) -> int:
        """Where a row goes that is inserted with this SQL value for its key. Raises RouteError."""
        if value is None:
            raise self.bad_key("is NULL")
        if isinstance(value, Unknown):
            raise self.bad_key("is not a constant")
        return self.position(self.stored(value))

    def spelt(self, key: object) -> str:
        """A key from `stored`, as the placement function is given it."""
        return self.key_of(key) if isinstance(key, int) else as_key(str(key))

    def explain(self, key: object) -> str:
        """The arithmetic that places a key, in words. Raises RouteError."""
        self.position(key)
        return self.algorithm.explain(self.spelt(key))

    def reach(self, keys: KeySet, strict: bool) -> int:
        """The positions of a set of keys. If `strict`, a key that has none raises RouteError."""
        if keys.has_null or keys.all_text_but is not None:
            return self.everywhere
        reach = 0
        for number in keys.numbers:
            reach |= 1 << self.position(number) if strict else self._reach_of(number)
        for text in keys.texts:
            reach |= 1 << self.position(text) if strict else self._reach_of(text)
        spans = keys.spans
        for at in range(0, len(spans), 2):
            if reach == self.everywhere:
                break
            reach |= self.reach_of_span(spans[at], spans[at + 1])
        return reach

    def _reach_of(self, key: object) -> int:
        try:
            return 1 << self.position(key)
        except RouteError as error:
            return 0 if error.code is ErrorCode.NO_NODE else self.everywhere

    def add_both_readings(self, text: str, value: int, keys: KeySet) -> None:
        """Add a spelling and the value that MySQL reads in it. One with a node is enough."""
        text_has_node = self._has_node(text)
        if text_has_node:
            keys.add_text(text)
        if not text_has_node or self._has_node(value):
            keys.numbers.append(value)

    def _has_node(self, key: object) -> bool:
        try:
            self.position(key)
        except RouteError:
            return False
        return True

    def ambiguity(self, text: str, proxy_reading: str, mysql_reading: str) -> Finding:
        readings = f"Mycat reads {text!r} as {proxy_reading}, MySQL as {mysql_reading}"
        return Finding(FindingCode.KEY_AMBIGUOUS, f"`{self.table.name}`.`{self.name}`: {readings}")

    def bad_key(self, fault: str) -> RouteError:
        return RouteError(ErrorCode.BAD_KEY, f"the key `{self.table.name}`.`{self.name}` {fault}")

    def _no_node(self, key: str, position: int) -> RouteError:
        message = no_node_message(self.table.name, self.name, as_key(key), position)
        accepted = self.algorithm.accepted(self.size)
        message += f". The rule accepts {accepted}" if accepted else ""
        return RouteError(ErrorCode.NO_NODE, message)


def no_node_message(table: str, column: str, key: str, position: int) -> str:
    """In Mycat's words, which are what users search for."""
    path = f"{table.upper()} -> {column.upper()} -> {key}"
    if position == NOWHERE:
        return f"can't find any valid datanode :{path}"
    return f"Can't find a valid data node for specified node index :{path} -> Index : {position}"


def as_key(text: str) -> str:
    """Text as the proxy passes it on: trimmed, and out of one pair of quotes."""
    if char_at(text, 0) <= SPACE or char_at(text, len(text) - 1) <= SPACE:
        text = text.strip(_JAVA_BLANKS)
    first = char_at(text, 0)
    if (first == QUOTE or first == BACKTICK) and len(text) > 1 and text[-1] == text[0]:
        return text[1:-1]
    return text
