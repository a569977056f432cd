"""ShardingSphere, as the rest of the package sees it."""

from shardroute.model.proxy import Proxy


class ShardingSphere(Proxy):
    name = "shardingsphere"
    title = "ShardingSphere"

    def recognises(self, path: str) -> bool:
        return False
