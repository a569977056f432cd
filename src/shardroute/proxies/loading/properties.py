"""The `property` children of one `function` element, read as Java would read them."""

from collections.abc import Iterator

from shardroute.model.algorithm import NOWHERE
from shardroute.model.layout import ConfigLine
from shardroute.model.spelling import nearest
from shardroute.placement import java
from shardroute.placement.date_format import DateFormat
from shardroute.placement.slots import Slice
from shardroute.proxies.loading.installation import Installation
from shardroute.proxies.loading.names import split
from shardroute.proxies.loading.problems import LoadError, Problems, correction
from shardroute.proxies.loading.xml import Element


class Properties:
    def __init__(self, function: Element, installation: Installation, problems: Problems) -> None:
        self.name = function.get("name")
        self.class_name = function.get("class")
        self.source = function.source
        self.installation = installation
        self.title = installation.proxy.title
        self.problems = problems
        self._elements = {each.get("name"): each for each in function.children("property")}
        self.values = {name: each.text().strip() for name, each in self._elements.items()}

    def source_of(self, name: str) -> ConfigLine:
        return self._elements[name].source if name in self._elements else self.source

    def bad(self, name: str, complaint: str, fix: str = "Correct it.") -> LoadError:
        message = f"{name} {self.values.get(name, '')!r} of function {self.name} {complaint}"
        return LoadError("bad-property", self.source_of(name), message, fix)

    def others(self, known: list[str]) -> Iterator[tuple[ConfigLine, str, str]]:
        """The place, a complaint and a fix for each property that is not `known`."""
        for name in self.values:
            if name not in known:
                fix = correction(name, known)
                yield self.source_of(name), f"function {self.name} has no property {name}", fix

    def note_days_of_24_hours(self) -> None:
        if not self.installation.zone.is_fixed:
            self.problems.note(
                "depends-on-zone",
                self.source,
                f"function {self.name} counts days of 24 hours, "
                f"so any daylight saving in {self.installation.timezone} shifts its periods",
                f"Never change the zone of a {self.title} that holds data; "
                "`diff` shows what would move.",
            )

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

    def slot_lengths(self, totals: range, least: int) -> list[int]:
        """How many slots each partition has. Together they must have one of `totals`."""
        counts, lengths = (
            [self.as_number(name, item, least) for item in split(self.text(name))]
            for name in ("partitionCount", "partitionLength")
        )
        if len(counts) != len(lengths):
            raise self.bad("partitionLength", "and its partitionCount are lists of unequal length")
        runs = list(zip(counts, lengths, strict=True))
        total = sum(count * length for count, length in runs)
        if total not in totals or sum(counts) > totals[-1]:
            wanted = f"{totals[0]:,}" + (f" to {totals[-1]:,}" if len(totals) > 1 else "")
            raise LoadError(
                "slot-total",
                self.source_of("partitionLength"),
                f"the {sum(counts):,} partitions of function {self.name} "
                f"add up to {total:,} slots, not {wanted}",
                f"Make the sum of partitionCount × partitionLength {wanted}.",
            )
        return [length for count, length in runs for _ in range(count)]

    def slice(self, name: str, default: str) -> Slice:
        """Written as start:end, or as n for the first n characters and -n for the last."""
        texts = self.text(name, default).split(":", 1)
        bounds = [self.as_number(name, bound.strip() or "0") for bound in texts]
        return Slice(*bounds) if len(bounds) == 2 else Slice(min(*bounds, 0), max(*bounds, 0))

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
