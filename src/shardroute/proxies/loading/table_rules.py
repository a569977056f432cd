"""A rule.xml: its functions, and the table rules that give each a column."""

import os
from collections.abc import Callable

from shardroute.model.layout import Problem, Rule
from shardroute.proxies.loading.functions import Function, Functions, Placing, TableRule
from shardroute.proxies.loading.grammar import TEXT, Grammar, Tag
from shardroute.proxies.loading.installation import Installation
from shardroute.proxies.loading.names import column_name
from shardroute.proxies.loading.problems import LoadError, NamedParts, Problems
from shardroute.proxies.loading.properties import Properties
from shardroute.proxies.loading.xml import Element, read_xml

RULE_TAGS = {
    "tableRule": Tag("rule+", "name"),
    "rule": Tag("columns algorithm"),
    "columns": Tag(TEXT),
    "algorithm": Tag(TEXT),
    "function": Tag("property*", "name class"),
    "property": Tag(TEXT, "name:token"),
}


class TableRules:
    def __init__(
        self,
        file: str,
        grammar: Grammar,
        build: Callable[[Properties], Function],
        installation: Installation,
        problems: Problems,
    ) -> None:
        self._title = installation.proxy.title
        self._problems = problems
        self._rules = NamedParts[TableRule]("rule", problems)
        self._absence: Problem | None = None
        if not os.path.exists(file):
            self._absence = problems.missing_file(file, "schema.xml")
            return
        root = read_xml(file, grammar.root)
        grammar.check(root, problems)
        self._functions = Functions(root.descendants("function"), build, installation, problems)
        for element in root.descendants("tableRule"):
            self._rules.add(element.get("name"), element.source, self._read, element)

    def _read(self, element: Element) -> TableRule:
        columns = [column_name(each.text()) for each in element.descendants("columns")]
        algorithms = list(element.descendants("algorithm"))
        if len(columns) != 1 or len(algorithms) != 1 or not columns[0] or "," in columns[0]:
            message = f"rule {element.get('name')} must have one column and one algorithm"
            fix = f"{self._title} shards by a single column."
            raise LoadError("bad-rule", element.source, message, fix)
        name, source = algorithms[0].text().strip(), algorithms[0].source
        self._functions.defined.require(name, source)
        if name != algorithms[0].text():
            message = f"{self._title} takes the space around {name} as part of the function's name"
            self._problems.error("undefined-function", source, message, "Remove the space.")
        return TableRule(element.get("name"), columns[0], name, element.source)

    def of(self, table: Element, placing: Placing) -> tuple[Rule, ...]:
        """The rule that a `table` element names, if any. Raises LoadError."""
        name = table.get("rule")
        if not name and table.flag("ruleRequired"):
            message = "ruleRequired is set, but there is no rule"
            raise LoadError("missing-attribute", table.source, message, "Name a rule.")
        if not name:
            return ()
        if self._absence:
            raise LoadError.of(self._absence)
        rule = self._rules.use(name, placing.source)
        return (self._functions.rule(rule.function, rule.column, placing, rule),)
