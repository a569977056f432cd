"""What Mycat may do with a statement whose parameters are not bound, as in a mapper.

The statement is routed with well-formed keys from all over its tables. So whatever is found here
does happen for some values.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from random import Random

from shardroute.model import wallclock
from shardroute.model.algorithm import KeyType
from shardroute.model.errors import RouteError
from shardroute.model.findings import Finding, FindingCode
from shardroute.model.predictions import Outcome
from shardroute.placement.abilities import edge_after, lap_of, listed_keys_of
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.keys.dates import DateColumn
from shardroute.planning.planner import Planner, Planners
from shardroute.planning.run.plan import Resolution
from shardroute.sql.bound import BoundStatement, has_named_parameters

Key = int | str

_WORD = re.compile(r"\w+")
_FEW_TRIALS = 4  # for a statement that only names its keys
_MANY_TRIALS = 160
_MOST_KEYS = 24
_MOST_EDGES = 12
# Runs of neighbours, and numbers that lap the slots of a function or lie far apart.
_NUMBERS = [*range(1, 9), *range(130, 1100, 150), *(7 * 10**power + 3 for power in range(3, 10))]
_COUNTS: list[Key] = [1, 10]
_SOME_YEAR = wallclock.midnight(2020, 1, 1)


def possible_findings(
    planners: Planners, planner: Planner, resolution: Resolution, is_plain: bool
) -> tuple[Finding, ...]:
    """One of each code. A refusal counts if no trial is routed, since odd values are refused."""
    bound = resolution.bound
    found: dict[FindingCode, Finding] = {}
    refusals: tuple[Finding, ...] | None = ()
    pools, scan = _pools(resolution), bound.scan
    starts = scan.parameters if has_named_parameters(scan) else []
    names = [name[0] for start in starts if (name := _WORD.search(scan.text, start))]
    for values in _trials(pools, _FEW_TRIALS if is_plain else _MANY_TRIALS) if pools else ():
        params = dict(zip(names, values, strict=True)) if names else values
        try:
            trial = planners.resolve(planner, bound.clock, bound.scan.text, params)
        except RouteError:
            continue
        prediction = planners.predict(planner, trial)
        if prediction.outcome is Outcome.REJECTS:
            refusals = None if refusals is None else refusals or prediction.findings
            continue
        refusals = None
        for finding in prediction.findings:
            found.setdefault(finding.code, finding)
        if FindingCode.MYCAT_MISSES_ROWS in found:
            break
    found.pop(FindingCode.MYCAT_OVERREADS, None)
    return tuple(
        finding._replace(message=f"for some values of its parameters, {finding.message}")
        for finding in refusals or found.values()
    )


def _trials(pools: list[list[Key]], count: int) -> Iterator[list[Key]]:
    """All the parameters alike, then each after the last, then at random."""
    yield [pool[0] for pool in pools]
    yield [pool[at % len(pool)] for at, pool in enumerate(pools)]
    random = Random(0)
    most = len(pools[0]) if len(pools) == 1 else count
    for trial in range(min(count, most + 2) - 2):
        shares = [random.random() for _ in pools] if len(pools) > 1 else [trial / most]
        shares = sorted(shares) if trial % 2 else shares  # a range's ends must ascend
        yield [pool[int(share * len(pool))] for share, pool in zip(shares, pools, strict=True)]


def _pools(resolution: Resolution) -> list[list[Key]]:
    """For each parameter, the keys of the key column that is named last before it."""
    bound = resolution.bound
    columns = [routed.placed.column for routed in resolution.table_routes()]
    by_word = {column.name: _keys(column, bound) for column in reversed(columns) if column}
    by_word = {word: keys for word, keys in by_word.items() if keys}
    if not by_word:
        return []
    pools = [next(reversed(by_word.values()))]
    by_word |= {"having": _COUNTS, "limit": _COUNTS}
    starts = []
    for found in _WORD.finditer(bound.scan.text):
        if pool := by_word.get(found[0].lower()):
            starts.append(found.start())
            pools.append(pool)
    return [pools[bisect_right(starts, start)] for start in bound.scan.parameters]


def _keys(column: KeyColumn, bound: BoundStatement) -> list[Key]:
    """A few keys of each of several shards, in ascending order."""
    column = column.at(bound)
    algorithm, is_date = column.algorithm, isinstance(column, DateColumn)
    values = [] if is_date else list(_NUMBERS)
    lap = lap_of(algorithm, column.size, _SOME_YEAR)
    edge = None if lap is None else lap[0]
    step = wallclock.DAY if is_date else 1
    for _ in range(_MOST_EDGES):
        if edge is not None:
            values += [edge, edge - step]
            edge = edge_after(algorithm, edge)
    keys: list[Key] = [*listed_keys_of(algorithm)]
    is_spelt = is_date or algorithm.key_type is KeyType.TEXT
    keys += [column.key_of(value) if is_spelt else value for value in sorted(set(values))]
    by_token: dict[int, list[Key]] = {}
    for key in keys:
        try:
            by_token.setdefault(column.token(key), []).append(key)
        except RouteError:
            continue
    chosen = [key for own in by_token.values() for key in (own[0], own[len(own) // 2], own[-1])]
    kept = set(chosen[:_MOST_KEYS])
    return [key for key in keys if key in kept]
