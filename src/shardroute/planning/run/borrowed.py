"""The route of a statement, taken from that of its copy with stand-ins for ordinary columns."""

# mypyc: compile

from collections.abc import Callable
from typing import Final

from shardroute.model.findings import Finding
from shardroute.model.reasons import Reason
from shardroute.model.routes import Kind, Target
from shardroute.planning.run.plan import Plan, Resolution
from shardroute.planning.run.pruning import TableRoute
from shardroute.planning.run.stand_ins import STAND_IN, NumberedCopy
from shardroute.sql.bound import BoundStatement
from shardroute.sql.scanner import Scan


class BorrowedResolution(Resolution):
    """Words that would name a stand-in come from the statement's own plan, which is built then."""

    def __init__(
        self,
        bound: BoundStatement,
        copy: Resolution,
        names: NumberedCopy,
        plan: Callable[[Scan], Plan],
    ) -> None:
        super().__init__(bound, copy.index, copy.nodes)
        self.copy: Final = copy
        self._names: Final = names
        self._plan: Final = plan

    def own(self) -> Resolution:
        return self._plan(self.bound.scan).run(self.bound)

    def kind(self) -> Kind:
        return self.copy.kind()

    def is_split(self) -> bool:
        return self.copy.is_split()

    def table_routes(self) -> list[TableRoute]:
        return self.copy.table_routes()

    def targets(self) -> list[Target]:
        return [each.running(self._real(each.sql), each.params) for each in self.copy.targets()]

    def _real(self, sql: str) -> str:
        return self.bound.scan.text if sql == self._names.text else self._names.restored(sql)

    def reason(self) -> Reason | None:
        reason = self.copy.reason()
        return (
            self.own().reason() if reason is not None and may_name_stand_in(str(reason)) else reason
        )

    def own_findings(self) -> list[Finding]:
        return self.copy.own_findings()

    def findings(self) -> list[Finding]:
        findings = self.copy.findings()
        return self.own().findings() if may_name_stand_in(words_of(findings)) else findings


def words_of(findings: list[Finding]) -> str:
    return " ".join([finding.message + finding.fix for finding in findings])


def may_name_stand_in(words: str) -> bool:
    """Words that were cut short may have been cut at another place, too."""
    return "…" in words or STAND_IN in words.lower()
