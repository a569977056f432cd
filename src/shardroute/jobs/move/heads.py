"""What stands before a script's rows: its purpose, its checks and its new tables."""

from collections.abc import Collection, Sequence

from shardroute.jobs.move import guards
from shardroute.jobs.move.folder import COPY, DELETE, GONE
from shardroute.jobs.move.guards import Check
from shardroute.jobs.move.marking import Marking
from shardroute.jobs.move.nodes import MovingCluster
from shardroute.jobs.move.standings import Standings
from shardroute.jobs.move.witnesses import Witness
from shardroute.model.errors import InputError
from shardroute.model.layout import DataNode

_PURPOSES = {
    COPY: "Copies rows to {}. It changes no row that is there, and may be loaded again.",
    DELETE: "Deletes from {} the rows that the dumps show at their homes. It may be loaded again.",
    GONE: "Deletes from {} rows that NO OTHER NODE HAS. Load it only if they were deleted at home.",
}


class Heads:
    """A script would do harm on a *partner*: a node that has the twins of its rows."""

    def __init__(
        self, cluster: MovingCluster, standings: Standings, marking: Marking, servers_differ: bool
    ) -> None:
        self._cluster = cluster
        self._witnesses = marking.witnesses
        self._servers_differ = servers_differ
        nodes = {each.node.order: each.node for each in standings.tables if each.node}
        self._homes: dict[DataNode, set[DataNode]] = {}  # of the rows that each node deletes
        for order, home in marking.deleted_for:
            self._homes.setdefault(nodes[order], set()).add(nodes[home])
        self._dumped = {(each.node, each.name) for each in standings.tables if each.is_dumped}

    def of(
        self,
        folder: str,
        node: DataNode,
        tables: Collection[str],
        origins: set[DataNode],
        created: Sequence[str],
    ) -> bytes:
        """`tables` are those that it changes or creates. Raises InputError."""
        label = self._cluster.label(node)
        partners = (origins if folder == COPY else self._homes.get(node, set())) - {node}
        needed: dict[tuple[Witness, ...], None] = {}
        foreign: list[Witness] = []
        for partner in sorted(partners, key=lambda each: each.order):
            own = self._witnesses.on(node.order, not_on=partner.order)
            theirs = [
                witness
                for witness in self._witnesses.on(partner.order, not_on=node.order)
                if witness.table in tables or (node, witness.table) in self._dumped
            ]
            if folder == DELETE and not own and not theirs:
                own = self._last_resort(node, partner)
            needed[own] = None
            foreign += theirs
        lack = f"this database lacks rows that the dump of {label} has"
        event = "INSERT" if folder == COPY else "DELETE"
        groups = [*filter(None, needed)] or [self._witnesses.on(node.order)]
        first = [
            self._name_check(node),
            (guards.has_trigger(event, tables), f"{event} triggers would fire: drop them for now"),
        ]
        # These name tables, so in a wrong database they could fail with a less telling error.
        own_rows = [(b"NOT " + guards.has_any(group), lack) for group in groups if group]
        surplus = f"this database has rows of another node than {label}"
        other_rows = [(guards.has_any(foreign), surplus)] if foreign else []
        steps = [guards.guard(first)]
        if created:
            creation = "".join(created).encode(errors="surrogateescape")
            steps += [guards.later_guard(own_rows), creation, guards.later_guard(other_rows)]
        else:
            steps.append(guards.later_guard(own_rows + other_rows))
        where = f"{label} (database {node.database} on {node.address or node.host})"
        opening = guards.opening([_PURPOSES[folder].format(where), "Written by shardroute move."])
        return opening + b"".join(steps)

    def _last_resort(self, node: DataNode, partner: DataNode) -> tuple[Witness, ...]:
        """For nodes that no row at home tells apart.

        Two dumps of one database show a twin for every row, and would have all of them deleted.
        """
        cluster = self._cluster
        names = [cluster.dumped_database(each) or each.database for each in (node, partner)]
        if names[0].lower() != names[1].lower():
            return ()
        strays = self._witnesses.on(node.order, not_on=partner.order, strays=True)
        if not strays and not self._servers_differ:
            both = f"{cluster.label(node)} and {cluster.label(partner)}"
            raise InputError(
                f"the dumps of {both} may be of one database, since both are of `{names[0]}` and "
                "have the same rows. Check the server of each dump, and that the configs spell "
                "each server's address alike. If they are two servers, add --servers-differ"
            )
        return strays

    def _name_check(self, node: DataNode) -> Check:
        cluster = self._cluster
        fault = f"this file is for {cluster.label(node)} in database {node.database}"
        own = {node.database, cluster.dumped_database(node)} - {""}
        if node not in cluster.paths and cluster.is_rehearsal:
            others = {n.database for each in cluster.layouts for n in each.nodes} - own
            others |= {cluster.dumped_database(other) for other in cluster.paths}
            return guards.in_database(sorted(others)), fault
        return b"NOT " + guards.in_database(sorted(own)), fault
