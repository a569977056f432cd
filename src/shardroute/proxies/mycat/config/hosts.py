"""Mycat's `dataHost` elements."""

from shardroute.proxies.loading.nodes import Nodes
from shardroute.proxies.loading.xml import Element


class MycatNodes(Nodes):
    def writer_of(self, host: Element) -> Element | None:
        return next(host.children("writeHost"), None)
