"""What is found in source code: statements, and the places that make SQL only at run time."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import zip_longest
from typing import NamedTuple

from shardroute.model.errors import RouteError
from shardroute.readers.scripts import read_statements


class SourceLine(NamedTuple):
    file: str
    line: int
    owner: str = ""  # the mapper's namespace or the class; "" in a log or a script
    statement: str = ""  # the statement's id or the method, after the owner


class Unreadable(StrEnum):
    """Part of the public interface."""

    EXAMPLE = "example"
    WRAPPER = "wrapper"
    PROVIDER = "provider"
    JPQL = "jpql"
    GENERATED = "generated"  # by a base mapper or a repository
    JDBC = "jdbc"
    PASTED = "pasted"  # by `${…}`
    FILE = "file"  # of another language or framework
    LOG = "log"  # a whole file, in which no statement was found


class Gap(NamedTuple):
    """SQL that could not be read."""

    kind: Unreadable
    file: str
    line: int


class SqlTemplate(NamedTuple):
    """One statement of a mapper or a class."""

    place: SourceLine
    texts: list[str]  # all that it may become; with a `fault`, what to call it
    fault: RouteError | None = None
    has_pasted_text: bool = False  # whether `${…}` had to be guessed at
    hides_conditions: bool = False  # whether an Example class or a wrapper writes its WHERE


def statements_of(whole: SqlTemplate) -> Iterator[SqlTemplate]:
    """A template for each of the statements that semicolons separate."""
    # A loop repeats its statement, which is still one statement of the code.
    scripts = [
        dict.fromkeys(statement.sql for statement in read_statements([text], ""))
        for text in whole.texts
    ]
    for same_position in zip_longest(*scripts):
        yield whole._replace(texts=list(dict.fromkeys(filter(None, same_position))))
