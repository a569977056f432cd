"""Build the reader of a SELECT, UPDATE or DELETE, making Mycat's checks in Mycat's order."""

from sqlglot import exp

from shardroute.placement.tables import PlacedTable
from shardroute.proxies.mycat.prediction import history, places
from shardroute.proxies.mycat.prediction.answers import (
    Answer,
    Reader,
    Rejecting,
    Settled,
    any_of,
)
from shardroute.proxies.mycat.prediction.branches import Branches, Split
from shardroute.proxies.mycat.prediction.checks import (
    APART,
    check_having,
    check_key_update,
    check_relationship,
    check_sub_tables,
    check_together,
    distributed_lock,
    distributed_write,
    is_averaging,
)
from shardroute.proxies.mycat.prediction.errors import SQL_MARK, RejectedError, no_node, unchecked
from shardroute.proxies.mycat.prediction.faults import Cause
from shardroute.proxies.mycat.prediction.key_cache import cache_faults
from shardroute.proxies.mycat.prediction.old_walk import OldWalk
from shardroute.proxies.mycat.prediction.premises import Premises
from shardroute.proxies.mycat.prediction.query_reader import QueryReader, SeenTable
from shardroute.proxies.mycat.prediction.schemas import SchemaView
from shardroute.proxies.mycat.prediction.spelling import Spelling
from shardroute.proxies.mycat.prediction.suspicion import FIRST_TABLE, suspects_of
from shardroute.proxies.mycat.prediction.walk import SeenComparison, Spot, Walk
from shardroute.sql.bound import BoundStatement

_SYSTEM_TABLES = ("information_schema.", "mysql.", "performance_schema.")
_ONE_AT_A_TIME = "update one table at a time, by its own key"
_COPIES = Cause(
    "it routes by the tables that it sees, and none of them is sharded",
    "query each table by itself",
)


