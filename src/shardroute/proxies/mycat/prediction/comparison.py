"""Mycat's own route for a statement, beside the route that its rows need."""

# mypyc: compile

import re
from typing import Final

from shardroute.model.errors import RouteError
from shardroute.model.predictions import Outcome, Prediction
from shardroute.planning.planner import Planner, Planners
from shardroute.planning.run.plan import Resolution
from shardroute.proxies.mycat import hints
from shardroute.proxies.mycat.prediction.answers import (
    Answer,
    Cause,
    Reader,
    Settled,
    by_itself,
    shortened,
)
from shardroute.proxies.mycat.prediction.errors import (
    SQL_MARK,
    RejectedError,
    UnsureError,
    unchecked,
)
from shardroute.proxies.mycat.prediction.findings import differences, refusal
from shardroute.sql import lexer
from shardroute.sql.bound import BoundStatement
from shardroute.sql.scanner import scan

_MAX_READERS_OF_SHAPE: Final = 16
_MAX_PLAIN_PREDICTIONS: Final = 64
_HINT: Final = re.compile(r"\s*/\*[ *]*[!#]?mycat:(.*?)\*/", re.DOTALL)
_SEQUENCE: Final = re.compile(r"next\s+value\s+for\s+MYCATSEQ_", re.IGNORECASE)
_STRING: Final = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
_CLIENT_TAG: Final = "/* ApplicationName"
_HINT_IGNORED: Final = Cause(
    "it does not take the comment for a hint", "open the statement with exactly `/*!mycat:`"
)
_NEVER_RUN: Final = Cause(
    "it answers OK, and runs nothing, when a statement starts with `/*!` and ends with `*/`",
    "do not end the statement with a comment",
)
_HINT_TAKEN: Final = Cause("it takes the first comment for a hint", "remove or reword the comment")


def compare(planners: Planners, planner: Planner, resolution: Resolution) -> Prediction:
    """Never raises: what cannot be predicted is `unknown`."""
    bound = resolution.bound
    try:
        text = bound.scan.text
        _check_sequences(text)
        if '"' in text:
            _check_double_quotes(planner, bound)
        if lexer.char_at(text, lexer.spaces_end(bound.scan.codes, 0)) == lexer.SLASH:
            return _after_comment(planners, planner, resolution)
        return _predict(_reader(planner, bound), bound, resolution)
    except RejectedError as error:
        message = error.message.replace(SQL_MARK, shortened(bound.scan.text))
        return Prediction(Outcome.REJECTS, (), message, (refusal(message, error.fix),))
    except UnsureError as error:
        return Prediction(Outcome.UNKNOWN, (), error.reason, ())
    except RouteError as error:
        return Prediction(Outcome.UNKNOWN, (), error.message, ())


def _reader(planner: Planner, bound: BoundStatement) -> Reader:
    plan = planner.plan(bound.scan)
    for reader in plan.proxy_readers:
        if isinstance(reader, Reader) and reader.fits(bound):
            return reader
    from shardroute.proxies.mycat.prediction.builder import build_reader

    built = build_reader(planner.catalog, bound)
    plan.proxy_readers = (built, *plan.proxy_readers[: _MAX_READERS_OF_SHAPE - 1])
    return built


def _predict(reader: Reader, bound: BoundStatement, resolution: Resolution) -> Prediction:
    return _judged(reader, bound, resolution, reader.answer(bound))


def _judged(
    reader: Reader, bound: BoundStatement, resolution: Resolution, answer: Answer
) -> Prediction:
    findings = differences(reader, bound, resolution, answer)
    prediction = None if findings else reader.plain.get(answer.nodes)
    if prediction is None:
        names = resolution.index.names(answer.nodes)
        prediction = Prediction(Outcome.ROUTES, names, answer.reason, tuple(findings))
        if not findings and len(reader.plain) < _MAX_PLAIN_PREDICTIONS:
            reader.plain[answer.nodes] = prediction
    return prediction


def _check_sequences(text: str) -> None:
    """Mycat looks for these words even in strings."""
    if ("mycatseq_" in text or " MYCATSEQ_" in text) and not _SEQUENCE.search(text):
        raise UnsureError("Mycat takes `mycatseq_` for a sequence, wherever it stands")


def _check_double_quotes(planner: Planner, bound: BoundStatement) -> None:
    """Mycat deletes `schema.` wherever it is not between single quotes."""
    schema = planner.catalog.schema_named("")
    prefix, text = schema.name.lower() + ".", bound.scan.text.lower()
    if schema.strips_own_name and prefix in text:
        for string in _STRING.finditer(text):
            if string[0][0] == '"' and prefix in string[0]:
                raise UnsureError(f"Mycat deletes `{prefix}` even from a string in double quotes")


def _after_comment(planners: Planners, planner: Planner, resolution: Resolution) -> Prediction:
    bound = resolution.bound
    text = bound.scan.text
    if text.startswith("/*!") and text.removesuffix(";").endswith("*/"):
        return _predict(Settled(by_itself(), _NEVER_RUN), bound, resolution)
    if text.startswith(_CLIENT_TAG) and text.partition("\n")[0].count("*/") > 1:
        raise UnsureError("Mycat cuts out everything from `/* ApplicationName` to the last `*/`")
    hint = _HINT.match(text) if "mycat:" in text else None
    if hint is not None:
        return _hinted(planners, planner, resolution, hint[1])
    reader = _reader(planner, bound)
    if bound.scan.hint_end:
        reader = Settled(reader.answer(bound), _HINT_IGNORED)
    return _predict(reader, bound, resolution)


def _hinted(planners: Planners, planner: Planner, resolution: Resolution, hint: str) -> Prediction:
    bound = resolution.bound
    kind, value = hints.read_hint(hint)
    if kind == hints.SCHEMA:
        if planner.catalog.schema_named(value).name != value:
            fix = "spell the schema as the config does"
            raise RejectedError(f"can't find hint schema:{value}", fix)
        planner = planners.of(value)
    reader = _reader(planner, bound)
    if kind == hints.DB_TYPE and reader.fails_after_db_type:
        raise unchecked("a db_type hint on an insert into a child table")
    if kind == hints.SCHEMA or kind == hints.DB_TYPE or reader.is_session_command:
        return _predict(reader, bound, resolution)
    if kind == hints.DATA_NODE:
        answer = Answer(planners.named_node(value))
        return _predict(Settled(answer, _HINT_TAKEN), bound, resolution)
    guide = BoundStatement(scan(value), None, bound.clock)
    reader = _reader(planner, guide)
    found = reader.answer(guide)
    if not found.nodes:
        raise unchecked("a hint whose statement names no table")
    answer = Answer(found.nodes, found.reason)
    answer.is_random = found.is_random
    return _judged(
        reader if bound.scan.hint_end else Settled(answer, _HINT_TAKEN), guide, resolution, answer
    )
