"""What can befall a statement: a kind, a finding or an error. How bad each is, and what to do."""

import re
from collections.abc import Iterable
from enum import IntEnum

from shardroute.model.errors import ErrorCode, RouteError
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
_SCATTER_FIXES = {
    "no condition on": "Add `=` or IN on the key, or keep a lookup table that leads to it.",
    "OR with": "Test the key in every arm of the OR, or run the arms as separate queries.",
    " is inside ": "Compare the bare key with a constant, and do the arithmetic on the other side.",
    "matched with a pattern": "Compare the key with `=` or IN.",
    "is compared with": "Fetch the key's values first, and pass them in an IN list.",
    "reaches every node": "Narrow the range, or list the keys with IN.",
    "with their parents": "Join it to its parent, and test the parent's key.",
    "do not limit its rows": "Repeat the key's condition beside the table itself.",
    "a NULL ": "Keep NULL out of the key column, and do not look for it.",
}
_QUOTING = re.compile(r"^row \d+: | near `.*|(?<=cannot be read by its rule): .*", re.DOTALL)
_KEY_PATH = re.compile(r":(\S+) -> (\S+) -> ")


def harm_of(codes: Iterable[str]) -> Harm:
    return min([_HARMS.get(code, Harm.NONE) for code in codes], default=Harm.NONE)


def finding_message(finding: Finding) -> str:
    """What a finding says, without any value from its statement."""
    return _PLAIN_MESSAGES.get(finding.code, finding.code.value) or finding.message


def error_message(error: RouteError) -> str:
    """What an error says, without any value from its statement."""
    if error.code is not ErrorCode.NO_NODE:
        return _QUOTING.sub("", error.message)
    if path := _KEY_PATH.search(error.message):
        return f"a value of `{path[1].lower()}`.`{path[2].lower()}` has no node"
    return "its key or hint leads to no node"


def fix_for(code: str, message: str) -> str:
    if code != Kind.SCATTER:
        return _FIXES.get(code, "")
    fixes = (fix for words, fix in _SCATTER_FIXES.items() if words in message)
    return next(fixes, "Test the key with `=` or IN.")
