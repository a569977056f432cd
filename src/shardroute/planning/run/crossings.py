"""Whether the rows that a statement brings together can be on different nodes."""

# mypyc: compile

from typing import Final

from shardroute.placement.tables import NodeIndex, is_several
from shardroute.planning.run.pruning import TableRoute


class JoinSides:
    """Two sides of a join, or a query and its subquery. Each holds indexes of tables."""

    def __init__(
        self, left: list[int], right: list[int], are_apart: bool, keeps_left: bool
    ) -> None:
        self.left: Final = left
        self.right: Final = right
        self.are_apart: Final = are_apart  # no key or parent link puts their rows together
        self.keeps_left: Final = keeps_left  # its rows count whether or not the right has a match

    def crossing(self, routes: list[TableRoute], written_copies: list[int]) -> str:
        """What goes wrong if each node answers from its own rows, or ""."""
        left, right = _spread(self.left, routes), _spread(self.right, routes)
        if self.are_apart and left and right and is_several(left | right):
            names = f"{_names(self.left, routes)} and {_names(self.right, routes)}"
            return f"rows of {names} that belong together can be on different nodes"
        if self.keeps_left and right and not left and any(routes[at].reach for at in self.left):
            names = (
                f"{_names(self.left, routes)} against its own share of {_names(self.right, routes)}"
            )
            return f"each node matches the whole of {names}, so rows are repeated"
        for at in written_copies:
            if (at in self.left and right) or (at in self.right and left):
                return (
                    f"each copy of {_names([at], routes)} is changed by its own node's rows alone"
                )
        return ""


def missing_copy(routes: list[TableRoute], nodes: int, index: NodeIndex) -> str:
    for routed in routes:
        missing = nodes & ~routed.placed.all_nodes
        if routed.placed.is_global and routed.reach and missing:
            return f"`{routed.placed.table.name}` has no copy on {index.listed(missing)}"
    return ""


def _spread(side: list[int], routes: list[TableRoute]) -> int:
    """The nodes of the tables that are not global."""
    nodes = 0
    for at in side:
        if not routes[at].placed.is_global:
            nodes |= routes[at].nodes()
    return nodes


def _names(side: list[int], routes: list[TableRoute]) -> str:
    return ", ".join(dict.fromkeys([f"`{routes[at].placed.table.name}`" for at in side]))
