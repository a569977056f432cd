"""Notice several statements taken for one: with no semicolons between, or under a DELIMITER."""

import re

from shardroute.sql.shapes import QUOTED_NAME, ShapeSyntaxError

_FLAGS = re.IGNORECASE | re.MULTILINE
_OPENING = re.compile(
    r"""^[ \t]*(
      (?:SELECT|INSERT\ +(?:INTO|IGNORE)|REPLACE\ +INTO|DELETE\ +FROM|UPDATE\ ++[^=\n]+\ SET
        |(?:CREATE|DROP|ALTER|TRUNCATE)\ +TABLE|SHOW\ +(?:CREATE|TABLES|COLUMNS)
        |SET\ +NAMES|START\ +TRANSACTION)\b
    | (?:USE\ +[\w`]+|BEGIN|COMMIT|ROLLBACK)[ \t\r]*$
    )""",
    _FLAGS | re.VERBOSE,
)
# Statements that hold other statements, up to the line in question.
_HOLDER = re.compile(
    r"[ (]*(?:WITH|EXPLAIN|DESC|DESCRIBE|ANALYZE|SET +STATEMENT|BEGIN +NOT|SHOW *$"
    r"|(?:CREATE|ALTER)\b(?:[^(]|\(\))*\b(?:TRIGGER|PROCEDURE|FUNCTION|EVENT|VIEW|PACKAGE))",
    _FLAGS,
)
_SEMICOLON = re.compile(rf"{QUOTED_NAME}|(;)")
_LEADS_TO_SELECT = re.compile(r"(?:\(|\b(?:UNION|ALL|DISTINCT|EXCEPT|INTERSECT|AS))$", _FLAGS)
_FILLS_TABLE = re.compile(r" *(?:INSERT|REPLACE|CREATE)\b(?!.*(?:\\|\bSELECT\b|= *[?']$))", _FLAGS)


def check_is_one_statement(shape: str, reading: str) -> None:
    start = len(reading) - len(reading.lstrip())
    if ("\n" not in shape and ";" not in reading) or _HOLDER.match(reading):
        return
    for found in _SEMICOLON.finditer(reading):
        if found[1]:
            raise ShapeSyntaxError("expected one statement, but more follows this", found.start())
    for found in _OPENING.finditer(shape, start + 1):
        at = found.start(1)
        is_select = found[1].upper() == "SELECT"
        if is_select and _LEADS_TO_SELECT.search(reading[max(0, at - 200) : at].rstrip()):
            continue
        if reading[at : at + 1].strip() and not (
            is_select and _FILLS_TABLE.match(reading[:at].rstrip())
        ):
            message = "a new statement seems to start here: end the one before it with a semicolon"
            raise ShapeSyntaxError(message, at)
