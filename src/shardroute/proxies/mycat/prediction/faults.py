"""What goes wrong after a statement is routed: on the nodes, or as their rows are merged."""

# mypyc: compile

from collections.abc import Callable
from enum import Enum
from typing import Final, NamedTuple

from shardroute.model.findings import Finding, FindingCode
from shardroute.proxies.mycat.prediction.literals import Printed
from shardroute.sql.bound import BoundStatement
from shardroute.sql.constants import Constant

FAILS: Final = "it fails behind Mycat"
_WRONG: Final = "Mycat's result is wrong"


class Cause(NamedTuple):
    """Why Mycat goes wrong, and what to do about it."""

    cause: str
    fix: str = ""  # holds no value or column from the statement
    rewrite: str = ""  # the same advice, in the statement's own words


def finding_of(code: FindingCode, effect: str, cause: Cause) -> Finding:
    advice = cause.rewrite or cause.fix
    return Finding(code, f"{effect}: {cause.cause}" + (f"; {advice}" if advice else ""), cause.fix)


class ServerFault:
    """A finding for each statement of a shape whose literals allow it. Its words are marked."""

    def __init__(self, finding: Finding) -> None:
        self.finding: Final = finding
        self._message: Final = Printed(finding.message)
        self.when: Constant | None = None
        self.unless: Constant | None = None

    def only(self, when: Constant | None = None, unless: Constant | None = None) -> "ServerFault":
        self.when, self.unless = when, unless
        return self

    def applies(self, bound: BoundStatement) -> bool:
        if self.when is not None and self.when.value(bound) is not True:
            return False
        return self.unless is None or self.unless.value(bound) is not True

    def finding_for(self, bound: BoundStatement) -> Finding:
        if not self._message.slots:
            return self.finding
        return self.finding._replace(message=self._message.text(bound))


def wrong(cause: Cause, given: str = "") -> ServerFault:
    """`given` names the unusual data that it takes to show, if it takes any."""
    return _fault(FindingCode.MYCAT_WRONG_RESULT, _WRONG, cause, given)


def fails(cause: Cause, given: str = "") -> ServerFault:
    return _fault(FindingCode.MYCAT_REJECTS, FAILS, cause, given)


def _fault(code: FindingCode, effect: str, cause: Cause, given: str) -> ServerFault:
    finding = finding_of(code, f"{effect} {given}".rstrip(), cause)
    return ServerFault(finding._replace(is_unlikely=bool(given)))


def worst(faults: list[ServerFault], bound: BoundStatement) -> list[Finding]:
    """The first sure fault of each code, or else the first unlikely one."""
    chosen: dict[FindingCode, ServerFault] = {}
    for fault in faults:
        rival = chosen.get(fault.finding.code)
        is_worse = rival is None or (rival.finding.is_unlikely and not fault.finding.is_unlikely)
        if is_worse and fault.applies(bound):
            chosen[fault.finding.code] = fault
    return [fault.finding_for(bound) for fault in chosen.values()]


class Delivery(Enum):
    """How a query's rows reach the client."""

    FROM_ONE = "from one node or sub-table"
    MERGED = "merged"
    MERGED_AT_MAX_LIMIT = "merged, under the LIMIT that Mycat adds"
    AFTER_COMMENT = "strung together, since Mycat does not see a SELECT after `--`"
    AFTER_HINT = "strung together, since Mycat reads only the hint's statement"


class ResultFaults:
    """A query's faults under each delivery, worked out when that is first met."""

    def __init__(self, find: Callable[[Delivery], list[ServerFault]], is_distinct: bool) -> None:
        self._find: Final = find
        self._found: Final[dict[Delivery, list[ServerFault]]] = {}
        self.may_harm_one: Final = is_distinct

    def under(self, delivery: Delivery) -> list[ServerFault]:
        faults = self._found.get(delivery)
        if faults is None:
            faults = self._found[delivery] = self._find(delivery)
        return faults
