"""Whether the rows that a statement brings together can be on different nodes."""

from typing import Final

from shardroute.placement.tables import NodeIndex, is_several
from shardroute.planning.run.plan import Use


class Meeting:
    """Two sides of a join, or a query and its subquery. Tables are indexes of a binding's uses."""

    def __init__(
        self, left: list[int], right: list[int], are_apart: bool, keeps_left: bool
    ) -> None:
        self.left: Final = left
        self.right: Final = right
        self.are_apart: Final = are_apart  # no key or parent link puts their rows together
        self.keeps_left: Final = keeps_left  # its rows count whether or not the right has a match

    def crossing(self, uses: list[Use], written_copies: list[int]) -> str:
        """What goes wrong if each node answers from its own rows, or ""."""
        left, right = _spread(self.left, uses), _spread(self.right, uses)
        if self.are_apart and left and right and is_several(left | right):
            names = f"{_names(self.left, uses)} and {_names(self.right, uses)}"
            return f"rows of {names} that belong together can be on different nodes"
        if self.keeps_left and right and not left and any(uses[at].reach for at in self.left):
            names = f"{_names(self.left, uses)} against its own share of {_names(self.right, uses)}"
            return f"each node matches the whole of {names}, so rows are repeated"
        for at in written_copies:
            if (at in self.left and right) or (at in self.right and left):
                return f"each copy of {_names([at], uses)} is changed by its own node's rows alone"
        return ""


def missing_copy(uses: list[Use], nodes: int, index: NodeIndex) -> str:
    for use in uses:
        missing = nodes & ~use.placed.all_nodes
        if use.placed.is_global and use.reach and missing:
            return f"`{use.placed.table.name}` has no copy on {index.listed(missing)}"
    return ""


def _spread(side: list[int], uses: list[Use]) -> int:
    """The nodes of the tables that are not global."""
    nodes = 0
    for at in side:
        if not uses[at].placed.is_global:
            nodes |= uses[at].nodes()
    return nodes


def _names(side: list[int], uses: list[Use]) -> str:
    return ", ".join(dict.fromkeys([f"`{uses[at].placed.table.name}`" for at in side]))
