"""A table made ready for routing: its positions as sets of nodes."""

from typing import Final

from shardroute.model.layout import DataNode, Table, TableKind
from shardroute.placement.keys.columns import KeyColumn
from shardroute.placement.positions import members

_MAX_REMEMBERED_SETS: Final = 4096


def is_several(mask: int) -> bool:
    return mask & (mask - 1) != 0


class NodeIndex:
    """Turns sets of nodes, as bits numbered by `DataNode.order`, into nodes and names."""

    def __init__(self, nodes: tuple[DataNode, ...]) -> None:
        self.all: Final = nodes
        self._names: Final[dict[int, tuple[str, ...]]] = {}

    def nodes(self, mask: int) -> list[DataNode]:
        return [self.all[order] for order in members(mask)]

    def names(self, mask: int) -> tuple[str, ...]:
        names = self._names.get(mask)
        if names is None:
            if len(self._names) >= _MAX_REMEMBERED_SETS:
                self._names.clear()
            names = self._names[mask] = tuple([node.name for node in self.nodes(mask)])
        return names

    def listed(self, mask: int) -> str:
        """The names in a few words."""
        names = self.names(mask)
        more = f" and {len(names) - 6} more" if len(names) > 8 else ""
        return ", ".join(names[:6] if more else names) + more


class PlacedTable:
    def __init__(self, table: Table, column: KeyColumn | None) -> None:
        self.table: Final = table
        # A child that does not hold its root's key has the root's column.
        self.column: Final = column
        self.is_global: Final = table.kind is TableKind.GLOBAL
        self.is_copied: Final = self.is_global or table.kind is TableKind.UNRULED
        self.has_sub_tables: Final = bool(table.sub_tables)
        self.everywhere: Final[int] = (1 << table.size) - 1
        orders = [node.order for node in table.nodes]
        self._orders: Final[list[int]] = orders
        self.all_nodes: Final[int] = sum([1 << order for order in set(orders)])
        self._is_in_order: Final = orders == list(range(orders[0], orders[0] + len(orders)))

    def nodes_of(self, reach: int) -> int:
        if reach == self.everywhere or (self.has_sub_tables and reach != 0):
            return self.all_nodes
        if self._is_in_order:
            return reach << self._orders[0]
        nodes = 0
        for position in members(reach):
            nodes |= 1 << self._orders[position]
        return nodes

    def in_node_order(self, reach: int) -> list[int]:
        """Positions, in the order in which the config defines their nodes."""
        positions = members(reach)
        if self._is_in_order or self.has_sub_tables:
            return positions
        return sorted(positions, key=self._orders.__getitem__)
