"""Mycat's hints, which override a statement's own route."""

from typing import Final

from shardroute.model.errors import ErrorCode, RouteError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.routes import Kind, Target
from shardroute.placement.tables import NodeIndex, is_several
from shardroute.planning.run.plan import Binding, Use
from shardroute.planning.run.rewriting import rewritten
from shardroute.sql.bound import Bound

DATA_NODE: Final = "datanode"
SQL: Final = "sql"
SCHEMA: Final = "schema"
DB_TYPE: Final = "db_type"


def read_hint(hint: str) -> tuple[str, str]:
    """A hint's type, in lower case, and its value."""
    kind, _, value = hint.partition("=")
    kind, value = kind.strip().lower(), value.strip()
    if len(value) > 1 and value[0] == value[-1] == "'":
        value = value[1:-1]
    if not value:
        raise RouteError(ErrorCode.SYNTAX, "a hint must read /*!mycat:type=value*/", 1, 1)
    if kind not in (DATA_NODE, SQL, SCHEMA, DB_TYPE):
        raise RouteError(ErrorCode.UNSUPPORTED, f"a `{kind}` hint cannot be followed offline")
    return kind, value


def named_node(index: NodeIndex, name: str) -> int:
    for node in index.all:
        if node.name == name:
            return 1 << node.order
    raise RouteError(ErrorCode.NO_NODE, f"can't find hint datanode:{name}")


class HintedBinding(Binding):
    """`guide` is the route of a hint's own SQL, and `own` the statement's, if they have one."""

    def __init__(
        self, bound: Bound, index: NodeIndex, nodes: int, guide: Binding | None, own: Binding | None
    ) -> None:
        super().__init__(bound, index, nodes)
        self.guide: Final = guide
        self.own: Final = own

    def kind(self) -> Kind:
        if self.guide is not None and (is_several(self.nodes) or self.nodes == 0):
            return self.guide.kind()
        return Kind.MULTI if len(self.targets()) > 1 else Kind.SINGLE

    def reason(self) -> str:
        why = "" if self.guide is None else self.guide.reason()
        return f"routed by its hint: {why}" if why else "routed by its hint"

    def uses(self) -> list[Use]:
        return [] if self.guide is None else self.guide.uses()

    def targets(self) -> list[Target]:
        own = [] if self.own is None else self.own.targets()
        # The hint sends the whole statement, so an insert is not split.
        whole = rewritten(self.bound.scan, [], [], 0, len(self.bound.scan.text))
        is_split = self.own is not None and self.own.is_split()
        tables = tuple(dict.fromkeys([name for target in own for name in target.tables]))
        targets: list[Target] = []
        for node in self.index.nodes(self.nodes):
            here = [] if is_split else [target for target in own if target.node == node.name]
            sql = own[0].sql if own and not is_split else whole
            targets += here or [
                Target(node.name, node.host, node.database, tables, sql, self.bound.params)
            ]
        return targets

    def own_findings(self) -> list[Finding]:
        own = self.own
        if own is None or own.nodes == 0:
            return []
        needs_all = own.kind() is not Kind.ANY and own.kind() is not Kind.DEFERRED
        missed = own.nodes & ~self.nodes
        if not missed or (not needs_all and own.nodes & self.nodes):
            return []
        sent = self.index.listed(self.nodes) or "no node"
        message = f"the hint sends it to {sent}, but its rows can be on {self.index.listed(missed)}"
        return [Finding(FindingCode.HINT_MISSES_ROWS, message)]
