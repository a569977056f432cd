"""Key columns that hold whole numbers or text."""

# mypyc: compile

import math
import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Final

from shardroute.model.algorithm import KeyType
from shardroute.model.findings import Finding
from shardroute.model.reasons import Reason, Why, because
from shardroute.placement.keys.columns import KeyColumn, KeySpec
from shardroute.placement.keys.keysets import INFINITY, KeySet
from shardroute.sql.bound import BoundStatement
from shardroute.sql.values import as_text, exact_number, is_numeric, leading_number

_WHOLE: Final = re.compile(r"[-+]?[0-9]{1,65}")
_USUAL_WHOLE: Final = re.compile(r"0|-?[1-9][0-9]{0,19}")
# A digit first suggests a mistyped number, unless it is as long as a UUID or a digest.
_MISTYPED_NUMBER: Final = re.compile(r" *[-+.]?[0-9].{0,18}", re.DOTALL)


class NumberColumn(KeyColumn):
    """A column of whole numbers. If undeclared, under a function that reads text, perhaps text."""

    def __init__(self, spec: KeySpec) -> None:
        algorithm = spec.rule.algorithm
        super().__init__(spec, algorithm)
        self._reads_text: Final = algorithm.key_type is not KeyType.NUMBER
        self._may_be_text: Final = spec.declared is None and self._reads_text

    def may_be_text(self) -> bool:
        return self._may_be_text

    def why_not_narrowed(self) -> Reason:
        return because(Why.NOT_A_NUMBER, self.name)

    def narrows_ranges(self, is_closed: bool) -> bool:
        above, below = self.reach_of_span(2**62, INFINITY), self.reach_of_span(-INFINITY, 0)
        return is_closed or (above & below != self.reachable() and not self._reads_text)

    def add_equal(self, value: object, keys: KeySet, bound: BoundStatement, carried: bool) -> bool:
        if isinstance(value, int):
            keys.numbers.append(value)
            return True
        if isinstance(value, str):
            return self._add_text(value, keys, bound, carried)
        number = exact_number(value)
        if number is not None and number == int(number):
            keys.numbers.append(int(number))
        return number is not None

    def _add_text(self, text: str, keys: KeySet, bound: BoundStatement, carried: bool) -> bool:
        if _USUAL_WHOLE.fullmatch(text):
            keys.numbers.append(int(text))
            return True
        if not self._is_read_as_number(text, carried):
            keys.add_text(text)
            return True
        self.note_ambiguity(text, bound)
        number = exact_number(leading_number(text))
        if number is None:
            return False
        if number == int(number):
            self.add_both_readings(text, int(number), keys)
        elif self._reads_text:
            keys.add_text(text)
        return True

    def _is_read_as_number(self, text: str, carried: bool) -> bool:
        if carried or is_numeric(text):
            return True
        return self._reads_text and (
            not self._may_be_text or bool(_MISTYPED_NUMBER.fullmatch(text))
        )

    def edge(self, value: object, upward: bool, strict: bool, carried: bool) -> int | None:
        if isinstance(value, int):
            return value + (0 if not strict else 1 if upward else -1)
        if isinstance(value, str) and (carried or self._may_be_text or not _WHOLE.fullmatch(value)):
            return None  # as text, '10' is less than '9'
        return whole_edge(exact_number(value), upward, strict)

    def other_than(self, values: list[object], carried: bool) -> KeySet:
        if self._may_be_text and not carried:
            values = [_as_usual_number(value) for value in values]
        return super().other_than(values, carried)

    def stored(self, value: object) -> int | str | None:
        if isinstance(value, int):
            return value
        if isinstance(value, str):
            if self.spec.declared is None or _USUAL_WHOLE.fullmatch(value):
                return value
            # The column keeps the number alone, so later statements look for the row under that.
            number = exact_number(leading_number(value)) if is_numeric(value) else None
            return None if number is None else str(int(number.to_integral_value(ROUND_HALF_UP)))
        if isinstance(value, bytes):
            return None if self._may_be_text or len(value) > 8 else int.from_bytes(value)
        number = exact_number(value)
        if number is None:
            return as_text(value)
        if isinstance(value, float) and number % 1 == Decimal("0.5"):
            return None  # servers round these halves differently
        return int(number.to_integral_value(ROUND_HALF_UP))

    def note_ambiguity(self, value: object, bound: BoundStatement) -> None:
        for finding in self.findings(value):
            bound.note(finding)

    def findings(self, key: object) -> list[Finding]:
        if not isinstance(key, str) or not self._reads_text or _USUAL_WHOLE.fullmatch(key):
            return []
        if self.algorithm.key_type is not KeyType.TEXT and _WHOLE.fullmatch(self.handed_over(key)):
            return []
        if not self._is_read_as_number(key, False):
            return []
        return [self.ambiguity(key, "text", f"the number {leading_number(key)}")]


class TextColumn(KeyColumn):
    """A column of text. If undeclared, of numbers when a statement compares it with one."""

    def __init__(self, spec: KeySpec) -> None:
        algorithm = spec.rule.algorithm
        super().__init__(spec, algorithm)
        self._is_guess: Final = spec.declared is None

    def may_be_text(self) -> bool:
        return True

    def why_not_narrowed(self) -> Reason:
        values = "known" if self._is_guess else "quoted"
        return because(Why.NOT_TEXT, values, self.name)

    def add_equal(self, value: object, keys: KeySet, bound: BoundStatement, carried: bool) -> bool:
        if isinstance(value, str):
            if not carried or not is_numeric(value) or _USUAL_WHOLE.fullmatch(value):
                keys.add_text(value)
                return True
            return False  # the other column may hold the number
        # Text equals a number in countless spellings: '5', '05', '5 apples'.
        if not self._is_guess or not isinstance(value, (int, Decimal)):
            return False
        if isinstance(value, Decimal):
            keys.add_text(format(value, "f"))
        if value == int(value):
            keys.numbers.append(int(value))
        return True


def whole_edge(number: Decimal | None, upward: bool, strict: bool) -> int | None:
    """The least whole number above `number`, or the greatest below it."""
    if number is None:
        return None
    if upward:
        return math.floor(number) + 1 if strict else math.ceil(number)
    return math.ceil(number) - 1 if strict else math.floor(number)


def _as_usual_number(value: object) -> object:
    return int(value) if isinstance(value, str) and _USUAL_WHOLE.fullmatch(value) else value
