"""The YAML files of a Proxy `conf` folder."""

import re
import textwrap
from collections.abc import Mapping
from string import digits
from urllib.parse import quote

import yaml

from shardroute.jobs.convert.names import PlainNames, one_line, replicas_of
from shardroute.jobs.convert.shardingsphere.algorithms import KEY, Sharding, variable
from shardroute.jobs.convert.writer import HEADING, PASSWORD, USER, ConfigWriter, Offer
from shardroute.jobs.diff.places import server_of
from shardroute.model.errors import ConfigError
from shardroute.model.layout import DataNode, Schema, Table

_AUDITOR = "key_required"
_NO_WRAPPING = 1 << 30


def _yaml(value: object, depth: int = 0) -> str:
    text = yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=_NO_WRAPPING)
    return textwrap.indent(text, "  " * depth)


def _comment(text: str, depth: int = 0) -> str:
    return "".join(f"{'  ' * depth}# {line}\n" for line in textwrap.wrap(one_line(text), 90))


def global_file() -> str:
    users = [{"user": f"{USER}@%", "password": PASSWORD}]
    return _comment(HEADING) + _yaml(
        {"authority": {"users": users, "privilege": {"type": "ALL_PERMITTED"}}}
    )


def added_column(child: Table) -> str:
    """The column in which a child that lacks its root's key is to hold it."""
    return re.sub(r"\W|^(?=\d)", "_", f"{child.root.name}_{child.root.keys[0]}".lower())


