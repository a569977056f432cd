"""What can befall a statement: a kind, a finding or an error. How bad each is, and what to do."""

from collections.abc import Iterable
from enum import IntEnum

from shardroute.model.errors import ErrorCode
from shardroute.model.findings import Finding, FindingCode, Severity, severity_of
from shardroute.model.routes import Kind

ERROR = "error"  # the kind of a statement that has no route
KINDS_WORST_FIRST = (
    ERROR,
    *(Kind.SCATTER, Kind.BROADCAST, Kind.MULTI, Kind.DEFERRED),
    *(Kind.SINGLE, Kind.ANY, Kind.NONE, Kind.LOCAL),
)
FINDINGS = frozenset(code.value for code in FindingCode)
ERRORS = frozenset(code.value for code in ErrorCode)


class Harm(IntEnum):
    """Worst first."""

    LOSS = 0
    REFUSAL = 1
    SCATTER = 2
    WARNING = 3
    NONE = 4


_HARMS: dict[str, Harm] = {
    **{
        code: Harm.LOSS if severity_of(code) is Severity.ERROR else Harm.WARNING
        for code in FindingCode
    },
    **dict.fromkeys([*ErrorCode, FindingCode.MYCAT_REJECTS], Harm.REFUSAL),
    Kind.SCATTER: Harm.SCATTER,
}

# These stand in for messages that may quote a value. None means that the message never does.
_PLAIN_MESSAGES: dict[str, str | None] = {
    FindingCode.DATE_WRAPPED: "a date lies after sEndDate, and wraps round to an earlier node",
    FindingCode.DATE_BEFORE_BEGIN: "a date lies before sBeginDate, and still gets a node",
    FindingCode.KEY_AMBIGUOUS: "Mycat and MySQL read the key differently",
    FindingCode.HINT_MISSES_ROWS: None,
    FindingCode.CROSS_NODE_JOIN: None,
    FindingCode.LIMIT_PER_NODE: None,
    FindingCode.MYCAT_MISSES_ROWS: "Mycat skips a node that can hold its rows",
    FindingCode.MYCAT_MISPLACES_ROWS: "Mycat stores a row where lookups will not find it",
    FindingCode.MYCAT_OVERREADS: "Mycat reads nodes that cannot hold its rows",
    FindingCode.MYCAT_REJECTS: "Mycat refuses it",
    FindingCode.MYCAT_ADDS_LIMIT: "Mycat cuts its result at sqlMaxLimit",
}
_FIXES: dict[str, str] = {
    FindingCode.DATE_WRAPPED: "Move sEndDate on, unless nodes are meant to be reused.",
    FindingCode.DATE_BEFORE_BEGIN: "Check the date, or keep such rows in another table.",
    FindingCode.KEY_AMBIGUOUS: "Write the key in the one form that its rule reads.",
    FindingCode.HINT_MISSES_ROWS: "Remove the hint, or point it at the nodes that hold the rows.",
    FindingCode.CROSS_NODE_JOIN: "Join on the key, make one table global, or run two queries.",
    FindingCode.LIMIT_PER_NODE: "Pin the key, or select the rows first and change them by key.",
    ErrorCode.SYNTAX: "Run `shardroute route` on the statement to see where it goes wrong.",
    ErrorCode.UNKNOWN_TABLE: "Correct the name, or add it to schema.xml.",
    ErrorCode.NO_NODE: "Extend the rule, or give it a default node.",
    ErrorCode.BAD_KEY: "Pass the key as a constant that its rule can read.",
    ErrorCode.KEY_MISSING: "Give the shard key.",
    ErrorCode.KEY_UPDATE: "Leave the key out of SET.",
    ErrorCode.COLUMNS_UNKNOWN: "List the columns.",
    ErrorCode.CONFIG: "Run `shardroute check`.",
    ErrorCode.UNSUPPORTED: "Check it by hand, then accept it with a baseline.",
    ErrorCode.TOO_LARGE: "Split the statement.",
}


def harm_of(codes: Iterable[str]) -> Harm:
    return min([_HARMS.get(code, Harm.NONE) for code in codes], default=Harm.NONE)


def finding_message(finding: Finding) -> str:
    """What a finding says, without any value from its statement."""
    return _PLAIN_MESSAGES.get(finding.code, finding.code.value) or finding.message


def fix_for(code: str) -> str:
    return _FIXES.get(code, "")
