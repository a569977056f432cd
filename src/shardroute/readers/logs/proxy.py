"""The logs that proxies write through log4j or logback, among all their other lines.

    2019-03-15 10:00:00.123 DEBUG [t] (….ServerQueryHandler.query(…)) - ServerConnection [id=1,
        schema=shop, …, executeSql=SELECT 1]SELECT 1
    2019-03-15 10:00:00.123  INFO 7 --- [main] ShardingSphere-SQL : Logic SQL: SELECT 1

Users choose the pattern of a line, so an entry is any line with a time or a marker near its start.
"""

# mypyc: compile

import re
from typing import Final

from mypy_extensions import i64

from shardroute.readers.entries import NO_TIME, WALL_CLOCK, Batcher
from shardroute.readers.jdbc import with_joined_parameters, without_call_escape
from shardroute.readers.logs.reader import MORE, LogReader, read_time

# What comes before a statement. A client's is logged as it is received, then as it is handled.
MARKER: Final = (
    r"(?:Logic SQL: |(?:(?P<received>FrontendConnection\.query)|ServerQueryHandler)\b[^\n]{0,80}?"
    r"ServerConnection \[id=(?P<id>\d{1,20}), schema=(?P<schema>[^,\n]{0,100}),"
    r"[^\n]{0,400}?, schema=[^,\]\n]{0,100}(?:\]|(?P<repeated>, executeSql=)))"
)

_START: Final = (
    r"(?:(?![ \t]*(?:--|/?\*|#))[^\n'\"]{0,60}?\d\d:\d\d:\d\d"
    r"|[^\n']{0,500}?(?:Logic SQL|Actual SQL|SQLStatement)(?:\(simple\))?: )"
)
_NEXT: Final = re.compile(rf"\n{_START}")
_STATEMENT: Final = re.compile(rf"[^\n]{{0,500}}?{MARKER}")
_TIME: Final = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")
# In a transaction, the session's connections to the nodes are listed before the statement.
_SESSION: Final = re.compile(r"\]\w+Connection(?:@\d+)? \[.*=(?:true|false)\]\n", re.DOTALL)
_MAX_WAITING: Final = 10_000


class ProxyLogReader(LogReader):
    def __init__(self, batcher: Batcher) -> None:
        super().__init__(batcher)
        # By connection, a statement that counts only if it is not logged again as handled.
        self._received: Final[dict[str, tuple[str, int, object]]] = {}

    def is_header(self, codes: bytes, index: i64) -> bool:
        return True  # such a log holds anything that its program prints

    def find_header(self, codes: bytes, index: i64) -> i64:
        found = _NEXT.search(self.text, index)
        return -1 if found is None else found.start()

    def read_entry(self, codes: bytes, start: i64) -> i64:
        found = _STATEMENT.match(self.text, start)
        if found is None:
            newline: i64 = codes.find(b"\n", start)
            return newline + 1 if newline >= 0 else len(codes) if self.is_final else MORE
        end = self.statement_end(codes, found.end())
        if end == MORE:
            return MORE
        stamp = _TIME.search(self.text, start, found.end())
        time, offset = (NO_TIME, WALL_CLOCK) if stamp is None else read_time(codes, stamp.start())
        schema = found["schema"] or ""
        context = self.context("" if schema == "null" else schema, time, offset)
        text, line = self.text[found.end() : end].removesuffix("\n"), self.line_at(start)
        if found["id"] is None:
            self._add(without_call_escape(with_joined_parameters(text)).strip(), line, context)
            return end
        sql = _after_connection(text if found["repeated"] else "]" + text)
        earlier = self._received.pop(found["id"], None)
        if not found["received"]:
            self._add(sql, line, context)
            return end
        if earlier is not None:
            self._add(*earlier)
        self._received[found["id"]] = (sql, line, context)
        if len(self._received) > _MAX_WAITING:
            self.close()
        return end

    def close(self) -> None:
        for sql, line, context in self._received.values():
            self._add(sql, line, context)
        self._received.clear()

    def _add(self, sql: str, line: int, context: object) -> None:
        for statement in self.statements_in(sql):
            self.batcher.add(statement.sql, line + statement.line - 1, 0, context)


def _after_connection(text: str) -> str:
    """`text` is the statement that the connection last took, `]`, and the one that it takes now."""
    middle = len(text) // 2
    if text[middle : middle + 1] == "]" and text[:middle] == text[middle + 1 :]:
        return text[:middle].strip()
    session = _SESSION.search(text)
    return (text.partition("]")[2] if session is None else text[session.end() :]).strip()
