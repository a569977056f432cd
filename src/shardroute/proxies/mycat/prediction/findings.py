"""Set Mycat's answer beside the route that the rows need."""

from typing import Final

from shardroute.model.findings import Finding, FindingCode
from shardroute.model.routes import Kind
from shardroute.placement.positions import members
from shardroute.placement.tables import PlacedTable
from shardroute.planning.run.insert_plan import InsertBinding
from shardroute.planning.run.plan import Binding
from shardroute.proxies.mycat.prediction.answers import Answer, Fault, Reader
from shardroute.proxies.mycat.prediction.insert_reader import misplaced_rows
from shardroute.sql.bound import Bound

_MAX_LISTED: Final = 6


def differences(reader: Reader, bound: Bound, binding: Binding, answer: Answer) -> list[Finding]:
    """`bound` is the statement that `reader` read, which may be the one in a hint."""
    findings: list[Finding] = []
    if answer.is_comparable:
        finding = _misplaced(reader, bound, binding, answer)
        if finding is None and answer.nodes != binding.nodes:
            finding = _other_nodes(reader, bound, binding, answer)
        if finding is None and answer.table is not None and answer.rows is None:
            finding = _other_sub_tables(reader, bound, binding, answer, answer.table)
        if finding is not None:
            findings.append(finding)
    if answer.unrenamed:
        fault = Fault(
            f"it leaves the name `{answer.unrenamed}` as it is, but the node has only sub-tables",
            "name each sub-table in a statement of its own, after a dataNode hint",
        )
        findings.append(_finding(FindingCode.MYCAT_REJECTS, "it fails behind Mycat", fault))
    if answer.added_limit >= 0:
        fault = Fault("the schema sets sqlMaxLimit", "give the query a LIMIT of its own")
        effect = f"Mycat adds LIMIT {answer.added_limit}, and drops any further rows"
        findings.append(_finding(FindingCode.MYCAT_ADDS_LIMIT, effect, fault))
    return findings


def refusal(message: str, fix: str) -> Finding:
    return _finding(FindingCode.MYCAT_REJECTS, "Mycat refuses it", Fault(message.strip(), fix))


def _misplaced(reader: Reader, bound: Bound, binding: Binding, answer: Answer) -> Finding | None:
    rows, placed = answer.rows, answer.table
    if rows is None or placed is None or not isinstance(binding, InsertBinding):
        return None
    wrong = misplaced_rows(binding, answer)
    if not wrong:
        return None
    row, table = wrong[0], placed.table
    which = f"row {row + 1}" if len(rows) > 1 else "the row"
    places = (
        f"{table.label_at(rows[row])}, but lookups go to {table.label_at(binding.positions[row])}"
    )
    others = f" (and misplaces {len(wrong) - 1} more)" if len(wrong) > 1 else ""
    fault = reader.why_missed(bound, binding, answer)
    effect = f"Mycat stores {which} on {places}{others}"
    return _finding(FindingCode.MYCAT_MISPLACES_ROWS, effect, fault)


def _other_nodes(reader: Reader, bound: Bound, binding: Binding, answer: Answer) -> Finding | None:
    index, kind = binding.index, binding.kind()
    missed, extra = binding.nodes & ~answer.nodes, answer.nodes & ~binding.nodes
    if kind is Kind.LOCAL or (kind is Kind.ANY and answer.nodes and not extra):
        return None
    if kind is Kind.DEFERRED and answer.rows is not None:
        return None
    if missed or (answer.is_random and binding.nodes):
        used = ("one of " if answer.is_random else "") + (index.listed(answer.nodes) or "no node")
        effect = f"Mycat sends it to {used}, but it needs {index.listed(missed or binding.nodes)}"
        fault = reader.why_missed(bound, binding, answer)
        return _finding(FindingCode.MYCAT_MISSES_ROWS, effect, fault)
    effect = f"Mycat needlessly sends it to {index.listed(extra)}"
    return _finding(FindingCode.MYCAT_OVERREADS, effect, reader.why_wide(bound, binding))


def _other_sub_tables(
    reader: Reader, bound: Bound, binding: Binding, answer: Answer, placed: PlacedTable
) -> Finding | None:
    needed = 0
    for use in binding.uses():
        if use.placed.table is placed.table:
            needed |= use.reach
    if needed & ~answer.reach:
        used, missed = _labels(placed, answer.reach), _labels(placed, needed & ~answer.reach)
        effect = f"Mycat sends it to {used}, but it needs {missed}"
        fault = reader.why_missed(bound, binding, answer)
        return _finding(FindingCode.MYCAT_MISSES_ROWS, effect, fault)
    if not needed or needed == answer.reach:
        return None
    effect = f"Mycat needlessly sends it to {_labels(placed, answer.reach & ~needed)}"
    return _finding(FindingCode.MYCAT_OVERREADS, effect, reader.why_wide(bound, binding))


def _labels(placed: PlacedTable, reach: int) -> str:
    positions = members(reach)
    more = f" and {len(positions) - _MAX_LISTED} more" if len(positions) > _MAX_LISTED else ""
    return ", ".join([placed.table.label_at(at) for at in positions[:_MAX_LISTED]]) + more


def _finding(code: FindingCode, effect: str, fault: Fault) -> Finding:
    advice = fault.rewrite or fault.fix
    return Finding(code, f"{effect}: {fault.cause}" + (f"; {advice}" if advice else ""), fault.fix)
