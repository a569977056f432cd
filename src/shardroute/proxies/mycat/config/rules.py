"""rule.xml: its functions, and the table rules that give each a column."""

import os
from typing import NamedTuple

from shardroute.model.algorithm import Algorithm
from shardroute.model.layout import ConfigLine, Problem, Rule
from shardroute.proxies.loading.files import Folder
from shardroute.proxies.loading.problems import LoadError, Problems, undefined
from shardroute.proxies.mycat.config.function import Function
from shardroute.proxies.mycat.config.functions import read_function
from shardroute.proxies.mycat.config.properties import Properties
from shardroute.proxies.mycat.config.settings import Installation
from shardroute.proxies.mycat.config.xml import Element, read_xml


class _TableRule(NamedTuple):
    column: str
    function: Function
    function_element: Element
    source: ConfigLine


def column_name(text: str) -> str:
    return text.strip().strip("`").lower()


class Rules:
    def __init__(self, folder: Folder, settings: Installation, problems: Problems) -> None:
        self._problems = problems
        self._functions: dict[str, tuple[Function | Problem, Element]] = {}
        self._rules: dict[str, tuple[_TableRule | Problem, ConfigLine]] = {}
        self._function_problems: dict[str, list[Problem]] = {}
        self._rule_problems: dict[str, list[Problem]] = {}
        self._absent: Problem | None = None
        file = folder.file("rule.xml")
        if not os.path.exists(file):
            fix = "Add it beside schema.xml."
            self._absent = problems.error(
                "missing-file", ConfigLine(file, 0), "there is no such file", fix
            )
            return
        root = read_xml(file, "rule", problems)
        for element in root.descendants("function"):
            with problems.gather() as found:
                self._add_function(element, Properties(element, folder, settings, problems))
            self._function_problems[element.get("name")] = found
        for element in root.descendants("tableRule"):
            with problems.gather() as found:
                self._add_rule(element)
            self._rule_problems[element.get("name")] = found

    def _add_function(self, element: Element, properties: Properties) -> None:
        name = element.get("name")
        function: Function | Problem
        try:
            function = read_function(element.get("class"), properties)
        except LoadError as fault:
            function = self._problems.add(fault.problem)
        if name in self._functions:
            first = self._functions[name][1].source
            function = self._problems.duplicate(f"function {name}", element.source, first)
        self._functions[name] = (function, element)

    def _add_rule(self, element: Element) -> None:
        name = element.get("name")
        rule: _TableRule | Problem
        try:
            rule = self._read_rule(element)
        except LoadError as fault:
            rule = self._problems.add(fault.problem)
        if name in self._rules:
            rule = self._problems.duplicate(f"rule {name}", element.source, self._rules[name][1])
        self._rules[name] = (rule, element.source)

    def _read_rule(self, element: Element) -> _TableRule | Problem:
        columns = [column_name(each.text()) for each in element.descendants("columns")]
        algorithms = list(element.descendants("algorithm"))
        if len(columns) != 1 or len(algorithms) != 1 or not columns[0] or "," in columns[0]:
            message = f"rule {element.get('name')} must have one column and one algorithm"
            raise LoadError("bad-rule", element.source, message, "Mycat shards by a single column.")
        name, source = algorithms[0].text().strip(), algorithms[0].source
        if name not in self._functions:
            raise undefined("function", name, source, self._functions)
        if name != algorithms[0].text():
            message = f"Mycat takes the space around {name} as part of the function's name"
            self._problems.error("undefined-function", source, message, "Remove the space.")
        self._inherit(self._function_problems[name])
        function, function_element = self._functions[name]
        if isinstance(function, Problem):
            return function
        return _TableRule(columns[0], function, function_element, element.source)

    def _inherit(self, problems: list[Problem]) -> None:
        """A function's problems are also its rules', and theirs their tables'."""
        for problem in problems:
            self._problems.add(problem)

    def for_table(
        self, name: str, schema: str, table: str, size: int, source: ConfigLine
    ) -> Rule | Problem:
        """The rule `name` for a table of `size` positions, or the known problem that stops it.

        Raises LoadError for a problem that is the table's own.
        """
        if self._absent:
            return self._problems.add(self._absent)
        if name not in self._rules:
            raise undefined("rule", name, source, self._rules)
        self._inherit(self._rule_problems[name])
        rule = self._rules[name][0]
        if isinstance(rule, Problem):
            return rule
        algorithm, element = rule.function.algorithm, rule.function_element
        if not isinstance(algorithm, Algorithm):
            algorithm = algorithm(f"{name}_{schema}_{table.upper()}", size)
        self._check_fit(rule.function, element.get("name"), size, source)
        class_name = element.get("class").rpartition(".")[2]
        return Rule(
            name,
            (rule.column,),
            element.get("name"),
            class_name,
            algorithm,
            rule.source,
            element.source,
        )

    def _check_fit(self, function: Function, name: str, size: int, source: ConfigLine) -> None:
        fix = "List more nodes, or change the function."
        if function.partitions > size:
            message = (
                f"function {name} has {function.partitions} partitions "
                f"but the table has room for {size}, so Mycat will not start"
            )
            self._problems.error("too-few-nodes", source, message, fix)
        elif function.highest >= size:
            message = (
                f"function {name} can give position {function.highest} "
                f"but the table's last is {size - 1}, so some keys have no node"
            )
            self._problems.error("position-past-nodes", source, message, fix)
