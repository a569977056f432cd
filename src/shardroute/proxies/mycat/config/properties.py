"""The `property` children of one `function` element, read as the types that Mycat gives them."""

from shardroute.model.algorithm import NOWHERE
from shardroute.model.layout import ConfigLine
from shardroute.model.spelling import nearest
from shardroute.placement import java
from shardroute.placement.date_format import DateFormat
from shardroute.proxies.loading.files import Folder
from shardroute.proxies.loading.problems import LoadError, Problems
from shardroute.proxies.mycat import releases
from shardroute.proxies.mycat.config.settings import Installation
from shardroute.proxies.mycat.config.xml import Element


class Properties:
    def __init__(
        self, function: Element, folder: Folder, settings: Installation, problems: Problems
    ) -> None:
        self.name = function.get("name")
        self.source = function.source
        self.folder = folder
        self.settings = settings
        self.problems = problems
        self._elements = {each.get("name"): each for each in function.children("property")}
        self.values = {name: each.text().strip() for name, each in self._elements.items()}

    def source_of(self, name: str) -> ConfigLine:
        return self._elements[name].source if name in self._elements else self.source

    def bad(self, name: str, complaint: str, fix: str = "Correct it.") -> LoadError:
        message = f"{name} {self.values.get(name, '')!r} of function {self.name} {complaint}"
        return LoadError("bad-property", self.source_of(name), message, fix)

    def warn_of_others(self, known: list[str]) -> None:
        for name in self.values:
            if name not in known:
                near = nearest(name, known)
                message = f"function {self.name} has no property {name}; Mycat ignores it"
                fix = f"Did you mean {near}?" if near else "Remove it."
                self.problems.warn("unknown-property", self.source_of(name), message, fix)

    def since(self, release: releases.Release, change: str) -> bool:
        """Whether a change in placement applies. Warns if that rests on a guess at the release."""
        if self.settings.release_origin == "the default":
            self.problems.note(
                "depends-on-release",
                self.source,
                f"function {self.name} {change} only from Mycat {releases.release_name(release)}",
                "Give --mycat-version, or keep version.txt beside the conf folder.",
            )
        return self.settings.release >= release

    def has(self, name: str) -> bool:
        return bool(self.values.get(name))

    def text(self, name: str, default: str | None = None) -> str:
        value = self.values.get(name) or default
        if value is None:
            message = f"function {self.name} lacks the property {name}"
            if near := nearest(name, self.values.keys() - {name}):
                message += f" (it has {near})"
            raise LoadError("missing-property", self.source, message, f"Add {name}.")
        return value

    def number(self, name: str, default: int | None = None, least: int = java.INT_MIN) -> int:
        text = self.text(name, None if default is None else str(default))
        return self.as_number(name, text, least)

    def as_number(self, name: str, text: str, least: int = java.INT_MIN) -> int:
        number = java.read_integer(text.strip(), java.INT_MAX)
        if number is None:
            raise self.bad(name, "is not a whole number")
        if number < least:
            raise self.bad(name, f"must be at least {least}")
        return number

    def default_node(self) -> int:
        position = self.number("defaultNode", -1)
        return position if position >= 0 else NOWHERE

    def date_format(self, default: str | None = None) -> DateFormat:
        try:
            date_format = DateFormat(self.text("dateFormat", default))
        except ValueError as error:
            raise self.bad("dateFormat", f"cannot be used: {error}") from None
        if not date_format.in_order or date_format.noon_is_midnight:
            self.problems.warn(
                "odd-date-format",
                self.source_of("dateFormat"),
                f"dateFormat {date_format.pattern!r} of function {self.name} "
                "reads some later times as earlier ones",
                "The usual pattern is yyyy-MM-dd HH:mm:ss; mm is minutes, and hh reads 12 as 0.",
            )
        return date_format

    def date(self, name: str, date_format: DateFormat) -> int:
        time = date_format.read(self.text(name))
        if time is None:
            raise self.bad(name, f"does not match the dateFormat {date_format.pattern!r}")
        return time