class QueryBuilder:
    def __init__(self, view: SchemaView, premises: Premises, spelling: Spelling, into: str) -> None:
        self._view = view
        self._premises = premises
        self._tree = tree = spelling.tree
        self._is_old = view.release < history.NEW_PARSER
        self._is_select = isinstance(tree, exp.Query)
        self._walk = walk = (OldWalk if self._is_old else Walk)(view, premises, spelling)
        self._split = walk.statement(self._start())
        self.last_schema = walk.last_schema
        self._names = [
            name.removeprefix(view.name.lower() + ".")
            for name in (*walk.tables, into)
            if name and name != "dual" and not name.startswith(_SYSTEM_TABLES)
        ]
        self._names = list(dict.fromkeys(self._names))

    def _start(self) -> list[Spot]:
        tree = self._tree
        if self._is_old and isinstance(tree, exp.Select) and _reads_dual(tree):
            self._walk.has_or_in_subquery = tree.find(exp.Or) is not None
            return [Spot(tree.args["from_"])]  # it passes over the subqueries
        if self._is_select:
            return [Spot(tree)]
        if self._is_old and len(list(tree.find_all(exp.Table))) > 1:
            raise self._view.unchecked("a write that names several tables")
        if isinstance(tree, exp.Update):
            first = tree.this
            if not isinstance(first, exp.Table):
                raise unchecked("an UPDATE that starts with a derived table")
            if len(first.args.get("joins") or []) > 1:
                names = dict.fromkeys(table.name.upper() for table in first.find_all(exp.Table))
                message = f"multi table related update not supported,tables:[{', '.join(names)}]"
                raise RejectedError(message, _ONE_AT_A_TIME)
            self._walk.add_table(first, "" if first.args.get("joins") else first.alias)
            spots = [Spot(item.expression, places.ASSIGNED) for item in tree.expressions]
            parts = [tree.args.get("where")]
        else:
            targets = tree.args.get("tables") or []
            if len(targets) > 1 or (tree.this.args.get("joins") and not targets):
                raise RejectedError("NullPointerException", "delete from one table at a time")
            using = tree.args.get("using") or []
            sources = [*using, tree.this, *targets]
            spots, parts = [], [*sources, tree.args.get("where"), tree.args.get("order")]
        return spots + [Spot(part) for part in parts if part is not None]

    def reader(self, bound: BoundStatement) -> Reader:
        view, reader = self._view, self._routing_reader(bound)
        reader.has_several_tables = len([*self._tree.find_all(exp.Table)]) > 1
        if self._is_select:
            reader.spread_faults = distributed_lock(view, self._tree)
        elif not all(placed and placed.is_global for placed in map(view.table, self._names)):
            reader.spread_faults = distributed_write(view)
        return reader

    def _routing_reader(self, bound: BoundStatement) -> Reader:
        view, walk = self._view, self._walk
        tables = [
            view.table(name) or view.table(walk.aliases.get(name, "")) for name in self._names
        ]
        settled = self._check_update(tables[0]) if isinstance(self._tree, exp.Update) else None
        if isinstance(self._tree, exp.Select):
            check_having(self._tree)
        checks_subqueries = view.release >= history.CHECKS_SUBQUERIES
        if self._is_old and checks_subqueries and self._is_delete_by_range():
            raise view.unchecked("DELETE with BETWEEN")
        if self._is_old and (
            None in tables[1:]
            or any("." in name for name in walk.tables if not name.startswith(_SYSTEM_TABLES))
        ):
            raise view.unchecked("a table that this schema does not list")
        if walk.has_or_in_subquery and checks_subqueries:
            fix = "write the subquery without OR: use IN or UNION, or run it first"
            raise RejectedError("In subQuery,the or condition is not supported.", fix)
        has_average = is_averaging(self._tree)
        if (
            checks_subqueries
            and not check_together([view.table(name) for name in self._names], walk)
            and settled is None
            and not has_average
        ):
            raise RejectedError(no_node(view.name), APART)
        if settled is not None:
            return settled
        listed = [placed for placed in tables if placed is not None]
        check_relationship(view, listed, walk)
        if not tables:
            return self._without_tables()
        if len(listed) < len(tables):
            return self._on_default_node(self._names[tables.index(None)])
        if any(placed.has_sub_tables for placed in listed):
            check_sub_tables(listed, has_average)
        if all(placed.is_global for placed in listed):
            return self._on_copies(listed)
        return self._by_branches(listed, bound)

    def _is_delete_by_range(self) -> bool:
        return isinstance(self._tree, exp.Delete) and self._tree.find(exp.Between) is not None

    def _check_update(self, placed: PlacedTable | None) -> Reader | None:
        fault = Cause(FIRST_TABLE, _ONE_AT_A_TIME)
        if placed is None:
            if not self._view.default_node:
                raise RejectedError("NullPointerException", "list the table in the schema")
            return Settled(Answer(self._view.default_node), fault)
        if not placed.table.rules:
            return Settled(Answer(placed.all_nodes), fault)
        check_key_update(self._tree, placed.table, self._view.stripped, self._premises)
        return None

    def _without_tables(self) -> Reader:
        view = self._view
        nodes = (view.default_node if self._walk.tables else 0) or view.all_nodes()
        return Settled(any_of(nodes), Cause("it sees no table in the statement"))

    def _on_default_node(self, name: str) -> Reader:
        view = self._view
        is_cte = any(cte.alias.lower() == name for cte in self._tree.find_all(exp.CTE))
        is_view = "." not in name and view.catalog.view(name, view.name) is not None
        what = "the CTE " if is_cte else "the view " if is_view else ""
        what = "the variable " if name.startswith("@") else what
        cause = f"it takes {what}`{name}` for a table that is not listed, so uses the default node"
        fix = "list that table in schema.xml, as a global or child table, or query it by itself"
        fix = "write the CTE as a derived table" if is_cte else fix
        fix = "name the view's tables instead" if is_view and not is_cte else fix
        fix = "return the value instead of using INTO" if name.startswith("@") else fix
        if not view.default_node:
            lack = f"{name.upper()} alias：{self._walk.aliases.get(name, 'null')}"
            raise RejectedError(
                f"can't find table define in schema {lack}, schema:{view.name}", fix
            )
        answer = Answer(view.default_node)
        answer.added_limit = self._default_limit(None)
        return Settled(answer, Cause(cause, fix))

    def _on_copies(self, tables: list[PlacedTable]) -> Reader:
        nodes = -1
        for placed in tables:
            nodes &= placed.all_nodes
        if not nodes:
            raise unchecked("a join of global tables that share no node")
        if self._is_select and not self._has_branches():
            return self._fallback()
        answer = any_of(nodes) if self._is_select else Answer(nodes)
        answer.added_limit = self._default_limit(tables[0])
        return Settled(answer, _COPIES)

    def _has_branches(self) -> bool:
        def has_any(split: Split) -> bool:
            return any(map(has_any, split.nested)) or (len(split.nested) < 2 and bool(split.plain))

        return has_any(self._split)

    def _default_limit(self, placed: PlacedTable | None) -> int:
        limit, tree = self._view.schema.default_limit, self._tree
        while isinstance(tree, exp.Subquery) and not tree.args.get("limit"):
            tree = tree.this
        if limit is None or not isinstance(tree, exp.Select) or tree.args.get("limit"):
            return -1
        takes_it = placed is None or placed.table.takes_default_limit
        return limit if takes_it and len(self._names) == 1 else -1

    def _by_branches(self, tables: list[PlacedTable], bound: BoundStatement) -> Reader:
        sources = [SeenTable(placed, self._view.placer(placed)) for placed in tables]
        default_limit = self._default_limit(tables[0])
        table = tables[0].table
        is_cached = table.primary_key is not None and table.primary_key not in table.keys
        is_cached = is_cached and self._is_select and len(tables) == 1 and sources[0].is_spread
        heeds_primary = default_limit >= 0 or is_cached
        on_keys = self._resolve(sources, heeds_primary)
        split = self._without_idle_ors(sources, heeds_primary)
        reader = QueryReader(sources, split, self._walk.entry_count, self._view.release)
        if not split.multiplies():
            reader.branches = Branches(bound, False).branches(split)
            if is_cached and not table.is_copied:
                branches = [{entry.number for entry in branch} for branch in reader.branches]
                reader.faults += cache_faults(self._tree, self._walk, branches)
        reader.is_select, reader.default_limit = self._is_select, default_limit
        reader.fallback = self._fallback()
        reader.unrenamed = self._unrenamed(tables)
        reader.suspects = suspects_of(self._tree, self._walk, reader, on_keys)
        reader.only_names_keys = reader.suspects.only_names_keys()
        return reader

    def _resolve(self, sources: list[SeenTable], heeds_primary: bool) -> list[SeenComparison]:
        """Give each entry its table, unless it cannot bear on the answer."""
        walk = self._walk
        known = set(walk.aliases.values())
        numbers = {name: number for number, name in enumerate(self._names)}
        counts_all = len(sources) > 1 or sources[0].is_child or heeds_primary
        on_keys = []
        for comparison in walk.comparisons:
            name = walk.aliases.get(comparison.owner, comparison.owner).rpartition(".")[2]
            if name in known and name in numbers:
                entry, table = comparison.entry, sources[numbers[name]].placed.table
                column = comparison.column.name.lower()
                entry.is_key = column in table.placing_columns
                entry.is_primary = column == table.primary_key
                entry.table = numbers[name] if entry.is_key or counts_all else -1
                on_keys += [comparison] if entry.is_key else []
        return on_keys

    def _without_idle_ors(self, sources: list[SeenTable], heeds_primary: bool) -> Split:
        """ORs that name no key cannot move a statement on one table, so they need no product."""
        split = self._split
        if len(sources) > 1 or not split.nested or not self._has_branches():
            return split
        own = split.nested[-1].own
        outside = {entry.number for entry in own}
        for comparison in self._walk.comparisons:
            entry = comparison.entry
            if entry.number not in outside and (
                entry.is_key or (heeds_primary and entry.is_primary)
            ):
                return split
        return Split([own], [], [])

    def _fallback(self) -> Reader:
        view = self._view
        fix = "write a range of the key with `>=` and `<=`, and leave out ORs that cannot be true"
        if not self._is_select:
            return Rejecting(no_node(view.name), fix)
        for name in self._walk.aliases:
            placed = view.table(name) if name in view.schema.tables else None
            if placed is not None and len(placed.table.nodes) == 1:
                answer = Answer(placed.all_nodes)
                answer.unrenamed = placed.table.name if placed.has_sub_tables else ""
                return Settled(
                    answer, Cause("it finds no route, and falls back on a table's one node", fix)
                )
        return Rejecting(f" find no Route:{SQL_MARK}", fix)

    def _unrenamed(self, tables: list[PlacedTable]) -> str:
        """Mycat puts in a sub-table's name only in the outermost FROM and its derived tables."""
        names = {placed.table.name.lower() for placed in tables if placed.has_sub_tables}
        if names and not self._is_select and self._tree.this.args.get("joins"):
            raise unchecked("a write that joins sub-tables")
        for node in self._walk.mentions.values():
            outside = (exp.Where, exp.SetOperation, exp.CTE, exp.Alias)
            if node.name.lower() in names and node.find_ancestor(*outside):
                return node.name
        return ""


def _reads_dual(select: exp.Select) -> bool:
    source = select.args.get("from_")
    return source is not None and source.this.name.lower() == "dual"
