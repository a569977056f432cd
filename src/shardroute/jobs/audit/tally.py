"""The sums of an audit. Tallies add up, and stay within fixed bounds however many are added."""

from collections import Counter
from dataclasses import dataclass, field

from shardroute.jobs.audit.codes import Harm, harm_of
from shardroute.readers.templates import Gap, SourceLine

OTHER = "(other)"  # the shape's id, or the table's name, that stands for all past a bound
MAX_SHAPES = 10_000
MAX_HARMLESS_SHAPES = 5_000  # the rest of the room is kept for those that matter
MAX_TABLES = 5_000
MAX_NOTICES = 1_000
_KEYS_IN_ALL = 20_000
_FEWEST_KEYS = 20


@dataclass(slots=True)
class Mark:
    """The statements of one shape that have one kind, finding or error.

    `places` has each that is in source code, and the first of those in logs and scripts.
    """

    count: int
    microseconds: int
    message: str
    fix: str
    places: list[SourceLine]
    is_unlikely: bool = False  # true only if it is of them all

    def add(self, later: "Mark") -> None:
        self.count += later.count
        self.microseconds += later.microseconds
        if self.is_unlikely and not later.is_unlikely:
            self.message, self.fix, self.is_unlikely = later.message, later.fix, False
            self.places, later.places = later.places, self.places
        for place in later.places:
            if place.owner or all(known.owner for known in self.places):
                self.places.append(place)


@dataclass(slots=True)
class Shape:
    sql: str
    first: SourceLine
    widest: int = 0  # the most targets that one statement had
    unpredicted: int = 0  # the statements for which the proxy's own route is unknown
    marks: dict[str, Mark] = field(default_factory=dict)

    @property
    def harm(self) -> Harm:
        return min([self.harm_of(code) for code in self.marks], default=Harm.NONE)

    def harm_of(self, code: str) -> Harm:
        return harm_of(code, self.marks[code].is_unlikely)

    def mark(self, code: str, mark: Mark) -> None:
        if (known := self.marks.setdefault(code, mark)) is not mark:
            known.add(mark)

    def add(self, later: "Shape") -> None:
        self.widest = max(self.widest, later.widest)
        self.unpredicted += later.unpredicted
        for code, mark in later.marks.items():
            self.mark(code, mark)


@dataclass(slots=True)
class HotKeys:
    """A Misra-Gries summary. No key was seen more than `error` times beyond its count."""

    counts: dict[object, int] = field(default_factory=dict)
    weights: dict[object, int] = field(default_factory=dict)  # counts, less what pruning took
    error: int = 0

    def add(self, later: "HotKeys") -> None:
        self.error += later.error
        for key, count in later.counts.items():
            self.counts[key] = self.counts.get(key, 0) + count
            self.weights[key] = self.weights.get(key, 0) + later.weights[key]

    def prune(self, room: int) -> None:
        if len(self.counts) > room:
            cut = sorted(self.weights.values(), reverse=True)[room // 2]
            self.weights = {key: w - cut for key, w in self.weights.items() if w > cut}
            self.counts = {key: self.counts[key] for key in self.weights}
            self.error += cut


@dataclass(slots=True)
class TableLoad:
    key: str | None
    statements: int = 0
    scatters: int = 0
    nodes: Counter[str] = field(default_factory=Counter)  # each of its nodes, even if idle
    keys: HotKeys = field(default_factory=HotKeys)

    def add(self, later: "TableLoad") -> None:
        self.statements += later.statements
        self.scatters += later.scatters
        self.nodes.update(later.nodes)
        self.keys.add(later.keys)


@dataclass(slots=True)
class Tally:
    """`add` takes over parts of its argument, which must not be used again."""

    shapes: dict[str, Shape] = field(default_factory=dict)  # by id
    tables: dict[str, TableLoad] = field(default_factory=dict)
    # By node: statements, those of them that scatter, and their time.
    statements: Counter[str] = field(default_factory=Counter)
    scatters: Counter[str] = field(default_factory=Counter)
    microseconds: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)  # by format
    notices: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    own_entries: int = 0  # of logs, that servers wrote in place of statements
    proxy: str = ""  # its title

    def add(self, later: "Tally") -> "Tally":
        for shape_id, shape in later.shapes.items():
            self.add_shape(shape_id, shape)
        for name, table in later.tables.items():
            if name not in self.tables and len(self.tables) >= MAX_TABLES:
                name, table.key, table.keys = OTHER, None, HotKeys()
            if (known := self.tables.setdefault(name, table)) is not table:
                known.add(table)
        room = max(_FEWEST_KEYS, _KEYS_IN_ALL // max(1, len(self.tables)))
        for table in self.tables.values():
            table.keys.prune(room)
        self.statements.update(later.statements)
        self.scatters.update(later.scatters)
        self.microseconds.update(later.microseconds)
        self.files.update(later.files)
        self.gaps += later.gaps
        self.own_entries += later.own_entries
        self.proxy = self.proxy or later.proxy
        self.notices += later.notices
        if len(self.notices) > MAX_NOTICES:
            self.notices[MAX_NOTICES:] = ["further notices are left out"]
        return self

    def add_shape(self, shape_id: str, shape: Shape) -> None:
        if shape_id not in self.shapes and len(self.shapes) >= MAX_HARMLESS_SHAPES:
            has_room = len(self.shapes) < MAX_SHAPES and shape.harm is not Harm.NONE
            if not has_room:
                shape_id, shape.sql = OTHER, "(all further shapes: too many to tell apart)"
        if (known := self.shapes.setdefault(shape_id, shape)) is not shape:
            known.add(shape)
