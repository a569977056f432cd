"""What a statement leaves behind in its session."""

from typing import NamedTuple

from shardroute.planning.catalog import Definition


class UseSchema(NamedTuple):
    name: str


class Define(NamedTuple):
    tables: dict[tuple[str, str], Definition | None]  # by schema and name; None forgets one


class SetZones(NamedTuple):
    """Assignments, in order, among `time_zone` and the user variables that may save it."""

    steps: list[tuple[str, str]]  # a variable, and another's name or a zone in single quotes


SessionChange = UseSchema | Define | SetZones
ZONE_VARIABLE = "time_zone"
