"""Whether a table's rows are where the written config looks for them."""

from collections.abc import Hashable, Iterator
from enum import StrEnum
from typing import NamedTuple

from shardroute.jobs.convert.domains import ALL_NUMBERS, ALL_TIMES, Domain
from shardroute.jobs.diff import populations
from shardroute.jobs.diff.changes import Change
from shardroute.jobs.diff.comparison import PROBE_SIZE, Comparison
from shardroute.jobs.diff.counts import KeyCounts, Method
from shardroute.jobs.diff.differ import Differ
from shardroute.jobs.diff.pairing import Pairing
from shardroute.jobs.diff.pools import Pool
from shardroute.jobs.diff.populations import Population
from shardroute.model.wallclock import DAY, SECOND
from shardroute.model.wording import counted
from shardroute.placement.abilities import PlacesNull
from shardroute.placement.keys.columns import KeyColumn

_SAMPLE_SIZE = 1000


class Likeness(StrEnum):
    IDENTICAL = "identical"  # for every key that it can have
    LIMITED = "limited"  # identical for stated keys
    NO_EQUIVALENT = "no-equivalent"


class Equivalence(NamedTuple):
    likeness: Likeness
    keys: str = ""  # those for which it is identical
    reason: str = ""  # why it has no equivalent, or what is known of its other keys
    moves_keys: bool = False  # whether real keys were found among those others

    def __str__(self) -> str:
        if self.likeness is Likeness.NO_EQUIVALENT:
            return f"no equivalent: {self.reason}"
        only = " only" if self.likeness is Likeness.LIMITED else ""
        words = f"identical{only} for {self.keys}" if self.keys else "identical"
        return f"{words}; {self.reason}" if self.reason else words


class Prover:
    """A domain comes from reasoning. This tries its edges and samples on what was written."""

    def __init__(self, differ: Differ) -> None:
        self._differ = differ
        self._tried: dict[Hashable, KeyCounts] = {}

    def of_places(self, change: Change) -> Equivalence:
        """For a table whose rows have one place to be, or are in all its places."""
        pairing = self._differ.pairing(change)
        if set(pairing.old_places.identities) == set(pairing.new_places.identities):
            return Equivalence(Likeness.IDENTICAL)
        reason = change.fault or "the written config has it elsewhere"
        return Equivalence(Likeness.NO_EQUIVALENT, reason=reason)

    def of_keys(self, change: Change, domain: Domain, real: KeyCounts | None) -> Equivalence:
        pairing = self._differ.pairing(change)
        tried = self._try(pairing, domain)
        if tried.has_moves:
            reason = f"the written rule gives the key {tried.first_moved!r} another place"
            return Equivalence(Likeness.NO_EQUIVALENT, reason=reason)
        if real and real.lost:
            reason = f"it has no place for {real.lost_count:,} of your keys"
            return Equivalence(
                Likeness.LIMITED, domain.words, f"{reason}, such as {real.lost[0]!r}"
            )
        if real and real.has_moves:
            moved = sum(count for pair, count in real.pairs.items() if pairing.moves(pair))
            reason = f"it moves {moved:,} of your keys, such as {real.first_moved!r}"
            return Equivalence(Likeness.LIMITED, domain.words, reason, moves_keys=True)
        if real and real.doubt:
            return Equivalence(Likeness.LIMITED, domain.words, real.doubt)
        column = pairing.old.readers[0][1]
        doubt = tried.doubt or _doubt_of_null(pairing, column)
        if domain.covers(column) and not doubt:
            return Equivalence(Likeness.IDENTICAL, _keys_of_type(column, domain))
        if real and real.shows_no_moves:
            return Equivalence(Likeness.IDENTICAL, f"your {counted(real.pairs.total(), 'key')}")
        return Equivalence(Likeness.LIMITED, domain.words, doubt)

    def _try(self, pairing: Pairing, domain: Domain) -> KeyCounts:
        signature = pairing.signature, domain
        if signature not in self._tried:
            comparison = Comparison(pairing, self._differ.now)
            axis = comparison.axes[0]
            key_format = pairing.old.readers[0][1].algorithm.key_format
            kinds = [*axis.others(), *_throughout(domain)]
            pools = [axis.usual(_SAMPLE_SIZE), *(axis.sample(each, PROBE_SIZE) for each in kinds)]
            values = [
                each for pool in pools for each in pool.values if domain.holds(each, key_format)
            ]
            self._tried[signature] = comparison.count(
                [Pool(Method.SAMPLE, "", values)], len(values)
            )
        return self._tried[signature]


def _keys_of_type(column: KeyColumn, domain: Domain) -> str:
    declared = column.spec.declared
    if declared is None:
        return ""
    valid = "valid " if domain.times else ""
    return f"every {valid}{declared.type.upper()}{' UNSIGNED' * declared.is_unsigned}"


def _throughout(domain: Domain) -> Iterator[Population]:
    """Keys at the ends of a domain, and all over it."""
    if domain.times or domain.numbers not in (None, ALL_NUMBERS):
        low, high = domain.times or domain.numbers or ALL_TIMES
        steps = (0, SECOND, DAY) if domain.times else range(64)
        yield populations.listed("its ends", (end for by in steps for end in (low + by, high - by)))
        yield (populations.times if domain.times else populations.numbers)(low, high)


def _doubt_of_null(pairing: Pairing, column: KeyColumn) -> str:
    """A proxy that has no place for NULL has stored no such row."""
    declared = column.spec.declared
    if not isinstance(column.algorithm, PlacesNull) or (declared and not declared.is_nullable):
        return ""
    return (
        "rows whose key is NULL have no place" if pairing.moves(pairing.positions([None])) else ""
    )
