"""What a proxy itself does with a statement."""

# mypyc: compile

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
    is_tried: bool = False  # it waits for parameters, and each trial of values was predicted


def unknown(reason: str) -> Prediction:
    return Prediction(Outcome.UNKNOWN, (), reason, ())


def is_blind(prediction: Prediction) -> bool:
    """Whether its findings may lack a loss, because what the proxy does is not known."""
    return prediction.outcome is Outcome.UNKNOWN and not prediction.is_tried


class UnsureError(Exception):
    """What a proxy does cannot be known offline. The message says why."""
