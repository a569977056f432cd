"""dble, as the rest of the package sees it."""

from shardroute.model.proxy import Proxy


class Dble(Proxy):
    name = "dble"
    title = "dble"

    def recognises(self, path: str) -> bool:
        return False
