"""General query logs of MySQL and MariaDB.

An entry is a time, a connection's number, a command and its argument. MariaDB leaves out the time
while it stays the same.
"""

# mypyc: compile

import re
from typing import Final

from mypy_extensions import i64

from shardroute.readers.entries import NO_TIME, WALL_CLOCK, Batcher, first_word
from shardroute.readers.logs.reader import BANNER, MORE, LogReader, read_time
from shardroute.sql import lexer
from shardroute.sql.shapes import NAME, unquoted

_COMMANDS: Final = "Query|Connect|Quit|Init DB|Prepare|Execute|Close stmt|Field List|Statistics"
# A log that was copied from a terminal has spaces for its tabs, which only known commands tell.
HEADER: Final = (
    r"(?:\t\t|(\d{6} [ \d]?\d:\d\d:\d\d)[\t ]"
    r"|(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.\d{6})?(?:Z|[-+][\d:]{5})?\t?| {8,16}+)"
    rf" {{0,12}}+(\d{{1,20}}) ([A-Z][a-z]{{2,12}}(?:[ _][A-Za-z]{{2,12}}){{0,3}}(?=\t)|{_COMMANDS})"
    r"(?:[\t ]|(?<=Quit)(?=\n))"
)

_HEADER: Final = re.compile(HEADER)
_NEXT: Final = re.compile(rf"\n(?:{HEADER}|{BANNER})")
_CONNECTED: Final = re.compile(r"[^\n]*?@\S* (?:as \S* )?on ?([^\n]*?)(?: using [^\n]*)?")
# The statement that PREPARE and EXECUTE run is logged again, as Execute and with its values.
_SPECIAL: Final = re.compile(rf"USE\b\s*({NAME})[\s;]*$|(?:PREPARE|EXECUTE)\b", re.IGNORECASE)
# Connections that are killed never log a Quit. Past this many, the longest idle are forgotten.
_MAX_CONNECTIONS: Final = 200_000


class GeneralLogReader(LogReader):
    def __init__(self, batcher: Batcher) -> None:
        super().__init__(batcher)
        self._databases: dict[str, str] = {}
        self._stamp = ""
        self._logged_at = NO_TIME
        self._logged_offset = WALL_CLOCK
        self._header: re.Match[str] | None = None

    def is_header(self, codes: bytes, index: i64) -> bool:
        self._header = _HEADER.match(self.text, index)
        return self._header is not None

    def find_header(self, codes: bytes, index: i64) -> i64:
        found = _NEXT.search(self.text, index)
        return -1 if found is None else found.start()

    def read_entry(self, codes: bytes, start: i64) -> i64:
        assert self._header is not None
        short_stamp, stamp, connection, command = self._header.groups("")
        index: i64 = self._header.end()
        is_run = command == "Query" or command == "Execute"
        has_sql = is_run or command == "Prepare"
        end = self.statement_end(codes, index) if has_sql else self.next_header(codes, index)
        if end == MORE:
            return MORE
        stamp = stamp or short_stamp
        if stamp and stamp != self._stamp:
            self._stamp = stamp
            self._logged_at, self._logged_offset = read_time(codes, start)
        argument = self.text[index:end].strip(" \t\r\n")
        if is_run:
            self._run(argument, self.line_at(index), connection)
        else:
            self._follow(command, argument, connection)
        if len(self._databases) > _MAX_CONNECTIONS:
            self._databases = dict(list(self._databases.items())[_MAX_CONNECTIONS // 2 :])
            self.notice(index, "too many open connections: idle ones lose their database")
        if is_run and end == len(codes) and not self.text.endswith("\n"):
            self.notice(index, "the log ends in mid-line: this statement may be cut off")
        return end

    def _follow(self, command: str, argument: str, connection: str) -> None:
        if command == "Quit":
            self._databases.pop(connection, None)
        elif command == "Init DB":
            self._databases[connection] = argument
        elif command == "Connect" or command == "Change user":
            found = _CONNECTED.fullmatch(argument[:1000])
            self._databases[connection] = "" if found is None else found[1]

    def _run(self, sql: str, line: int, connection: str) -> None:
        if self.has_semicolon:
            for statement in self.statements_in(sql):
                self._add(statement.sql, line + statement.line - 1, connection)
        elif sql:
            self._add(sql, line, connection)

    def _add(self, sql: str, line: int, connection: str) -> None:
        # Taking it out and putting it back keeps the connections in order of last use.
        database = self._databases[connection] = self._databases.pop(connection, "")
        start = first_word(sql)
        first = lexer.char_at(sql, start) | lexer.LOWER_CASE
        if first == ord("u") or first == ord("p") or first == ord("e"):
            special = _SPECIAL.match(sql, start)
            if special is not None:
                if not special[1]:
                    return
                self._databases[connection] = unquoted(special[1])
        self.batcher.add(sql, line, 0, self.context(database, self._logged_at, self._logged_offset))
