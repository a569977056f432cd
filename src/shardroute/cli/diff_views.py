"""The output of `shardroute diff`."""

from collections import Counter
from collections.abc import Mapping

from shardroute.cli import terminal
from shardroute.cli.selection import display_name
from shardroute.cli.terminal import paint, safe
from shardroute.jobs.diff.changes import UNLISTED, Change
from shardroute.jobs.diff.counts import Method
from shardroute.jobs.diff.differ import Status, TableDiff
from shardroute.jobs.diff.order import Reordering
from shardroute.jobs.diff.places import Balance, Identity, Place, RowFlow
from shardroute.jobs.diff.real import MovedKey
from shardroute.model.layout import Layout
from shardroute.model.wording import counted

_WIDEST_MATRIX = 12
_WIDEST_LINE = 120
_MOVES_SHOWN = 20
_NO_NODE = "no node"
_METHODS = {Method.EXACT: "exact over", Method.SAMPLE: "a sample of", Method.REAL: "by"}


def diff_object(result: TableDiff, keys: list[MovedKey] | None) -> dict[str, object]:
    flow, order = result.flow, result.better_order

    def place(where: Place | None) -> object:
        return where and {
            "node": where.node.name,
            "host": where.node.host,
            "address": where.node.address,
            "database": where.node.database,
            "table": where.sub_table or result.change.name,
        }

    moves = flow.moves if flow else []
    fields: dict[str, object] = {
        "name": result.change.name,
        "schema": result.change.schema,
        "status": result.status,
        "moved_share": result.moved_share,
        "may_move": result.may_move,
        "lost_share": flow and flow.lost_share,
        "method": flow and flow.counts.method,
        "basis": flow and flow.counts.basis,
        "note": "; ".join(result.notes) or None,
        "moves": [
            {"from": place(source), "to": place(target), "share": share, "rows": rows}
            for source, target, share, rows in moves
        ],
        "balance": [
            {"place": place(where), "before": before, "after": after}
            for where, before, after in (flow.balance if flow and moves else [])
        ],
        "lost_keys": flow.counts.lost if flow else [],
        "better_order": order
        and {"places": [place(each) for each in order.places], "moved_share": order.moved_share},
    }
    if keys is None:
        return fields
    listed = [{"key": key, "from": place(source), "to": place(to)} for key, source, to in keys]
    return fields | {"moved_keys": listed}


def diff_lines(
    results: list[TableDiff], listed: Mapping[Change, list[MovedKey]], layout: Layout
) -> list[str]:
    lines: list[str] = []
    first_with: dict[RowFlow, str] = {}
    for result in results:
        name = safe(display_name(result.change, layout).replace(UNLISTED, "(unlisted tables)"))
        details = [safe(note) for note in result.notes]
        if result.flow and result.status is not Status.REMOVED:
            twin = first_with.setdefault(result.flow, name)
            if twin == name:
                details += _flow_lines(result.flow, listed.get(result.change, []))
                details += [_order_line(result.better_order)] if result.better_order else []
            elif result.moved_share:
                details.append(f"as in {twin}")
        if details or result.status is not Status.SAME:
            lines.append(f"{paint(name, bold=True)}: {_verdict(result)}")
            lines += [f"  {line}".rstrip() for line in details] + [""]
    tables = [each for each in results if each.change.name != UNLISTED or each.may_move]
    moving = sum(1 for result in tables if result.moved_share)
    unknown = sum(1 for result in tables if result.status is Status.UNKNOWN)
    summary = f"Rows move in {moving} of {counted(len(tables), 'table')}"
    unsure = sum(1 for result in tables if result.others_may_move)
    summary += f", and may in {unsure} more" if unsure else ""
    return [*lines, summary + (f"; {unknown} could not be compared." if unknown else ".")]


