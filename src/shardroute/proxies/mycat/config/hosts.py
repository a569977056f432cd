"""Mycat's `dataHost` elements."""

import re

from shardroute.model.layout import Replica
from shardroute.proxies.loading.nodes import Host, Nodes, address_of, check_plain_url
from shardroute.proxies.loading.xml import Element

_NATIVE_ENGINES = ("mysql", "postgresql")
_NOT_IN_URI = re.compile(r'[\s"<>\\^`{|}]|%(?![0-9a-fA-F]{2})')


class MycatNodes(Nodes):
    def read_host(self, host: Element) -> Host:
        writers = list(host.children("writeHost"))
        self.check_servers(writers, "host")
        for writer in writers:
            self.check_servers(writer.children("readHost"), "host")
        self._check_driver(host)
        if not writers:
            return Host()
        balance = host.get("balance")
        replicas = [
            Replica(address_of(each), balance in ("1", "2", "3"))
            for each in writers[0].children("readHost")
        ]
        replicas += [
            Replica(address_of(each), balance in ("1", "2"))
            for writer in writers[1:]
            for each in (writer, *writer.children("readHost"))
        ]
        return Host(address_of(writers[0]), tuple(replicas), host.get("dbType").lower() or "mysql")

    def _check_driver(self, host: Element) -> None:
        driver, engine = host.get("dbDriver"), host.get("dbType")
        is_known = driver == "jdbc" or (driver == "native" and engine in _NATIVE_ENGINES)
        if driver and engine and not is_known:
            message = f"Mycat has no dbDriver {driver!r} for the dbType {engine!r}"
            fix = 'Write dbDriver="jdbc", or dbDriver="native" with dbType="mysql".'
            self.problems.error("bad-attribute", host.source, message, fix)
        for server in host.descendants("writeHost", "readHost"):
            if driver == "native":
                check_plain_url(server, self.problems, 'Write host:port, or set dbDriver="jdbc".')
            elif driver == "jdbc" and _NOT_IN_URI.search(server.get("url")):
                message = f"the url of <{server.name}> has a character that Java refuses in a URI"
                fix = "Escape it, as in %20 for a space."
                self.problems.error("bad-url", server.source, message, fix)
            elif driver == "jdbc" and "://" not in server.get("url") and engine.lower() == "mysql":
                message = f"the url of <{server.name}> is not a JDBC URL"
                fix = 'Write jdbc:mysql://host:port, or set dbDriver="native".'
                self.problems.error("bad-url", server.source, message, fix)
