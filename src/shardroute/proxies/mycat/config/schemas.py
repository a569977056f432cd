"""What Mycat's `schema`, `table` and `childTable` elements mean."""

import re
from dataclasses import replace

from shardroute.model import wallclock
from shardroute.model.layout import ConfigLine, Rule, Schema, Shard, TableKind
from shardroute.proxies.loading.functions import Placing
from shardroute.proxies.loading.installation import Installation
from shardroute.proxies.loading.names import expand, within_limit
from shardroute.proxies.loading.nodes import Nodes
from shardroute.proxies.loading.problems import LoadError, Problems
from shardroute.proxies.loading.schemas import SchemaReader
from shardroute.proxies.loading.table_rules import TableRules
from shardroute.proxies.loading.xml import Element
from shardroute.proxies.mycat import releases

_SUFFIX = re.compile(r"(?i)YYYYMM(DD)?,([0-9]{1,4}),([0-9]{1,2})(?(1),([0-9]{1,2})),([0-9]{1,10})")


class MycatSchemaReader(SchemaReader):
    def __init__(
        self,
        element: Element,
        nodes: Nodes,
        rules: TableRules,
        installation: Installation,
        problems: Problems,
    ) -> None:
        super().__init__(element, nodes, problems)
        self._rules = rules
        self._installation = installation

    def schema(self) -> Schema:
        return replace(super().schema(), strips_own_name=self.element.flag("checkSQLschema"))

    def names(self, element: Element) -> list[str]:
        names, suffix = super().names(element), element.get("nameSuffix")
        return _with_suffixes(",".join(names), suffix, element.source) if suffix else names

    def rules(self, element: Element, placing: Placing) -> tuple[Rule, ...]:
        if element.get("subTables") and self._installation.is_before(releases.SUB_TABLES_COUNTED):
            placing = placing._replace(ignores_sub_tables=True)
        return self._rules.of(element, placing)

    def kind(self, element: Element, size: int) -> TableKind:
        if element.get("type").lower() == "global":
            return TableKind.GLOBAL
        if element.get("rule"):
            return TableKind.SHARDED
        return TableKind.UNRULED if size > 1 else TableKind.SINGLE

    def shards(self, element: Element) -> tuple[Shard, ...]:
        shards = self.nodes.shards(element)
        sub_tables = expand(element.get("subTables"), element.source)
        if sub_tables and len(shards) > 1:
            message = f"subTables need a single dataNode, not {len(shards)}"
            fix = "Shard by node or by table, not both."
            raise LoadError("bad-list", element.source, message, fix)
        return tuple(Shard(shards[0].node, each) for each in sub_tables) or shards


def _with_suffixes(name: str, suffix: str, source: ConfigLine) -> list[str]:
    """The dated names that a `nameSuffix` defines."""
    match = _SUFFIX.fullmatch(suffix.replace(" ", ""))
    if not match or "," in name:
        fix = "Give one table name, and YYYYMM,year,month,count or YYYYMMDD,year,month,day,count."
        raise LoadError("bad-list", source, f"nameSuffix {suffix!r} cannot be applied", fix)
    year, month, further = int(match[2]), int(match[3]), int(match[5])
    within_limit(further + 1, source)
    if match[1]:
        days = [wallclock.midnight(year, month, int(match[4]) + n) for n in range(further + 1)]
    else:  # Mycat starts a month early
        days = [wallclock.midnight(year, month - 1 + n, 1) for n in range(further + 1)]
    digits = 8 if match[1] else 6
    return [name + wallclock.iso_date(day).replace("-", "")[:digits] for day in days]
