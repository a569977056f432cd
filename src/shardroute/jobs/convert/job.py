"""The order of the work: take offers, weigh them on what is known of the keys, write, and prove."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from shardroute.jobs.convert import folder
from shardroute.jobs.convert.dble.target import DbleTarget
from shardroute.jobs.convert.leftovers import Leftover, leftovers
from shardroute.jobs.convert.proof import Prover, Standing, Verdict, covers, is_settled_by
from shardroute.jobs.convert.shardingsphere.target import ShardingSphereTarget
from shardroute.jobs.convert.target import Offer, Target
from shardroute.jobs.diff.changes import UNLISTED, Change, ConfigPair
from shardroute.jobs.diff.counts import KeyCounts
from shardroute.jobs.diff.differ import Differ
from shardroute.jobs.diff.real import Tally, holds_keys
from shardroute.model.errors import ConfigError
from shardroute.model.layout import Layout, Table
from shardroute.model.proxy import LoadOptions
from shardroute.planning.catalog import Definitions
from shardroute.proxies.registry import load_layout

TARGETS: dict[str, Callable[[Layout], Target[Any]]] = {
    "shardingsphere": ShardingSphereTarget,
    "dble": DbleTarget,
}
_MYSQL_ENGINES = ("mysql", "mariadb")

Chosen = Mapping[Table, Offer[Any]]


class TableResult(NamedTuple):
    schema: str
    name: str
    algorithm: str  # the target's; "" if it needs none
    verdict: Verdict


class Result(NamedTuple):
    target: str  # its title
    files: dict[str, str]
    tables: list[TableResult]
    leftovers: list[Leftover]

    @property
    def is_identical(self) -> bool:
        return all(table.verdict.standing is Standing.IDENTICAL for table in self.tables)


class Conversion:
    def __init__(self, layout: Layout, target: str, definitions: Definitions, now: int) -> None:
        """Raises ConfigError for a config that cannot be converted at all."""
        _require_convertible(layout, target)
        self._layout, self._definitions, self._now = layout, definitions, now
        self._target = TARGETS[target](layout)
        roots = filter(self._target.needs_rule, layout.tables())
        self._offers = {table: self._target.offers(table) for table in roots}
        self._real: dict[tuple[Table | None, int], KeyCounts] = {}

    def tallies(self) -> list[Tally]:
        """For real keys to be counted in, once for each offer that a table has."""
        tallies = []
        for rank in range(max(map(len, self._offers.values()), default=0)):
            differ = self._written(
                {t: offers[rank % len(offers)] for t, offers in self._offers.items()}
            )
            for change in filter(holds_keys, differ.configs.changes()):
                offers = self._offers.get(change.old.root, []) if change.old else []
                if rank < len(offers) and offers[rank].domain:
                    tallies.append(Tally(differ, change))
                    self._real[change.old, rank] = tallies[-1].counts
        return tallies

    def finish(self, more_definitions: Definitions) -> Result:
        self._definitions = {**more_definitions, **self._definitions}
        catalog = ConfigPair(self._layout, self._layout, self._definitions).old
        ranks = {}
        for root, offers in self._offers.items():
            column = catalog.placed(root).rules[0].columns[0]
            merits = [
                (
                    not (real and real.has_moves),
                    bool(offer.domain and covers(offer.domain, column)) or is_settled_by(real),
                    not offer.needs_evidence,
                )
                for rank, offer in enumerate(offers)
                for real in [self._real.get((root, rank))]
            ]
            settled = (rank for rank, merit in enumerate(merits) if merit[0] and merit[1])
            ranks[root] = next(settled, merits.index(max(merits)))
        chosen = {root: self._offers[root][rank] for root, rank in ranks.items()}
        differ = self._written(chosen)
        prover, verdicts, tables = Prover(differ), dict[Table, Verdict](), []
        for change in differ.configs.changes():
            table = self._listed(change)
            if table is None and change.name != UNLISTED:
                continue
            verdict = self._verdict(prover, change, table, ranks, verdicts)
            offer = chosen.get(table.root) if table else None
            if table:
                verdicts[table] = verdict
            tables.append(
                TableResult(change.schema, change.name, offer.title if offer else "", verdict)
            )
        notes = {table: note for table, each in verdicts.items() if (note := _note(table, each))}
        files = self._target.files(chosen, notes)
        return Result(self._target.title, files, tables, leftovers(self._target, chosen))

    def _listed(self, change: Change) -> Table | None:
        return self._layout.schemas[change.schema.lower()].tables.get(change.name.lower())

    def _verdict(
        self,
        prover: Prover,
        change: Change,
        table: Table | None,
        ranks: Mapping[Table, int],
        earlier: Mapping[Table, Verdict],
    ) -> Verdict:
        if table is None:
            if change.old and change.old.rules:
                reason = "they are sharded by a default function: list each in the old config first"
                return Verdict(Standing.NO_EQUIVALENT, reason=reason)
            return prover.verdict(change, None, None)
        offer = self._offers[table.root][ranks[table.root]] if table.root in ranks else None
        if obstacle := self._target.obstacle(table):
            return Verdict(Standing.NO_EQUIVALENT, reason=obstacle)
        if offer is None:
            return prover.verdict(change, None, None)
        parent = earlier[table.parent] if table.parent else None
        if table.parent and parent and parent.standing is Standing.NO_EQUIVALENT:
            return parent._replace(reason=f"its rows move with those of `{table.parent.name}`")
        if offer.domain is None:
            return Verdict(Standing.NO_EQUIVALENT, reason=offer.remark)
        real = self._real.get((table, ranks[table.root]))
        verdict = prover.verdict(change, offer.domain, real)
        has_own_keys = real is not None and bool(real.pairs or real.doubt)
        # A child's keys are its parent's, whatever else its column could hold.
        if parent and verdict.standing is Standing.LIMITED and not has_own_keys:
            is_settled = parent.standing is Standing.IDENTICAL
            return (
                parent._replace(keys=f"the keys of `{table.root.name}`") if is_settled else parent
            )
        return verdict

    def _written(self, chosen: Chosen) -> Differ:
        """Write a config, and load it as any other."""
        with tempfile.TemporaryDirectory(prefix="shardroute-") as name:
            folder.write(Path(name), self._target.files(chosen, {}))
            written = load_layout(name, LoadOptions(), self._target.name)
        return Differ(ConfigPair(self._layout, written, self._definitions), self._now)


def _note(table: Table, verdict: Verdict) -> str:
    """For whoever reads the config: under what condition it finds the table's rows."""
    if verdict.standing is Standing.NO_EQUIVALENT:
        return f"DO NOT USE YET: {table.name} has {verdict}."
    return f"{table.name} is {verdict}." if verdict.keys else ""


def _require_convertible(layout: Layout, target: str) -> None:
    if layout.proxy.name in (target, "shardingsphere"):
        sources = "Mycat's" if target == "dble" else "Mycat's and dble's"
        raise ConfigError(
            f"this is a config of {layout.proxy.title}; --to {target} takes {sources}"
        )
    for table in layout.tables():
        if table.fault:
            raise ConfigError(f"`{table.name}` cannot be routed: {table.fault}")
    schemas = layout.schemas.values()
    nodes = {node for table in layout.tables() for node in table.nodes}
    for node in sorted(nodes | {each.default_node for each in schemas if each.default_node}):
        if not node.address:
            raise ConfigError(
                f"the host {node.host} of {node.name} has no address that can be read"
            )
        if node.engine not in _MYSQL_ENGINES:
            raise ConfigError(f"{node.name} is on {node.engine}, and only MySQL is converted")
