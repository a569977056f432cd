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
from shardroute.placement.abilities import PlacesNull
from shardroute.placement.keys.columns import KeyColumn

_SAMPLE_SIZE = 1000


class Standing(StrEnum):
    IDENTICAL = "identical"  # for every key that it can have
    LIMITED = "limited"  # identical for stated keys
    NO_EQUIVALENT = "no-equivalent"


class Verdict(NamedTuple):
    standing: Standing
    keys: str = ""  # those for which it is identical
    reason: str = ""  # why it has no equivalent, or what is known of its other keys
    moves_keys: bool = False  # whether real keys were found among those others

    def __str__(self) -> str:
        if self.standing is Standing.NO_EQUIVALENT:
            return f"no equivalent: {self.reason}"
        words = f"identical for {self.keys}" if self.keys else "identical"
        return f"{words}, but {self.reason}" if self.reason else words


def covers(domain: Domain, column: KeyColumn) -> bool:
    """Whether the column can hold no key outside the domain."""
    return domain.covers(column.spec.declared, column.algorithm)


def is_settled_by(counts: KeyCounts | None) -> bool:
    return counts is not None and bool(counts.pairs) and not counts.has_moves and not counts.doubt


class Prover:
    """A domain comes from reasoning. This tries its edges and samples on what was written."""

    def __init__(self, differ: Differ) -> None:
        self._differ = differ
        self._tried: dict[Hashable, KeyCounts] = {}

    def verdict(self, change: Change, domain: Domain | None, real: KeyCounts | None) -> Verdict:
        """`domain` is None for a table whose rows have one place to be."""
        if change.fault:
            return Verdict(Standing.NO_EQUIVALENT, reason=change.fault)
        pairing = self._differ.pairing(change)
        if domain is None:
            places = (set(each.identities) for each in (pairing.old_places, pairing.new_places))
            if next(places) == next(places):
                return Verdict(Standing.IDENTICAL)
            return Verdict(Standing.NO_EQUIVALENT, reason="the written config has it elsewhere")
        tried = self._try(pairing, domain)
        if tried.has_moves:
            reason = f"the written rule gives the key {tried.first_moved!r} another place"
            return Verdict(Standing.NO_EQUIVALENT, reason=reason)
        column = pairing.old.readers[0][1]
        doubt = tried.doubt or _doubt_of_null(pairing, column)
        if real and real.has_moves:
            moved = sum(count for pair, count in real.pairs.items() if pairing.moves(pair))
            reason = f"{moved:,} of your keys have another place, such as {real.first_moved!r}"
            return Verdict(Standing.LIMITED, domain.words, reason, moves_keys=True)
        if real and real.doubt:
            return Verdict(Standing.LIMITED, domain.words, real.doubt)
        if covers(domain, column) and not doubt:
            declared = column.spec.declared
            kind = declared and declared.type.upper() + " UNSIGNED" * declared.is_unsigned
            return Verdict(Standing.IDENTICAL, f"every {kind}" if kind else "")
        if real and is_settled_by(real):
            return Verdict(Standing.IDENTICAL, f"your {real.pairs.total():,} keys")
        return Verdict(Standing.LIMITED, domain.words, doubt)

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
