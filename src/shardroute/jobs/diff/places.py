"""From counts of keys by position to flows of rows between physical places."""

import re
from collections import Counter
from functools import cache, cached_property
from typing import NamedTuple

from shardroute.jobs.diff.counts import NO_NODE, KeyCounts, Method
from shardroute.model.layout import DataNode, Table

_MYSQL_PORT = 3306

Identity = tuple[str, str, str]  # server, database and sub-table


@cache
def server_of(address: str) -> str:
    """One spelling for a host and port."""
    has_port = not address or re.search(r":[0-9]+$", address)
    return address.lower() if has_port else f"{address.lower()}:{_MYSQL_PORT}"


class Place(NamedTuple):
    node: DataNode
    sub_table: str  # "" where the physical table has the logical table's name

    @property
    def identity(self) -> Identity:
        server = server_of(self.node.address) or self.node.host
        return server, self.node.database, self.sub_table.lower()

    @property
    def label(self) -> str:
        return f"{self.node.name}.{self.sub_table}" if self.sub_table else self.node.name


class Move(NamedTuple):
    source: Place
    target: Place | None  # None for rows that lose their node
    share: float
    rows: int | None  # known only from real keys


class Balance(NamedTuple):
    place: Place
    before: float
    after: float


class Places:
    """Where a table's positions are. A table that is absent has none."""

    def __init__(self, table: Table | None) -> None:
        self.is_copied = table is not None and table.is_copied
        self.all = [] if table is None else [_place(table, at) for at in range(table.size)]
        self.identities = [place.identity for place in self.all]

    def holding(self, position: int) -> range:
        """The positions that store a row which the rule puts at `position`."""
        if position == NO_NODE:
            return range(0)
        return range(len(self.all)) if self.is_copied else range(position, position + 1)

    def moves_to(self, new: "Places", before: int, after: int) -> list[tuple[Place, Place | None]]:
        """What must be copied for a row with these two positions."""
        if after == NO_NODE:
            return [(self.all[before], None)]
        held = set(self.identities) if self.is_copied else {self.identities[before]}
        missing = [at for at in new.holding(after) if new.identities[at] not in held]
        return [(self.all[before], new.all[at]) for at in missing]


def _place(table: Table, position: int) -> Place:
    name = table.name_at(position)
    return Place(table.node_at(position), "" if name.lower() == table.name.lower() else name)


class RowFlow:
    """What becomes of some counted rows. Lost rows count as moved."""

    def __init__(self, counts: KeyCounts, old: Places, new: Places) -> None:
        self.counts = counts
        self.old, self.new = old, new
        self._total = counts.pairs.total() or 1
        self._moving = {
            pair: count for pair, count in counts.pairs.items() if old.moves_to(new, *pair)
        }
        self.moved_share = sum(self._moving.values()) / self._total
        self.lost_share = counts.lost_count / self._total

    @cached_property
    def moves(self) -> list[Move]:
        moved: Counter[tuple[Place, Place | None]] = Counter()
        for pair, count in sorted(self._moving.items()):
            for ends in self.old.moves_to(self.new, *pair):
                moved[ends] += count
        is_real = self.counts.method is Method.REAL
        return [Move(*ends, n / self._total, n if is_real else None) for ends, n in moved.items()]

    @cached_property
    def balance(self) -> list[Balance]:
        """Each place's share of the rows, before and after."""
        places: dict[Identity, Place] = {}
        held: list[Counter[Identity]] = [Counter(), Counter()]
        for index, side in enumerate((self.old, self.new)):
            for identity, place in zip(side.identities, side.all, strict=True):
                places.setdefault(identity, place)
            for pair, count in self.counts.pairs.items():
                for position in side.holding(pair[index]):
                    held[index][side.identities[position]] += count
        return [
            Balance(place, held[0][identity] / self._total, held[1][identity] / self._total)
            for identity, place in places.items()
        ]
