"""What a proxy itself does with a statement."""

from enum import StrEnum
from typing import NamedTuple

from shardroute.model.findings import Finding


class Outcome(StrEnum):
    ROUTES = "routes"
    REJECTS = "rejects"
    UNKNOWN = "unknown"


class Prediction(NamedTuple):
    """Where a proxy sends a statement. `reason` is its refusal, or why its route is not known."""

    outcome: Outcome
    nodes: tuple[str, ...]
    reason: str
    findings: tuple[Finding, ...]
    shards: tuple[tuple[str, str], ...] = ()  # node and physical table, where they are predicted


def unknown(reason: str) -> Prediction:
    return Prediction(Outcome.UNKNOWN, (), reason, ())


class UnsureError(Exception):
    """What a proxy does cannot be known offline. The message says why."""
