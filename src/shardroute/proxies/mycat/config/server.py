"""The settings in server.xml that make Mycat refuse statements which it would otherwise run."""

from collections.abc import Mapping
from dataclasses import dataclass

from shardroute.model.layout import Layout, ProxyFacts


@dataclass(frozen=True)
class ServerSettings(ProxyFacts):
    refuses_distributed_writes: bool = False
    checks_relationships: bool = False


def read_server_settings(system: Mapping[str, str]) -> ServerSettings:
    """`system` has the text of each <property> of <system>, by its name."""
    return ServerSettings(
        system.get("handleDistributedTransactions", "").strip() == "1",
        system.get("subqueryRelationshipCheck", "").strip().lower() == "true",
    )


def server_settings(layout: Layout) -> ServerSettings:
    return layout.facts if isinstance(layout.facts, ServerSettings) else ServerSettings()
