"""The options that every command takes, and what they open."""

import codecs
import datetime as dt
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from shardroute.model.errors import ErrorCode, InputError, RouteError
from shardroute.model.layout import Layout
from shardroute.proxies.mycat.config import load_layout
from shardroute.readers.scripts import read_statements
from shardroute.readers.text import read_chunks, source_name
from shardroute.router import Router, Session

DEMO = Path(__file__).parent.parent / "demo"

_DEFINING = re.compile(r"USE\b|(?:CREATE|ALTER|DROP|RENAME)\s[\w\s]{0,30}?TABLE\b", re.IGNORECASE)
_YEARS = range(1000, 9999)  # MySQL's, with room to change zone

Command = Callable[..., None]


@dataclass(frozen=True)
class Setup:
    """The shared options. It can be pickled, so a worker process can open its own router."""

    config: str
    schema: str | None
    timezone: str | None
    now: dt.datetime | None
    mycat_version: str | None
    functions: str | None
    ddl: tuple[str, ...]
    format: str
    encoding: str

    def layout(self) -> Layout:
        functions = None
        if self.functions:
            from shardroute.placement.custom import load_functions

            functions = load_functions(self.functions)
        return load_layout(
            self.config,
            timezone=self.timezone,
            mycat_version=self.mycat_version,
            functions=functions,
            encoding=self.encoding,
        )

    def router(self) -> Router:
        return Router(self.layout(), self.schema, self.now)

    def session(self, router: Router | None = None, physical_names: bool = False) -> Session:
        """A session that knows the tables of `--ddl`."""
        router = router or self.router()
        session = router.session(physical_names)
        for path in self.ddl:
            _learn(session, path, self.encoding)
            session.use(router.schema)
        return session


def _learn(session: Session, path: str, encoding: str) -> None:
    name = source_name(path)
    has_tables = False
    for statement in read_statements(read_chunks(path, encoding), name):
        try:
            if found := _DEFINING.match(statement.sql):
                has_tables = has_tables or found[0].upper() != "USE"
                session.route(statement.sql)
        except RouteError as error:
            # A dump may well define tables that the config does not have.
            if error.code is ErrorCode.SYNTAX:
                raise InputError(
                    error.message, name, statement.line + (error.line or 1) - 1
                ) from None
    if not has_tables:
        raise InputError("--ddl needs CREATE TABLE statements, and this file has none", name)


def _time(_: click.Context, __: click.Parameter, text: str | None) -> dt.datetime | None:
    try:
        now = dt.datetime.fromisoformat(text) if text else None
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not an ISO time such as '2019-03-15 10:00'"
        ) from None
    if now is not None and now.year not in _YEARS:
        raise click.BadParameter(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}")
    return now


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"there is no text encoding {name!r}; try gbk or utf-16") from None
    return codecs.lookup(name).name


def with_setup(*formats: str) -> Callable[[Command], Command]:
    """Add the shared options to a command, which gets them as its first argument.

    `formats` are those that it has besides text and json.
    """
    options = [
        click.option(
            "--config",
            metavar="DIR",
            envvar="SHARDROUTE_CONFIG",
            show_envvar=True,
            help="Mycat's conf folder, or the installation above it.",
        ),
        click.option("--demo", is_flag=True, help="Use the sample config."),
        click.option("--schema", metavar="NAME", help="The schema, if the config has several."),
        click.option(
            "--timezone",
            metavar="ZONE",
            help="Mycat's time zone, such as Asia/Shanghai. Default: from wrapper.conf, else none.",
        ),
        click.option(
            "--now",
            metavar="TIME",
            callback=_time,
            help="The ISO time that NOW() stands for. Default: the clock, if the zone is known.",
        ),
        click.option(
            "--mycat-version", metavar="RELEASE", help="Default: from version.txt, else 1.6.7.6."
        ),
        click.option(
            "--functions", metavar="FILE.py", help="Your own placement functions, in Python."
        ),
        click.option(
            "--ddl",
            metavar="FILE",
            multiple=True,
            help="CREATE TABLE statements that give columns and their types.",
        ),
        click.option(
            "--format",
            type=click.Choice(["text", "json", *formats]),
            default="text",
            show_default=True,
        ),
        click.option(
            "--encoding",
            metavar="NAME",
            default="utf-8",
            show_default=True,
            callback=_encoding,
            help="Of the files that are read, XML aside.",
        ),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(demo: bool, **given: Any) -> None:
            source = click.get_current_context().get_parameter_source("config")
            if demo and source is click.core.ParameterSource.COMMANDLINE:
                raise click.UsageError("give --config or --demo, not both")
            given["config"] = str(DEMO) if demo else given["config"]
            if not given["config"]:
                raise click.UsageError("name a Mycat conf folder with --config DIR, or try --demo")
            setup = Setup(**{field.name: given.pop(field.name) for field in fields(Setup)})
            command(setup, **given)

        decorated: Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
