"""The sqlglot adapter: a reading of a shape in, a tree whose literals name slots out."""

import logging
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from sqlglot import exp
from sqlglot.dialects.mysql import MySQL
from sqlglot.errors import ParseError, SqlglotError

from shardroute.model import limits
from shardroute.model.errors import ErrorCode, RouteError
from shardroute.sql.scanner import COMMENT_MARK, ROWS_MARK, STRING_MARK
from shardroute.sql.shapes import NAME, QUOTED_NAME, ShapeSyntaxError

# sqlglot also accepts broken and foreign SQL, as trees with parts missing or misplaced.
MALFORMED_TREE = (AttributeError, IndexError, KeyError)
SEQUENCE_FUNCTION = "nextval"

_MYSQL = MySQL()
# Otherwise its warnings, which quote the statement, would go to standard error.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())
# Slots are numbered from here, to tell them from literals that sqlglot makes up.
_FIRST_SLOT = 1_000_000
_MARKS = re.compile(rf"{QUOTED_NAME}|[?'\"\\{COMMENT_MARK}]")
_QUOTED_NAMES = re.compile(QUOTED_NAME)
_TABLE = rf"{NAME}(?: *\. *{NAME})?"

# Valid MySQL that sqlglot does not read. None of it bears on a route, so group 1 is blanked.
_PASSED_OVER = re.compile(
    rf"""\b(?:
      (?:INSERT|REPLACE|UPDATE|DELETE)
        ((?:\ +(?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE)\b)+)
    | SELECT((?:\ +(?:HIGH_PRIORITY|STRAIGHT_JOIN
        |SQL_(?:NO_CACHE|CACHE|CALC_FOUND_ROWS|(?:SMALL|BIG|BUFFER)_RESULT))\b)+)
    | (INTO\ +(?:OUT|DUMP)FILE\ *'(?:\ *(?:CHARACTER\ +SET\ +\w+|FIELDS|COLUMNS|LINES|OPTIONALLY
        |(?:TERMINATED|ENCLOSED|ESCAPED|STARTING)\ +BY\ *['?]))*)
    | (INTO\ *@(?:{NAME}|')(?:\ *,\ *@(?:{NAME}|'))*)
    | (ROWS\ +EXAMINED\ *\?)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_SEQUENCE = re.compile(rf"\bNEXT +VALUE +FOR +{_TABLE}", re.IGNORECASE)
# A dot in a table reference, or two in a column's name. It may match too much.
_SCHEMA = re.compile(
    rf"\. *{NAME} *\.|(?:FROM|JOIN|INTO|UPDATE|DELETE|INSERT|REPLACE|USING|TABLE)\b.*\.",
    re.IGNORECASE,
)
_ODBC_DATE = re.compile(r"(\{ *(?:d|ts)) *' *(\})", re.IGNORECASE)
_REPLACE = re.compile(r" *(REPLACE)\b", re.IGNORECASE)
_INSERT_COLUMNS = re.compile(
    rf" *INSERT +(?:INTO +)?{_TABLE} *(?:PARTITION *\([^)]*\) *)?"
    r"\(((?! *(?:SELECT|WITH)\b)[^()]*)\)",
    re.IGNORECASE,
)
_DELETE_TARGETS = re.compile(r" *DELETE\b(?: +FROM\b)?(.*?)\b(?:FROM|USING)\b", re.IGNORECASE)
# Invalid MySQL that sqlglot lets through.
_INVALID = re.compile(
    r"""[,(]\ *,|\(\ *$|,\ *(?:\)|$|(?:FROM|WHERE)\b)|;|==|::|\\\ *\(
    |\b(?:SELECT\ *(?:$|,|\)|FROM\b)|IN\ *\(\ *\)|(?:SET|BY)\ *(?:$|WHERE\b))""",
    re.IGNORECASE | re.VERBOSE,
)
_NESTING = re.compile(
    r"""(?P<typed>\b(?:DATE|TIME|DATETIME|TIMESTAMP|YEAR|N?CHAR|BINARY|JSON|POINT|DECIMAL|ARRAY
      |TEXT|INT|INTEGER|DOUBLE|FLOAT|VARCHAR|MAP|STRUCT|LIST|GEOMETRY|VECTOR|UUID)\ *\()
    |(?P<open>\(|\bCASE\b)|(?P<close>\)|\bEND\b)
    |(?P<join>JOIN\b)|(?P<joined>\b(?:ON|USING|NATURAL|WHERE|UNION)\b)
    |(?P<prefixes>(?:(?:\b(?:NOT|BINARY|INTERVAL|SELECT)\b|@\w+\ *:=|[-+!~\[{@])\ *){2,}+)""",
    re.IGNORECASE | re.VERBOSE,
)
# sqlglot backtracks over these, doubling its time with each one.
_MAX_TYPED_CALLS = 10
_MAX_BARE_JOINS = 12


class Parsed:
    def __init__(self, shape: str, reading: str, lead: str = "") -> None:
        """Parse `lead` followed by a reading of `shape`. Raises ShapeSyntaxError."""
        masked = _QUOTED_NAMES.sub(_mask, reading) if "`" in reading else reading
        _check_size(masked)
        _check_validity(masked)
        self.select_count = masked.lower().count("select") + bool(lead)
        self._may_name_schema = "." in masked and _SCHEMA.search(masked) is not None
        self._lead = len(lead)
        self._literal_ends: list[int] = []  # in the parsed text
        self._growth: list[int] = []
        self.tree = self._parse(lead + self._with_literals(shape, _adapted(reading, masked)))

    def _with_literals(self, shape: str, text: str) -> str:
        pieces = []
        slot = _FIRST_SLOT
        copied = growth = 0
        for found in _MARKS.finditer(shape):
            mark, start = found[0], found.start()
            if mark[0] == "`":
                continue
            if text[start : start + 1] == mark:
                # A JSON path is the one spelling that sqlglot takes quietly wherever a string goes.
                literal = f"'$[{slot}]'" if mark == STRING_MARK else f" {slot} "
                literal = f"({slot})" if mark == ROWS_MARK else literal
                pieces += [text[copied:start], literal]
                copied = start + 1
                growth += len(literal) - 1
                self._literal_ends.append(self._lead + copied + growth)
                self._growth.append(growth)
            slot += 1
        return "".join(pieces) + text[copied:]

    def _parse(self, text: str) -> exp.Expr:
        try:
            tree = _MYSQL.parse(text)[0]
        except ParseError as error:
            detail = error.errors[0] if error.errors else {}
            offset = (detail.get("col") or 0) - len(detail.get("highlight") or "")
            raise ShapeSyntaxError("", self.offset_in_shape(offset)) from None
        except (SqlglotError, TypeError, ValueError, AttributeError, IndexError, AssertionError):
            # sqlglot's function builders fail in these ways on the wrong arguments.
            raise ShapeSyntaxError("", 0) from None
        if tree is None:
            raise ShapeSyntaxError("", 0)
        return tree

    def offset_in_shape(self, offset: int) -> int:
        passed = bisect_right(self._literal_ends, offset)
        return max(0, offset - self._lead - (self._growth[passed - 1] if passed else 0))

    def span(self, name: exp.Expr) -> tuple[int, int]:
        """Where an identifier stands in the shape."""
        start = self.offset_in_shape(name.meta["start"])
        return start, start + name.meta["end"] + 1 - name.meta["start"]

    def schema_prefixes(self) -> Iterator[tuple[int, int]]:
        """Where `schema.` stands before a table's name in the shape."""
        if self._may_name_schema:
            for node in self.tree.find_all(exp.Table, exp.Column):
                name = node.this if isinstance(node, exp.Table) else node.args.get("table")
                if node.args.get("db") and isinstance(name, exp.Identifier):
                    yield self.span(node.args["db"])[0], self.span(name)[0]


def parse(shape: str, reading: str, lead: str = "") -> Parsed:
    """A route and then a prediction ask for the same tree, so neither may change it."""
    return _parse_once(shape, reading, lead)


_parse_once = lru_cache(maxsize=4)(Parsed)


def slot_of(literal: exp.Literal) -> int | None:
    """The slot that a literal stands for. After INTERVAL, sqlglot may have put a minus in it."""
    digits = literal.this.strip("-$[]")
    return int(digits) - _FIRST_SLOT if len(digits) == 7 and digits.isdigit() else None


def _mask(name: re.Match[str]) -> str:
    return "`" + "_" * (len(name[0]) - 2) + "`"


def _adapted(text: str, masked: str) -> str:
    """The same statement, at the same length, in words that sqlglot knows."""
    edits = [(found.span(found.lastindex or 0), "") for found in _PASSED_OVER.finditer(masked)]
    lower = masked.lower()
    if "next" in lower:
        edits += [(found.span(), SEQUENCE_FUNCTION + "()") for found in _SEQUENCE.finditer(masked)]
    if found := _REPLACE.match(masked):
        edits.append((found.span(1), "INSERT"))
    if "{" in masked:
        braces = (found.span(side) for found in _ODBC_DATE.finditer(masked) for side in (1, 2))
        edits += [(span, "") for span in braces]
    if "--" in masked:  # no comment is left, but sqlglot would see one once a space follows
        edits += [(found.span(), "+") for found in re.finditer("--", masked)]
    if "%%" in masked:  # how a remainder is written beside %s
        edits += [(found.span(), "%") for found in re.finditer("%%", masked)]
    text, masked = _edited(text, edits), _edited(masked, edits)
    if found := _INSERT_COLUMNS.match(masked):
        noise = re.compile(rf"{NAME} *\.").finditer(masked, *found.span(1))
    elif found := _DELETE_TARGETS.match(masked):
        noise = re.compile(r"\. *\*").finditer(masked, *found.span(1))
    else:
        return text
    return _edited(text, [(found.span(), "") for found in noise])


def _edited(text: str, edits: list[tuple[tuple[int, int], str]]) -> str:
    for (start, end), words in edits:
        text = text[:start] + words.ljust(end - start) + text[end:]
    return text


def _check_validity(masked: str) -> None:
    if found := _INVALID.search(masked):
        raise ShapeSyntaxError("", found.start())


def _check_size(masked: str) -> None:
    if len(masked) > limits.SHAPE_CHARACTERS:
        size = f"{limits.SHAPE_CHARACTERS:,} characters, not counting literals, lists and rows"
        raise RouteError(ErrorCode.TOO_LARGE, f"the statement has more than {size}")
    if len(masked) < 200 and masked.count("(") <= _MAX_TYPED_CALLS and masked.count(" ") < 50:
        return
    typed: list[int] = [0]  # for each open level, how many calls like DATE( enclose it
    bare_joins = 0
    for found in _NESTING.finditer(masked):
        token = found.lastgroup
        if token == "typed" or token == "open":
            typed.append(typed[-1] + (token == "typed"))
        elif token == "close" and len(typed) > 1:
            typed.pop()
        elif token == "join" or token == "joined":
            bare_joins = bare_joins + 1 if token == "join" else 0
        depth = len(typed) - 1 + (len(found[0].replace(" ", "")) if token == "prefixes" else 0)
        if depth > limits.NESTING_DEPTH:
            raise too_deep()
        if typed[-1] > _MAX_TYPED_CALLS:
            raise RouteError(
                ErrorCode.TOO_LARGE, f"more than {_MAX_TYPED_CALLS} nested conversions"
            )
        if bare_joins > _MAX_BARE_JOINS:
            raise RouteError(
                ErrorCode.TOO_LARGE, f"more than {_MAX_BARE_JOINS} JOINs in a row without ON"
            )


def too_deep() -> RouteError:
    return RouteError(ErrorCode.TOO_LARGE, "the statement is nested too deeply")
