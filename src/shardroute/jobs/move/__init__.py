"""Write the SQL that brings each row of the nodes' dumps home.

1. A census groups the copies of each row (`jobs/census`).
2. `deciding` gives each row a fate: it stays, is copied home, is deleted, or is a conflict.
3. `ties` holds back what would break a unique key, a foreign key or a family.
4. `statements` turns the marked rows into SQL, and `scripts` writes that behind its `heads`.

No row is lost, because a row is deleted only where the dumps show it at its home, and a row that
is at home is never deleted.
"""

from shardroute.jobs.move.job import Order, move
from shardroute.jobs.move.manifest import MoveManifest
from shardroute.jobs.move.nodes import Configs, MovingCluster

__all__ = ["Configs", "MoveManifest", "MovingCluster", "Order", "move"]
