"""Mycat's `dataHost` elements."""

import re

from shardroute.model.layout import ConfigLine, Replica
from shardroute.proxies.loading.installation import last_setting
from shardroute.proxies.loading.nodes import Host, Nodes, address_of, check_plain_url
from shardroute.proxies.loading.problems import Problems
from shardroute.proxies.loading.xml import Element

_NATIVE_ENGINES = ("mysql", "postgresql")
_NOT_IN_URI = re.compile(r'[\s"<>\\^`{|}]|%(?![0-9a-fA-F]{2})')


class MycatNodes(Nodes):
    def read_host(self, host: Element) -> Host:
        writers = host.children("writeHost")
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


def check_switches(root: Element, file: str, problems: Problems) -> None:
    """After a failover, Mycat notes in `file` which writeHost of each dataHost it uses."""
    for host in root.children("dataHost"):
        name, writers = host.get("name"), host.children("writeHost")
        found = len(writers) > 1 and last_setting(file, rf"\s*{re.escape(name)}\s*=\s*(\d{{1,9}})")
        if found and 0 < int(found[0]) < len(writers):
            writer = writers[int(found[0])].get("host")
            message = f"Mycat has switched dataHost {name} to its writeHost {writer}"
            fix = f"Put that writeHost first in schema.xml, and set {name}=0."
            problems.warn("switched-writer", ConfigLine(file, found[1]), message, fix)
