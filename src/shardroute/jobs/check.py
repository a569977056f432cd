"""Whether a config is sound: the loader's problems, and what only whole tables show."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from shardroute.jobs.check_columns import column_problems
from shardroute.jobs.check_keys import UNBOUNDED, Runway, runway_of
from shardroute.model.algorithm import Algorithm
from shardroute.model.findings import Severity
from shardroute.model.layout import Layout, Problem, Table, TableKind
from shardroute.placement.abilities import (
    Clocked,
    at_time,
)
from shardroute.placement.positions import members, run
from shardroute.sql.definitions import TableDefinition

DEFAULT_WITHIN = 30
_NAMES_SHOWN = 5
_WORST_FIRST = (Severity.ERROR, Severity.WARNING, Severity.INFO)


class CheckedTable(NamedTuple):
    table: Table
    runway: Runway


class CheckReport(NamedTuple):
    findings: list[Problem]  # worst first, then by file and line
    tables: list[CheckedTable]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity is Severity.ERROR for finding in self.findings)


def check(
    layout: Layout,
    now: int,
    *,
    within: int = DEFAULT_WITHIN,
    only: list[Table] | None = None,
    definition_of: Callable[[Table], TableDefinition | None] = lambda table: None,
) -> CheckReport:
    """Check a layout, or `only` some of its tables, at the wall-clock time `now`.

    A date rule with no more than `within` days left is an error.
    """
    tables = layout.tables() if only is None else only

    @cache
    def study(algorithm: Algorithm, size: int) -> tuple[Runway, list[int]]:
        timed = at_time(algorithm, now)
        return runway_of(timed, size, now), members(run(0, size - 1, size) & ~timed.possible(size))

    findings = list(_loader_problems(layout, tables))
    checked = []
    for table in tables:
        runway, unused = UNBOUNDED, list[int]()
        if table.rule and not table.fault:
            runway, unused = study(table.rule.algorithm, table.size)
        checked.append(CheckedTable(table, runway))
        if not table.fault:
            findings += _kind_problems(table)
            findings += column_problems(table, definition_of, now)
        if not table.fault and table.kind is TableKind.SHARDED:
            findings += _runway_problems(table, runway, within)
            findings += _placement_problems(table, unused)
    findings.sort(key=lambda each: (_WORST_FIRST.index(each.severity), each.source))
    return CheckReport(findings, checked)


def _loader_problems(layout: Layout, tables: list[Table]) -> Iterator[Problem]:
    """Those of the tables, and those of the config as a whole."""
    names = {(each.schema, each.name) for table in tables for each in (table, table.root)}
    for problem in layout.problems:
        # What a function depends on is of no account while no table uses it.
        is_general = not problem.tables and not problem.code.startswith("depends-on-")
        if is_general or not names.isdisjoint(problem.tables):
            yield problem


def _kind_problems(table: Table) -> Iterator[Problem]:
    if table.kind is TableKind.UNRULED:
        yield table.problem(
            "no-rule",
            Severity.WARNING,
            f"{table.name} is in {table.size} places with no rule, so each gets every row "
            "and reads return every copy",
            'Give it a rule, or type="global".',
        )
    if table.parent and (table.key is None or table.parent is not table.root):
        yield table.problem(
            "child-lookup",
            Severity.WARNING,
            f"every insert into {table.name} makes Mycat search the nodes for its parent row",
            f"Make it a child of {table.root.name} whose parentKey is the shard key.",
        )


def _runway_problems(table: Table, runway: Runway, within: int) -> Iterator[Problem]:
    if runway.days_left is None or runway.days_left > within:
        return
    fix = "Add nodes at the end of the table's list; `diff` confirms that no row moves."
    if runway.has_run_out:
        message = f"{table.name} has no node for dates after {runway.last_key}; such inserts fail"
        yield table.problem("rule-expired", Severity.ERROR, message, fix)
    else:
        days = f"{runway.days_left} day{'' if runway.days_left == 1 else 's'}"
        message = f"{table.name} runs out of nodes in {days}, after {runway.last_key}"
        yield table.problem("rule-expiring", Severity.ERROR, message, fix)


def _placement_problems(table: Table, unused: list[int]) -> Iterator[Problem]:
    if len(unused) == table.size:
        message = f"no key of {table.name} has a node"
        fix = "See that its function's map is not empty, and that its positions start at 0."
        yield table.problem("no-key-placed", Severity.ERROR, message, fix)
    elif unused:
        names = [table.label_at(position) for position in unused[:_NAMES_SHOWN]]
        more = f" and {len(unused) - len(names)} more" if len(unused) > len(names) else ""
        yield table.problem(
            "unused-node",
            Severity.WARNING,
            f"no key of {table.name} reaches {', '.join(names)}{more}",
            "Take it off the table's list, or let the function reach it.",
        )
    if table.rule and isinstance(table.rule.algorithm, Clocked):
        yield table.problem(
            "depends-on-clock",
            Severity.WARNING,
            f"the node of a row of {table.name} changes as the row ages, but Mycat moves no rows",
            "Move rows as they age, or use PartitionByDate.",
        )
