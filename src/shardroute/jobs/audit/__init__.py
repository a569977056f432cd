"""Route every statement of some logs, scripts and mappers, and sum up what happens to them."""

from shardroute.jobs.audit.report import report_of
from shardroute.jobs.audit.run import audit
from shardroute.jobs.audit.tally import Tally

__all__ = ["Tally", "audit", "report_of"]
