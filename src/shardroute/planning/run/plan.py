"""A plan serves every statement of one shape. Bound to one of them, it gives a Binding."""

from typing import Final

from shardroute.model.findings import Finding
from shardroute.model.routes import ColumnRoute, Kind, Target
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.keysets import INFINITY, KeySet
from shardroute.placement.tables import NodeIndex, PlacedTable
from shardroute.sql.bound import Bound


class Use:
    """One table of a statement: the keys that it needs, and their positions."""

    def __init__(self, placed: PlacedTable, keys: KeySet, reach: int) -> None:
        self.placed: Final = placed
        self.keys: Final = keys
        self.reach: Final = reach

    def nodes(self) -> int:
        return self.placed.nodes_of(self.reach)

    def single_keys(self) -> list[object]:
        """The keys asked for one by one, each once: ints and strs."""
        keys: list[object] = [*self.keys.numbers, *self.keys.texts]
        return keys if len(keys) < 2 else list(dict.fromkeys(keys))


class Change:
    """What a statement leaves behind in its session."""


class Binding:
    """A route's nodes. All else about it is worked out when asked for."""

    def __init__(self, bound: Bound, index: NodeIndex, nodes: int) -> None:
        self.bound: Final = bound
        self.index: Final = index
        self.nodes: Final = nodes

    def kind(self) -> Kind:
        raise NotImplementedError

    def reason(self) -> str:
        return ""

    def targets(self) -> list[Target]:
        return []

    def change(self) -> Change | None:
        return None

    def is_split(self) -> bool:
        """Whether each target has only its own share of the statement's rows."""
        return False

    def uses(self) -> list[Use]:
        return []

    def own_findings(self) -> list[Finding]:
        return []

    def findings(self) -> list[Finding]:
        """One finding of each code: a batch of wrapped dates has one thing to say."""
        findings = self.own_findings() + (self.bound.notes or [])
        for use in self.uses():
            column = use.placed.column
            if column is not None and column.has_findings(use.keys):
                column = column.at(self.bound)
                for key in use.single_keys():
                    findings += column.findings(key)
        if len(findings) < 2:
            return findings
        first: dict[str, Finding] = {}
        for finding in findings:
            first.setdefault(finding.code, finding)
        return list(first.values())

    def conditions(self) -> list[ColumnRoute]:
        pairs: list[ColumnRoute] = []
        for use in self.uses():
            column, keys = use.placed.column, use.keys
            if column is None or keys.has_null or keys.all_text_but is not None:
                continue
            values = [
                column.show(key) if isinstance(key, int) else str(key) for key in use.single_keys()
            ]
            ends = [_shown_end(column, end) for end in keys.spans]
            ranges = [(ends[at], ends[at + 1]) for at in range(0, len(ends), 2)]
            table = use.placed.table
            name = table.key or f"{column.table.name}.{column.name}"
            nodes = self.index.names(use.nodes())
            pairs.append(ColumnRoute(table.name, name, tuple(values), tuple(ranges), nodes))
        return pairs


class Plan:
    proxy_readers: tuple[object, ...] = ()  # how the proxy reads the shape, once that is asked

    def bind(self, bound: Bound) -> Binding:
        """Raises RouteError."""
        raise NotImplementedError


def _shown_end(column: KeyColumn, end: int) -> int | str | None:
    return column.show(end) if abs(end) < INFINITY else None
