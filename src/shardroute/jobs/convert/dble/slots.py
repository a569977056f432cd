"""dble's slots, which deal out remainders in runs: one run for each node, in the list's order."""

from collections.abc import Mapping
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

MOST_SLOTS = 2880


class Runs(NamedTuple):
    nodes: list[str]
    lengths: list[int]

    def properties(self) -> dict[str, str]:
        groups = [(len(list(same)), length) for length, same in groupby(self.lengths)]
        return {
            "partitionCount": ",".join(str(count) for count, _ in groups),
            "partitionLength": ",".join(str(length) for _, length in groups),
        }


def runs_of(owners: Mapping[int, str], total: int) -> Runs | None:
    """Runs that give these slots their nodes; the other slots may have any. None if none do."""
    starts = [next(same) for _, same in groupby(sorted(owners), key=owners.__getitem__)]
    nodes = [owners[start] for start in starts]
    if not nodes or len(set(nodes)) < len(nodes) or total > MOST_SLOTS:
        return None
    edges = [0, *starts[1:], total]
    return Runs(nodes, [end - start for start, end in pairwise(edges)])


def runs_by_hash(nodes: Mapping[str, str]) -> Runs | None:
    """The fewest slots under which the hash of each text picks that text's node.

    A function of a few characters has few cases, so some number of slots often tells them apart.
    """
    hashes = {_hash(text): node for text, node in nodes.items()}
    for total in range(len(set(nodes.values())), MOST_SLOTS + 1):
        owners: dict[int, str] = {}
        is_clear = all(
            owners.setdefault(code % total, node) == node for code, node in hashes.items()
        )
        if is_clear and (runs := runs_of(owners, total)):
            return runs
    return None


def _hash(text: str) -> int:
    """Of a text that is too short to overflow 64 bits."""
    return reduce(lambda code, char: code * 31 + ord(char), text, 0)
