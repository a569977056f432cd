"""A statement whose parameters are not bound, as in a mapper, is tried with many values.

It loses rows if it does for some of them, and is refused if it is for all. Each value has the type
of its key, since that is what Java code binds.
"""

import re
from bisect import bisect_left
from random import Random

from shardroute.model.algorithm import KeyType
from shardroute.model.errors import RouteError, UnreadableKeyError
from shardroute.model.findings import Finding, FindingCode, Severity
from shardroute.model.predictions import Outcome, Prediction
from shardroute.model.wallclock import DAY, midnight
from shardroute.placement.abilities import edge_after, lap_of
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.tables import PlacedTable
from shardroute.planning.run.plan import Plan, Resolution
from shardroute.proxies.shardingsphere.prediction.causes import RefusedError, UnsureError
from shardroute.proxies.shardingsphere.prediction.queries import QueryReader
from shardroute.proxies.shardingsphere.prediction.readers import Reader, refusal
from shardroute.proxies.shardingsphere.prediction.values import holds_text
from shardroute.sql.bound import BoundStatement, has_named_parameters

_TRIALS = 160
_TRIALS_OF_PLAIN = 6  # for a shape that has no way to lose rows
_MOST_VALUES = 100_000  # drawn for one statement
_MOST_EDGES = 24
_NUMBERS = [*range(12), *(7**power for power in range(2, 22, 2))]
_PARAMETER_NAME = re.compile(r"[:%]\(?(\w*)")


def try_values(reader: QueryReader, plan: Plan, resolution: Resolution) -> Prediction:
    tried = [
        each for each in _trials(reader, plan, resolution) if each.outcome is not Outcome.UNKNOWN
    ]
    routed = [each for each in tried if each.outcome is Outcome.ROUTES]
    if tried and not routed:
        return tried[0]._replace(findings=tuple(map(_in_general, tried[0].findings)))
    if not tried:
        raise UnsureError("its route depends on the parameters")
    seen = [{finding.code: finding for finding in each.findings} for each in routed]
    found: dict[FindingCode, Finding] = {}
    for findings in seen:
        for code, finding in findings.items():
            if finding.severity is Severity.ERROR or all(code in each for each in seen):
                found.setdefault(code, _in_general(finding))
    routes = resolution.table_routes()
    tables = {each.placed.table: each.placed for each in routes}
    reaches = dict.fromkeys(tables, 0)
    for each in routes:
        reaches[each.placed.table] |= each.reach
    possible = Reader().routed(resolution.index, [*tables.values()], [*reaches.values()])
    return possible._replace(
        reason="the parameters choose among these", findings=(*found.values(),)
    )


def _in_general(finding: Finding) -> Finding:
    if finding.severity is not Severity.ERROR:
        return finding
    return finding._replace(message=f"for some values of the parameters, {finding.message}")


def _trials(reader: QueryReader, plan: Plan, resolution: Resolution) -> list[Prediction]:
    bound, judge = resolution.bound, reader.judge
    scan, draw = bound.scan, Random(0)
    choices = _choices(reader, bound)
    is_misread = reader.drops_groups or any(each.misreading for each in judge.conditions)
    is_plain = judge.mention_count == 1 and not is_misread
    count = min(_TRIALS_OF_PLAIN if is_plain else _TRIALS, _MOST_VALUES // len(choices) + 1)
    predictions = []
    for trial in range(count if all(choices) else 0):
        # Values that are equal or close matter as much as those that are far apart.
        start, width = draw.random(), (0, 2, 4, 1000)[trial % 4]
        values = [
            each[(int(start * len(each)) + draw.randint(0, width)) % len(each)] for each in choices
        ]
        if trial % 3 and all(each is choices[0] for each in choices):
            values.sort(reverse=trial % 6 == 5)
        params: object = values
        if has_named_parameters(scan):
            names = [_PARAMETER_NAME.match(scan.text, at) for at in scan.parameters]
            params = {name[1]: value for name, value in zip(names, values, strict=True) if name}
        tried = BoundStatement(scan, params, bound.clock)
        tried.hint = bound.hint
        try:
            predictions.append(reader.predict(tried, plan.run(tried)))
        except RefusedError as error:
            predictions.append(refusal(error.cause))
        except (RouteError, UnsureError):
            continue
    return predictions


def _choices(reader: QueryReader, bound: BoundStatement) -> list[list[int] | list[str]]:
    """For each parameter. One that stands beside no key may still reach one, as in `id = ? + 1`."""
    scan, placed = bound.scan, {each.placed.table: each.placed for each in reader.sharded}
    keys = {
        (table, key.name): _usual_values(placed[table], key.column)
        for table in placed
        for key in placed[table].keys
    }
    assigned = [each for clause in reader.assignments for each in clause[0]]
    conditions = [
        each for each in reader.judge.conditions + assigned if (each.table, each.column) in keys
    ]
    first = keys[conditions[0].table, conditions[0].column] if conditions else None
    choices = [first or next(filter(None, keys.values()), _NUMBERS)] * len(scan.parameters)
    for condition in conditions:
        for slot in (each.slot() for each in condition.operands if each.slot() >= 0):
            start, end = (
                bisect_left(scan.parameters, at) for at in scan.slots[2 * slot : 2 * slot + 2]
            )
            choices[start:end] = [keys[condition.table, condition.column]] * (end - start)
    return choices


def _usual_values(placed: PlacedTable, column: KeyColumn) -> list[int] | list[str]:
    """In order, on both sides of the algorithm's first edges, and each with a table."""
    algorithm, key_format = column.algorithm, column.algorithm.key_format
    numbers = list(_NUMBERS)
    if lap := lap_of(algorithm, column.size, midnight(2000, 1, 1)):
        step, edge = DAY if key_format else 1, lap[0]
        numbers = [] if key_format else numbers
        for _ in range(_MOST_EDGES):
            numbers += [edge - step, edge, edge + step]
            edge = edge_after(algorithm, edge) or edge
    numbers = sorted(set(numbers))
    if key_format:
        return [each for each in map(key_format.write, numbers) if _has_table(column, each)]
    is_text = holds_text(placed, column.name)
    if algorithm.key_type is KeyType.NUMBER or is_text is False:
        return [each for each in numbers if _has_table(column, each)]
    endings = [name[start:] for name in placed.table.sub_tables[:8] for start in range(len(name))]
    texts = [f"{number:016}" for number in numbers] + [f"key{number}" for number in numbers]
    return sorted(
        [each for each in texts if _has_table(column, each)]
        or [each for each in endings if _has_table(column, each)]
    )


def _has_table(column: KeyColumn, key: int | str) -> bool:
    algorithm = column.algorithm
    try:
        token = algorithm.place(key) if isinstance(key, str) else algorithm.place_value(key)
    except UnreadableKeyError:
        return len(column.rule.columns) > 1
    return 0 <= token < column.size
