"""Find what is on the wrong node, on two nodes, different between copies, or not as its source."""

from shardroute.jobs.verify.job import Baseline, verify
from shardroute.jobs.verify.verdict import Fault, FaultCode, Verdict

__all__ = ["Baseline", "Fault", "FaultCode", "Verdict", "verify"]
