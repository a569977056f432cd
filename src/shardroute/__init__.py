"""Route SQL to shards offline, from a Mycat 1.6 config."""

from shardroute.location import Location
from shardroute.model.errors import ConfigError, ErrorCode, InputError, RouteError
from shardroute.model.findings import Finding, FindingCode, Severity
from shardroute.model.routes import ColumnRoute, Kind, Target
from shardroute.proxies.mycat.prediction.comparison import Outcome, Prediction
from shardroute.route import Route
from shardroute.router import Router, Session

__all__ = [
    "ColumnRoute",
    "ConfigError",
    "ErrorCode",
    "Finding",
    "FindingCode",
    "InputError",
    "Kind",
    "Location",
    "Outcome",
    "Prediction",
    "Route",
    "RouteError",
    "Router",
    "Session",
    "Severity",
    "Target",
]
