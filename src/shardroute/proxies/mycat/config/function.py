"""A `function` element once it is read."""

from collections.abc import Callable
from typing import NamedTuple

from shardroute.model.algorithm import Algorithm


class Function(NamedTuple):
    # A function that depends on its table is made from the name of its data file and a node count.
    algorithm: Algorithm | Callable[[str, int], Algorithm]
    partitions: int = 0  # how many positions Mycat insists on at start-up
    highest: int = -1  # the highest position that it can give, if that is fixed
