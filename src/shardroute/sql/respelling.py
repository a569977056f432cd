"""From MySQL's words to words that sqlglot parses, with the same bearing on a route.

    SELECT SQL_NO_CACHE charset FROM t USE INDEX (i) WHERE MATCH (a) AGAINST (? IN BOOLEAN MODE)
    SELECT charset FROM t WHERE FULLTEXT (a) ^ AGAINST (?)

No table, subquery or test of a column is ever dropped.
"""

# mypyc: compile

from typing import Final

from shardroute.sql.cursor import Cursor, Nesting
from shardroute.sql.lexer import INTRODUCERS
from shardroute.sql.words import NAME, NOTHING, NUMBER, OPERATORS, QUOTED, STRING, Word


def _kinds(text: str) -> frozenset[str]:
    return frozenset([kind.replace("+BY", " BY") for kind in text.split()])


SEQUENCE_FUNCTION: Final = "nextval"
TYPE: Final = "type "  # before the name of a type, in a word's kind
TYPES: Final = _kinds("BINARY CHAR DATE DATETIME DECIMAL JSON SIGNED TIME TIMESTAMP UNSIGNED")
# These are keywords in some places and names in others, under at least one release of MySQL.
SOFT_KEYWORDS: Final = _kinds(
    "ANY CUBE END ESCAPE EXCEPT FIRST FULL ILIKE INTERSECT LATERAL NEXT OFFSET OVER RECURSIVE "
    "RETURNING ROLLUP SOME UNKNOWN WINDOW"
)
PHRASES: Final = ("GROUP BY", "ORDER BY", "PARTITION BY", "MEMBER OF")

_LITERALS: Final = frozenset({NUMBER, STRING})
_CLAUSES: Final = _kinds(
    "DELETE FROM GROUP+BY HAVING INSERT LIMIT ORDER+BY SELECT SET UPDATE VALUES WHERE WITH"
)
_BEFORE_OPERAND: Final = (OPERATORS | _CLAUSES | {NOTHING}) | _kinds(
    "( , . AND AS BETWEEN CASE DISTINCT DIV ELSE INTERVAL INTO JOIN LIKE MOD NOT ON OR "
    "PARTITION+BY REGEXP RLIKE THEN WHEN XOR"
)
_AFTER_NAME: Final = frozenset({NOTHING}) | _kinds(
    ") , = CROSS FOR FROM GROUP HAVING INNER JOIN LEFT LIMIT NATURAL ON ORDER RIGHT SET UNION "
    "USING WHERE"
)
_LACK_ASSIGNMENT: Final = _kinds("FROM GROUP+BY HAVING ORDER+BY WHERE")  # in sqlglot's grammar
_EMPTY_ON: Final = "ON TRUE"
_EMPTY_JOIN: Final = "JOIN ( SELECT NULL ) one_row ON TRUE"
_MODIFIERS: Final = _kinds("DELAYED HIGH_PRIORITY IGNORE LOW_PRIORITY")
_SELECT_OPTIONS: Final = _kinds(
    "ALL DISTINCT DISTINCTROW HIGH_PRIORITY SQL_BIG_RESULT SQL_BUFFER_RESULT SQL_CACHE "
    "SQL_CALC_FOUND_ROWS SQL_NO_CACHE SQL_SMALL_RESULT STRAIGHT_JOIN"
)
_FILE_OPTIONS: Final = _LITERALS | _kinds(
    "BY COLUMNS DUMPFILE ENCLOSED ESCAPED FIELDS LINES OPTIONALLY OUTFILE STARTING TERMINATED"
)
_INDEX_HINT: Final = _kinds("BY FOR GROUP INDEX JOIN KEY ORDER")
_NOTABLE: Final = (_CLAUSES | SOFT_KEYWORDS | TYPES | _LITERALS) | _kinds(
    "( ) , . { } := AGAINST ALL AS ASC CASE COLLATE DEFAULT DESC FORCE GROUP IGNORE IN INTERVAL "
    "INTO JOIN LOCK MATCH MEMBER MID ON ORDER PARTITION REPLACE RESPECT ROWS TABLE TABLESAMPLE "
    "USE USING"
)


