"""What a route has to say beyond its nodes."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class FindingCode(StrEnum):
    DATE_WRAPPED = "date-wrapped"
    DATE_BEFORE_BEGIN = "date-before-begin"
    KEY_AMBIGUOUS = "key-ambiguous"
    HINT_MISSES_ROWS = "hint-misses-rows"
    CROSS_NODE_JOIN = "cross-node-join"
    LIMIT_PER_NODE = "limit-per-node"
    MYCAT_MISSES_ROWS = "mycat-misses-rows"
    MYCAT_MISPLACES_ROWS = "mycat-misplaces-rows"
    MYCAT_OVERREADS = "mycat-overreads"
    MYCAT_REJECTS = "mycat-rejects"
    MYCAT_ADDS_LIMIT = "mycat-adds-limit"


# An error means that rows are lost or misplaced without a word from the proxy.
_SEVERITIES = dict.fromkeys(FindingCode, Severity.WARNING) | {
    FindingCode.HINT_MISSES_ROWS: Severity.ERROR,
    FindingCode.MYCAT_MISSES_ROWS: Severity.ERROR,
    FindingCode.MYCAT_MISPLACES_ROWS: Severity.ERROR,
    FindingCode.MYCAT_OVERREADS: Severity.INFO,
    FindingCode.DATE_WRAPPED: Severity.INFO,
}


def severity_of(code: FindingCode) -> Severity:
    return _SEVERITIES[code]


class Finding(NamedTuple):
    code: FindingCode
    message: str
    fix: str = ""  # advice that holds no value from the statement

    @property
    def severity(self) -> Severity:
        return _SEVERITIES[self.code]
