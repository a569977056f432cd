"""Placement that depends on a setting which is not known, such as the proxy's release."""

# mypyc: compile

from dataclasses import replace
from math import lcm

from shardroute.model.algorithm import NOWHERE, Algorithm
from shardroute.model.errors import UndecidedKeyError, UnreadableKeyError
from shardroute.model.findings import Finding
from shardroute.model.layout import Layout
from shardroute.placement import abilities
from shardroute.placement.abilities import (
    Cyclic,
    DependsOnZone,
    Ranged,
    Remarking,
    Selective,
    Varied,
)
from shardroute.placement.positions import only


def without_guesses(layout: Layout) -> Layout:
    """For a job that stores or judges rows: a key that the unknown zone could move is an error."""
    return layout if layout.timezone else replace(layout, refuses_guesses=True)


def _token_if_any(algorithm: Algorithm, key: int | str) -> int:
    try:
        token = algorithm.place_key(key)
    except UndecidedKeyError:
        raise
    except UnreadableKeyError:
        return NOWHERE
    return token if token >= 0 else NOWHERE


class OneOf(Algorithm, Varied, Cyclic):
    """A newer or an older function. It places the keys on which the two agree."""

    def __init__(self, newer: Algorithm, older: Algorithm, lack: str) -> None:
        super().__init__(newer.key_type, newer.key_format)
        self.newer = newer
        self.older = older
        self.lack = lack  # what is not known, and the option that gives it

    def variants(self) -> list[Algorithm]:
        return [self.newer, self.older]

    def _agreed(self, key: int | str) -> int:
        token = _token_if_any(self.newer, key)
        if token != _token_if_any(self.older, key):
            raise UndecidedKeyError(f"its place depends on {self.lack}")
        return self.newer.place_key(key) if token == NOWHERE else token

    def place(self, key: str) -> int:
        return self._agreed(key)

    def place_value(self, value: int) -> int:
        return self._agreed(value)

    def candidates(self, key: int | str, size: int) -> int:
        try:
            newer, older = _token_if_any(self.newer, key), _token_if_any(self.older, key)
        except UndecidedKeyError:
            return self.possible(size)
        return only(newer, size) | only(older, size)

    def reach(self, low: int, high: int, size: int) -> int:
        return self.newer.reach(low, high, size) | self.older.reach(low, high, size)

    def possible(self, size: int) -> int:
        return self.newer.possible(size) | self.older.possible(size)

    def cycle(self) -> int:
        return lcm(abilities.cycle_of(self.newer), abilities.cycle_of(self.older))

    def explain(self, key: str) -> str:
        return self.newer.explain(key)


class OneOfDates(OneOf, Ranged, Selective, Remarking, DependsOnZone):
    """Its calendar is the newer function's."""

    def span(self, size: int) -> tuple[int | None, int | None]:
        return abilities.span_of(self.newer, size)

    def lap(self, size: int, now: int) -> tuple[int, int] | None:
        return abilities.lap_of(self.newer, size, now)

    def next_edge(self, value: int) -> int | None:
        edges = [abilities.edge_after(each, value) for each in self.variants()]
        known = [edge for edge in edges if edge is not None]
        return min(known) if known else None

    def wraps_at(self) -> int | None:
        return abilities.wrap_of(self.newer)

    def accepted(self, size: int) -> str:
        return self.newer.accepted(size) if isinstance(self.newer, Selective) else ""

    def remark(self, value: int) -> Finding | None:
        return self.newer.remark(value) if isinstance(self.newer, Remarking) else None

    def zone_remark(self, value: int) -> Finding | None:
        for each in self.variants():
            if isinstance(each, DependsOnZone) and (remark := each.zone_remark(value)):
                return remark
        return None

    def refusing_guesses(self) -> Algorithm:
        newer, older = [abilities.refusing_guesses(each) for each in self.variants()]
        return OneOfDates(newer, older, self.lack)
