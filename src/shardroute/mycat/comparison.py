"""Mycat's own route for a statement, beside the route that its rows need."""

from enum import StrEnum
from typing import NamedTuple

from shardroute.model.findings import Finding
from shardroute.planning.plan import Binding
from shardroute.planning.planner import Planner, Planners


class Outcome(StrEnum):
    ROUTES = "routes"
    REJECTS = "rejects"
    UNKNOWN = "unknown"


class Prediction(NamedTuple):
    outcome: Outcome
    nodes: tuple[str, ...]
    reason: str
    findings: tuple[Finding, ...]


def compare(planners: Planners, planner: Planner, binding: Binding) -> Prediction:
    return Prediction(Outcome.UNKNOWN, (), "not predicted", ())