def _order_line(order: Reordering) -> str:
    has_one_node = len({place.node for place in order.places}) == 1
    names = [(has_one_node and place.sub_table) or place.label for place in order.places]
    share = f"{_percent(order.moved_share)} of rows" if order.moved_share else "no rows"
    return f"{share} would move if it were listed as {safe(','.join(names))}"


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def _verdict(result: TableDiff) -> str:
    flow = result.flow
    if flow is None:
        return "new" if result.status is Status.ADDED else paint("cannot be compared", "red")
    if result.status is Status.REMOVED:
        return paint("no longer in the config", "red")
    verdict = "no rows move"
    if result.others_may_move:
        verdict = f"{paint('some rows may move', 'yellow')}, but none of the usual ones"
    if flow.moved_share:
        verdict = paint(f"{_percent(flow.moved_share)} of rows move", "yellow")
    if flow.lost_share:
        verdict += paint(f", {_percent(flow.lost_share)} to no node", "red")
    return f"{verdict} ({_METHODS[flow.counts.method]} {safe(flow.counts.basis)})"


def _flow_lines(flow: RowFlow, keys: list[MovedKey]) -> list[str]:
    lines = []
    if flow.counts.lost:
        lines.append(f"keys that lose their node include: {safe(', '.join(flow.counts.lost))}")
    if flow.moves:
        matrix = _matrix(flow) if len(flow.balance) <= _WIDEST_MATRIX else []
        lines += matrix if matrix and len(matrix[0]) <= _WIDEST_LINE else _largest_moves(flow)
    labels = _labels(flow) if keys else {}
    rows = [
        [safe(key), _label(labels, source), "->", _label(labels, to)] for key, source, to in keys
    ]
    return lines + ([""] if rows else []) + terminal.aligned(rows)


def _labels(flow: RowFlow) -> dict[Identity, str]:
    """A name for each place. Where one node's name stands for two places, each says which."""
    uses = Counter(each.place.label for each in flow.balance)
    labels: dict[Identity, str] = {}
    for place, _, _ in flow.balance:
        server, database, _ = place.identity
        where = f" ({server}/{database})" if uses[place.label] > 1 else ""
        labels[place.identity] = safe(place.label + where)
    return labels


def _label(labels: dict[Identity, str], place: Place | None) -> str:
    return labels[place.identity] if place else _NO_NODE


def _matrix(flow: RowFlow) -> list[str]:
    """A row for each place, with what it sends to each other and its share before and after."""
    labels = _labels(flow)
    shares = {(_label(labels, m.source), _label(labels, m.target)): m.share for m in flow.moves}
    reached = {target for _, target in shares}
    targets = [name for name in (*labels.values(), _NO_NODE) if name in reached]
    rows = [["from", *(f"to {name}" for name in targets), "before", "after"]]
    for place, before, after in flow.balance:
        source = _label(labels, place)
        cells = [_percent(shares[source, to]) if (source, to) in shares else "-" for to in targets]
        rows.append([source, *cells, _percent(before), _percent(after)])
    return terminal.aligned(rows, right=range(1, len(rows[0])))


def _largest_moves(flow: RowFlow) -> list[str]:
    labels = _labels(flow)
    moves = sorted(flow.moves, key=lambda move: -move.share)[:_MOVES_SHOWN]
    rows = [
        [_label(labels, move.source), "->", _label(labels, move.target), _percent(move.share)]
        for move in moves
    ]
    lines = terminal.aligned(rows, right=[3])
    if len(flow.moves) > len(moves):
        lines.append(f"and {len(flow.moves) - len(moves):,} more, which --format json lists")
    return [*lines, _spread(flow.balance)]


def _spread(balance: list[Balance]) -> str:
    def words(shares: list[float]) -> str:
        held = [share for share in shares if share] or [0]
        return f"{_percent(min(held))} to {_percent(max(held))}"

    before, after = [each.before for each in balance], [each.after for each in balance]
    return f"each place with rows holds {words(before)} of them before, and {words(after)} after"