class Respeller(Cursor):
    def respelt(self) -> list[Word]:
        while self.ahead():
            word = self.take()
            if word.kind not in _NOTABLE:
                if not word.kind.startswith("_") or word.text.lower() not in INTRODUCERS:
                    self.copied.append(word)
                continue
            level = self.levels[-1]
            self._decide_kind(word, level)
            if not (self._drops(word, level) or self._replaces(word, level)):
                self.copied.append(word)
                self._follow(word, level)
        return self.copied

    def _decide_kind(self, word: Word, level: Nesting) -> None:
        kind, after = word.kind, self.ahead()
        if after == "BY" and kind in ("GROUP", "ORDER", "PARTITION"):
            word.kind = f"{kind} BY"
            self.skip()
        elif kind == "MEMBER" and after in ("OF", "(") and self._follows_operand():
            word.kind = "MEMBER OF"
            self.skip(int(after == "OF"))
        elif kind in SOFT_KEYWORDS and not self._is_keyword(kind, level):
            word.kind = QUOTED if kind == "ANY" else NAME
        elif kind == "ESCAPE" and after != STRING:
            word.kind = "^"
        elif kind in ("DATE", "TIME", "TIMESTAMP") and after in _LITERALS:
            word.kind = TYPE + kind
        elif kind == "BINARY" and after != ")":
            word.kind = "~" if after in _BEFORE_OPERAND or after == kind else TYPE + kind
        elif kind == "REPLACE" and not self.copied:
            word.kind = "INSERT"
        elif after == "(" and (kind == "DEFAULT" or (kind == "INSERT" and self.copied)):
            word.kind = NAME
        elif after == "(" and kind == "INTERVAL" and self.ahead(1 + self.item_length(1)) == ",":
            word.kind, word.text = NAME, "INTERVAL_OF"
        elif kind == ":=" and level.clause in ("SET", "UPDATE"):
            word.kind = "^" if self.behind(2) == "@" else "="
        elif kind == NUMBER and after == "COLUMNS":  # a parameter for JSON_TABLE's path
            word.kind = STRING
        elif kind == "MID" and after == "(" and self._first_argument_has("FROM"):
            word.kind = word.text = "SUBSTRING"
        elif kind == "}":
            word.kind = ")"

    def _first_argument_has(self, kind: str) -> bool:
        return kind in [self.ahead(1 + at) for at in range(self.item_length(1))]

    def _follows_operand(self) -> bool:
        return self.behind() not in _BEFORE_OPERAND

    def _is_keyword(self, kind: str, level: Nesting) -> bool:
        before, after = self.behind(), self.ahead()
        if kind in ("ANY", "SOME", "LATERAL"):
            return after == "(" and (before in OPERATORS or before in (",", "JOIN", "FROM"))
        if kind in ("ROLLUP", "CUBE", "RECURSIVE"):
            return before == "WITH" or (before == "GROUP BY" and after == "(")
        if kind == "END":
            return level.opener == "CASE" and self._follows_operand()
        if kind == "UNKNOWN":
            return before == "IS" or (before == "NOT" and self.behind(2) == "IS")
        if kind == "FULL":
            return after in ("JOIN", "OUTER") and self._follows_operand()
        if kind == "FIRST" or kind == "NEXT":
            return before == "FETCH" or (after == "VALUE" and self.ahead(1) == "FOR")
        is_between = self._follows_operand() or (before == "*" and not self.behind(2).isalpha())
        return kind in SOFT_KEYWORDS and is_between and after not in _AFTER_NAME

    def _drops(self, word: Word, level: Nesting) -> bool:
        """Pass over what has no bearing on a route, if that starts with this word."""
        kind, before, after = word.kind, self.behind(), self.ahead()
        if kind in ("USE", "FORCE", "IGNORE") and after in ("INDEX", "KEY"):
            self.skip_any(_INDEX_HINT)
            self.skip_group()
        elif kind == "PARTITION" and after == "(":
            self.skip_group()
        elif kind == "TABLESAMPLE" and after in ("SYSTEM", "BERNOULLI"):
            self.skip()
            self.skip_group()
        elif kind in ("IGNORE", "RESPECT") and after == "NULLS":
            self.skip()
        elif kind == "FROM" and before == ")" and after in ("FIRST", "LAST"):
            if self.ahead(1) not in ("OVER", "IGNORE", "RESPECT"):
                return False
            self.skip()
        elif kind == "ROWS" and after == "EXAMINED":
            self.skip(2)
        elif kind == "INTO" and after == "@":
            self.skip(2)
            while self.ahead() == "," and self.ahead(1) == "@":
                self.skip(3)
        elif kind == "INTO" and after in ("OUTFILE", "DUMPFILE") and self.ahead(1) == STRING:
            self.skip(2)
            self.skip(3 if self.ahead() == "CHARACTER" else 2 if self.ahead() == "CHARSET" else 0)
            self.skip_any(_FILE_OPTIONS)
        elif kind == "." and after == "*" and self._lists_deleted_tables():
            self.skip()
        elif kind == "." and level.opener in ("INSERT", "VALUES") and level.clause == "":
            self.copied.pop()  # a column's qualifier
        elif self._starts_options(kind, level):
            self.skip(self.item_length())
        else:
            return (
                (kind == "ALL" and before in ("(", ",", "DISTINCT", "DISTINCTROW"))
                or (kind in ("ASC", "DESC") and level.clause == "GROUP BY")
                or (kind == "INTERVAL" and before == "ZONE" and after == STRING)
            )
        return True

    def _lists_deleted_tables(self) -> bool:
        return len(self.levels) == 1 and self.levels[0].clause in ("DELETE", "FROM")

    def _starts_options(self, kind: str, level: Nesting) -> bool:
        """Whether the rest of a call only says how it is to work."""
        if level.opener == "AGAINST":
            return kind == "WITH" or (kind == "IN" and self.ahead() in ("BOOLEAN", "NATURAL"))
        if level.opener == "JSON_VALUE":
            return kind == "RETURNING"
        return level.opener == "WEIGHT_STRING" and kind == "AS"

    def _replaces(self, word: Word, level: Nesting) -> bool:
        kind, after = word.kind, self.ahead()
        if kind in _LITERALS:
            return after in _LITERALS and self._joins_literals(word)
        if kind == "NEXT" and after == "VALUE":
            self.skip(5 if self.ahead(3) == "." else 3)
            self.put(word, NAME, SEQUENCE_FUNCTION)
            self.put_all(word, "( )")
        elif kind == "TABLE":
            self.put_all(word, "SELECT * FROM")
        elif kind == "{":
            self._open_escape(word)
        elif kind == "MATCH":
            self.put(word, NAME, "FULLTEXT")
            if after != "(":
                self.put(word, "(")
                self.levels.append(Nesting("MATCH"))
        elif kind == "AGAINST" and after == "(" and self._follows_operand():
            if level.opener == "MATCH":
                self.put(word, ")")
                self.levels.pop()
            self.put_all(word, "^ AGAINST")
        elif kind == ":=" and (level.clause in _LACK_ASSIGNMENT or level.opener == "CASE"):
            # Like these, it binds most loosely of all, and depends on the rows that came before.
            self.put_all(word, "OR ROWNUM ( ) OR")
        elif kind == "LOCK" and after == "IN" and level.clause == "SELECT":  # not an alias
            self.skip(3)
        elif kind == "SET" and level.clause == "UPDATE" and level.before_set:
            is_needed = level.before_set == _EMPTY_ON or self.behind() == ")"
            self.put_all(word, f"{level.before_set} SET" if is_needed else "SET")
            level.clause = kind
        else:
            return False
        return True

    def _joins_literals(self, word: Word) -> bool:
        """Drivers fill in `LIKE '%' ? '%'`, and MySQL then joins the strings."""
        if word.kind == self.ahead() or (word.kind == NUMBER and self.behind() != "LIKE"):
            return False
        self.skip_any(_LITERALS)
        self.put_all(word, "@ joined")
        return True

    def _open_escape(self, brace: Word) -> None:
        """JDBC's `{fn …}`, `{d '…'}` and the like mean what follows their first word."""
        self.skip()
        if self.ahead() == STRING and self.ahead(1) == "}":
            self.copied.append(self.take())
            self.skip()
        else:
            self.put(brace, "(")
            self.levels.append(Nesting("{"))

    def _follow(self, word: Word, level: Nesting) -> None:
        """Keep track of the clause, and deal with what must come after a word."""
        kind = word.kind
        if kind in _CLAUSES and not (kind == "VALUES" and level.clause == "UPDATE"):
            level.clause = kind
        if kind == "(":
            self._open(level)
        elif kind == "CASE":
            self.levels.append(Nesting(kind))
        elif kind in (")", "END") and len(self.levels) > 1:
            self.levels.pop()
        elif kind == "SELECT":
            self._copy_select_options()
        elif kind in ("INSERT", "UPDATE", "DELETE"):
            while self.ahead() in _MODIFIERS or (kind == "DELETE" and self.ahead() == "QUICK"):
                self.skip()
        elif kind in ("JOIN", "ON", "USING") and level.clause == "UPDATE":
            level.before_set = _EMPTY_ON if kind == "JOIN" else ""
        elif kind == "COLLATE" or (kind == "USING" and level.opener in ("CONVERT", "CHAR")):
            self.put(self.take(), NAME, "any_set")
        elif (kind, level.opener) in (("AS", "CAST"), (",", "CONVERT")):
            self._copy_type()
        elif kind == "," and level.opener == "COLUMNS":
            self._copy_json_column()

    def _open(self, around: Nesting) -> None:
        opener = self.behind(2)
        if opener == "COLUMNS" and around.opener not in ("JSON_TABLE", "COLUMNS"):
            opener = NAME
        elif around.clause == "INSERT":
            opener = "INSERT"
        elif around.clause == "UPDATE" and opener in ("UPDATE", ","):
            around.before_set = _EMPTY_JOIN
        self.levels.append(Nesting(opener))
        if opener == "COLUMNS":
            self._copy_json_column()

    def _copy_select_options(self) -> None:
        while self.ahead() in _SELECT_OPTIONS:
            option = self.take()
            if option.kind.startswith("DISTINCT") and self.behind() == "SELECT":
                self.copied.append(option)

    def _copy_type(self) -> None:
        """JSON stands in for each type that is never folded."""
        length, kind = self.item_length(), self.ahead()
        is_sized = self.ahead(1) == "(" and self.ahead(length - 1) == ")"
        is_known = kind in TYPES and (length == 1 or is_sized or kind.endswith("SIGNED"))
        if length > 0:
            word = self.take()
            self.put(word, TYPE + (kind if is_known else "JSON"), word.text)
            rest = [self.take() for _ in range(length - 1)]
            self.copied.extend(rest if is_known and is_sized else [])

    def _copy_json_column(self) -> None:
        """Of a column of JSON_TABLE, only the name matters."""
        name = self.take()
        if name.kind == "NESTED" and self.ahead() in ("PATH", STRING):
            self.put_all(name, "NESTED" if self.ahead() == "PATH" else "NESTED PATH")
        else:
            self.put(name, QUOTED, name.text)
            self.put(name, TYPE + "JSON")
            self.skip(self.item_length())