class DatabaseFile:
    def __init__(
        self,
        writer: ConfigWriter[Sharding],
        schema: Schema,
        sources: dict[str, DataNode],
        chosen: Mapping[Table, Offer[Sharding]],
        notes: Mapping[Table, str],
    ) -> None:
        self._writer, self._schema, self._sources = writer, schema, sources
        self._chosen, self._notes = chosen, notes
        self._namer = PlainNames()
        self._algorithms: dict[str, object] = {}
        self._families: dict[Table, list[Table]] = {}  # each root with the tables bound to it
        self._sections: dict[str, str] = dict.fromkeys(
            ["tables", "autoTables", "broadcast", "single"], ""
        )
        tables = list(schema.tables.values())
        for table in tables:
            if table.root in chosen and table.keys:
                self._families.setdefault(table.root, []).append(table)
        for table in tables:
            self._add(table)

    def text(self) -> str:
        sources, groups = self._data_sources()
        head = {"databaseName": self._schema.name, "dataSources": sources}
        default = self._schema.default_node and self._writer.names.node(self._schema.default_node)
        single = self._sections["single"] + (_yaml([f"{default}.*"], 1) if default else "")
        rules = {
            "SHARDING": self._sharding(),
            "BROADCAST": _section("tables", self._sections["broadcast"]),
            "SINGLE": _section("tables", single)
            + (_yaml({"defaultDataSource": default}, 1) if default else ""),
            "READWRITE_SPLITTING": _yaml({"dataSourceGroups": groups}, 1) if groups else "",
        }
        listed = "".join(f"- !{tag}\n{body}" for tag, body in rules.items() if body)
        return f"{_comment(HEADING)}{_yaml(head)}rules:\n{listed}"

    def _sharding(self) -> str:
        text = "".join(_section(name, self._sections[name]) for name in ("tables", "autoTables"))
        families = [family for family in self._families.values() if len(family) > 1]
        is_audited = any(table.rule_required for table in self._families)
        rest = {
            "bindingTables": [",".join(table.name for table in family) for family in families],
            "shardingAlgorithms": self._algorithms,
            "auditors": is_audited and {_AUDITOR: {"type": "DML_SHARDING_CONDITIONS"}},
        }
        return text + "".join(_yaml({name: value}, 1) for name, value in rest.items() if value)

    def _data_sources(self) -> tuple[dict[str, object], dict[str, object]]:
        """A node whose replicas serve reads is a group, under the node's name."""
        sources: dict[str, object] = {}
        groups: dict[str, object] = {}
        namer = self._writer.names.namer
        for name, node in self._sources.items():
            readers = {
                namer.name((name, count), f"{name}_replica_{count}"): replica.address
                for count, replica in enumerate(replicas_of(node), 1)
                if replica.serves_reads
            }
            primary = namer.name((name, 0), f"{name}_primary") if readers else name
            for source, address in {primary: node.address, **readers}.items():
                url = f"jdbc:mysql://{server_of(address)}/{quote(node.database, safe='$')}"
                sources[source] = {"url": url, "username": USER, "password": PASSWORD}
            if readers:
                groups[name] = {"writeDataSourceName": primary, "readDataSourceNames": [*readers]}
        return sources, groups

    def _add(self, table: Table) -> None:
        for name in (table.name, *table.sub_tables):
            if re.search(r"[.,*:]|^\s|\s$", name) or not name.isprintable():
                message = f"ShardingSphere's lists cannot hold the table name {name!r}"
                raise ConfigError(message, *(table.source or ()))
        nodes, offer = self._writer.nodes(table), self._chosen.get(table.root)
        entry: object
        if offer is None and not table.sub_tables:
            section = "broadcast" if len(nodes) > 1 else "single"
            entry = [table.name if len(nodes) > 1 else f"{nodes[0]}.{table.name}"]
        else:
            section = "autoTables" if offer and offer.form.is_automatic else "tables"
            entry = {table.name: self._sharded(table, offer.form if offer else Sharding(""))}
        depth = 1 if isinstance(entry, list) else 2
        self._sections[section] += _comment(self._notes.get(table, ""), depth) + _yaml(entry, depth)

    def _sharded(self, table: Table, form: Sharding) -> dict[str, object]:
        shards = list(dict.fromkeys(self._writer.shards(table)))
        entry: dict[str, object]
        if form.is_automatic:
            entry, level = {"actualDataSources": shards[0][0]}, "shardingStrategy"
        else:
            level = "tableStrategy" if table.sub_tables else "databaseStrategy"
            entry = {"actualDataNodes": _data_nodes(shards)}
        if form.type:
            entry[level] = self._strategy(table, form, shards[0][bool(table.sub_tables)])
        if table.rule_required and table in self._families:
            entry["auditStrategy"] = {"auditorNames": [_AUDITOR], "allowHintDisable": True}
        return entry

    def _strategy(self, table: Table, form: Sharding, first_name: str) -> object:
        column = table.keys[0] if table.keys else added_column(table)
        kind, properties = form.type, dict(form.properties)
        if form.template:
            column = variable(column)
            kind = kind if self._passes_inline_checks(table, form, first_name) else "COMPLEX_INLINE"
            properties["algorithm-expression"] = form.template.replace(KEY, column)
            properties["allow-range-query-with-inline-sharding"] = True
        name = self._namer.name((kind, *properties.items()), f"{table.rules[0].function}_{column}")
        self._algorithms[name] = {"type": kind, "props": properties}
        if kind == "COMPLEX_INLINE":
            return {"complex": {"shardingColumns": column, "shardingAlgorithmName": name}}
        return {"standard": {"shardingColumn": column, "shardingAlgorithmName": name}}

    def _passes_inline_checks(self, table: Table, form: Sharding, first_name: str) -> bool:
        """ShardingSphere checks an INLINE algorithm by its text, and a COMPLEX_INLINE one not."""
        prefix = first_name.rstrip(digits)
        if table.sub_tables and first_name.startswith(table.name):
            prefix = max(prefix, table.name, key=len)
        # Bound tables must differ in nothing but the first mention of their columns.
        rests = (
            form.template.replace(KEY, column).replace(prefix, "", 1).replace(column, "", 1)
            for column in (variable(each.keys[0]) for each in self._families[table.root])
        )
        first = next(rests)
        return form.template.startswith(prefix) and all(rest == first for rest in rests)


def _section(name: str, body: str) -> str:
    return f"  {name}:\n{body}" if body else ""


def _data_nodes(shards: list[tuple[str, str]]) -> str:
    """As a range where the names count up, and with Groovy off where a name could be read as it."""
    listed = [f"{node}.{table}" for node, table in shards]
    if not all(re.fullmatch(r"[\w.-]+", name) for name in listed):
        return "<LITERAL>" + ",".join(listed)
    for number in re.finditer(r"0(?![0-9])|[1-9][0-9]{0,8}(?![0-9])", listed[0]):
        before, first, after = (
            listed[0][: number.start()],
            int(number[0]),
            listed[0][number.end() :],
        )
        if len(listed) > 1 and listed == [
            f"{before}{first + at}{after}" for at in range(len(listed))
        ]:
            return f"{before}${{{first}..{first + len(listed) - 1}}}{after}"
    return ",".join(listed)
