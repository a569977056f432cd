"""What a route has to say beyond its nodes."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Difference(StrEnum):
    """How what a proxy does differs from what a statement needs."""

    MISSES_ROWS = "misses-rows"
    MISPLACES_ROWS = "misplaces-rows"
    WRONG_RESULT = "wrong-result"
    OVERREADS = "overreads"
    REJECTS = "rejects"
    ADDS_LIMIT = "adds-limit"


class FindingCode(StrEnum):
    """Part of the public interface. A difference's code starts with its proxy's name."""

    DATE_WRAPPED = "date-wrapped"
    DATE_BEFORE_BEGIN = "date-before-begin"
    DEPENDS_ON_ZONE = "depends-on-zone"
    KEY_AMBIGUOUS = "key-ambiguous"
    KEY_COLLATION = "key-collation"
    HINT_MISSES_ROWS = "hint-misses-rows"
    HINT_IGNORED = "hint-ignored"
    CROSS_NODE_JOIN = "cross-node-join"
    LIMIT_PER_NODE = "limit-per-node"
    MYCAT_MISSES_ROWS = "mycat-misses-rows"
    MYCAT_MISPLACES_ROWS = "mycat-misplaces-rows"
    MYCAT_WRONG_RESULT = "mycat-wrong-result"
    MYCAT_OVERREADS = "mycat-overreads"
    MYCAT_REJECTS = "mycat-rejects"
    MYCAT_ADDS_LIMIT = "mycat-adds-limit"
    SHARDINGSPHERE_MISSES_ROWS = "shardingsphere-misses-rows"
    SHARDINGSPHERE_MISPLACES_ROWS = "shardingsphere-misplaces-rows"
    SHARDINGSPHERE_WRONG_RESULT = "shardingsphere-wrong-result"
    SHARDINGSPHERE_OVERREADS = "shardingsphere-overreads"
    SHARDINGSPHERE_REJECTS = "shardingsphere-rejects"


_DIFFERENCES = {
    code: each for code in FindingCode for each in Difference if code.endswith(f"-{each}")
}
# An error means that rows are lost, misplaced or wrong without a word from the proxy.
_UNUSUAL_SEVERITIES: dict[str, Severity] = {
    Difference.MISSES_ROWS: Severity.ERROR,
    Difference.MISPLACES_ROWS: Severity.ERROR,
    Difference.WRONG_RESULT: Severity.ERROR,
    Difference.OVERREADS: Severity.INFO,
    FindingCode.DATE_WRAPPED: Severity.INFO,
    FindingCode.DEPENDS_ON_ZONE: Severity.INFO,
}
_SEVERITIES = {
    code: _UNUSUAL_SEVERITIES.get(_DIFFERENCES.get(code, code), Severity.WARNING)
    for code in FindingCode
}


def difference_of(code: FindingCode) -> Difference | None:
    """What a code says, whichever proxy or hint it is about."""
    return _DIFFERENCES.get(code)


def severity_of(code: FindingCode) -> Severity:
    return _SEVERITIES[code]


class Finding(NamedTuple):
    code: FindingCode
    message: str
    fix: str = ""  # advice that holds no value from the statement
    is_unlikely: bool = False  # an error that takes unusual data to show, and so only warns

    @property
    def severity(self) -> Severity:
        return Severity.WARNING if self.is_unlikely else _SEVERITIES[self.code]
