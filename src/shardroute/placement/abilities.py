"""What only some placement functions can do. Each function inherits the abilities that it has.

The functions at the end ask any algorithm, and give the neutral answer where it lacks the ability.
"""

# mypyc: compile

from typing import NamedTuple

from mypy_extensions import trait

from shardroute.model.algorithm import Algorithm
from shardroute.model.findings import Finding


class ExtraColumn(NamedTuple):
    name: str
    sql_type: str


@trait
class Ranged:
    """It cuts values into ranges or periods."""

    def span(self, size: int) -> tuple[int | None, int | None]:
        """The first and last value that has a token below `size`; None where unbounded."""
        raise NotImplementedError

    def lap(self, size: int, now: int) -> tuple[int, int] | None:
        """The first and last value of one pass over the ranges or periods, if there are any."""
        raise NotImplementedError

    def next_edge(self, value: int) -> int | None:
        """The start of the next range or period after the one that holds `value`."""
        raise NotImplementedError

    def wraps_at(self) -> int | None:
        """The first value that starts again on tokens that earlier values have."""
        return None


@trait
class Cyclic:
    def cycle(self) -> int:
        """After how many values the tokens repeat between two edges; 0 if they never do."""
        raise NotImplementedError


@trait
class Listing:
    """It names text keys one by one."""

    def listed_keys(self) -> list[str]:
        raise NotImplementedError

    def reach_of_other_text(self, excluded: frozenset[str], size: int) -> int:
        """Every token below `size` that some key other than `excluded` can have."""
        raise NotImplementedError


@trait
class Selective:
    """It has no token for some keys."""

    def accepted(self, size: int) -> str:
        """The keys that have one, in words, or "" if there is nothing useful to say."""
        raise NotImplementedError


@trait
class Clocked:
    """Its answers change with the time of asking."""

    def at(self, now: int) -> Algorithm:
        """This function as it answers at the wall-clock time `now`."""
        raise NotImplementedError


@trait
class Remarking:
    def remark(self, value: int) -> Finding | None:
        """What is surprising about where a value lands, such as a date that wraps round."""
        raise NotImplementedError


@trait
class AddsColumn:
    """The proxy adds a column to its tables, and fills it in each row that it inserts."""

    def extra_column(self) -> ExtraColumn:
        raise NotImplementedError

    def extra_value(self, key: str) -> str:
        """What a row with this key gets, as an SQL literal."""
        raise NotImplementedError


@trait
class PlacesNull:
    """Without this, an inserted NULL is refused, and a stored one may be on any shard."""

    def place_null(self) -> int:
        raise NotImplementedError


@trait
class PlacesFractions:
    """It tells 5.0 from 5. Without this, an inserted fraction is read as its column stores it."""

    def place_fraction(self, digits: str) -> int:
        """The token of an unquoted number with a point, as written."""
        raise NotImplementedError


@trait
class Uncertain:
    """Rows with one key can have several tokens, by how or by which release they were written.

    Where that leaves a new row's token unknown, `place` raises UndecidedKeyError.
    """

    def candidates(self, key: int | str, size: int) -> int:
        """Every token below `size` that a stored row with this key can have."""
        raise NotImplementedError


@trait
class Varied(Uncertain):
    """It stands for whichever of several functions the proxy's unknown release has."""

    def variants(self) -> list[Algorithm]:
        """The newest first."""
        raise NotImplementedError


@trait
class DependsOnZone:
    """Where no zone is known, it places dates as if there were no daylight saving."""

    def zone_remark(self, value: int) -> Finding | None:
        """A finding if the zone is not known, and daylight saving would move this value."""
        raise NotImplementedError

    def refusing_guesses(self) -> Algorithm:
        """This function, but raising UndecidedKeyError for such values, and widening ranges."""
        raise NotImplementedError


@trait
class Composite:
    """It reads several columns at once. Its `key_type` is that of each."""

    def place_row(self, keys: list[int | str]) -> int:
        """The token of one key for each of the rule's columns. Raises UnreadableKeyError."""
        raise NotImplementedError

    def explain_row(self, keys: list[int | str]) -> str:
        raise NotImplementedError


def at_time(algorithm: Algorithm, now: int) -> Algorithm:
    return algorithm.at(now) if isinstance(algorithm, Clocked) else algorithm


def span_of(algorithm: Algorithm, size: int) -> tuple[int | None, int | None]:
    return algorithm.span(size) if isinstance(algorithm, Ranged) else (None, None)


def lap_of(algorithm: Algorithm, size: int, now: int) -> tuple[int, int] | None:
    return algorithm.lap(size, now) if isinstance(algorithm, Ranged) else None


def edge_after(algorithm: Algorithm, value: int) -> int | None:
    return algorithm.next_edge(value) if isinstance(algorithm, Ranged) else None


def wrap_of(algorithm: Algorithm) -> int | None:
    return algorithm.wraps_at() if isinstance(algorithm, Ranged) else None


def cycle_of(algorithm: Algorithm) -> int:
    return algorithm.cycle() if isinstance(algorithm, Cyclic) else 0


def listed_keys_of(algorithm: Algorithm) -> list[str]:
    return algorithm.listed_keys() if isinstance(algorithm, Listing) else []


def extra_column_of(algorithm: Algorithm) -> ExtraColumn | None:
    return algorithm.extra_column() if isinstance(algorithm, AddsColumn) else None


def variants_of(algorithm: Algorithm) -> list[Algorithm]:
    return algorithm.variants() if isinstance(algorithm, Varied) else [algorithm]


def likeliest(algorithm: Algorithm) -> Algorithm:
    return variants_of(algorithm)[0]


def refusing_guesses(algorithm: Algorithm) -> Algorithm:
    return algorithm.refusing_guesses() if isinstance(algorithm, DependsOnZone) else algorithm


def remarks_on(algorithm: Algorithm, value: int) -> list[Finding]:
    remarks = [
        algorithm.remark(value) if isinstance(algorithm, Remarking) else None,
        algorithm.zone_remark(value) if isinstance(algorithm, DependsOnZone) else None,
    ]
    return [remark for remark in remarks if remark is not None]
