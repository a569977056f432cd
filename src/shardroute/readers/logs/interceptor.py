"""The file of a proxy's SQL interceptor: a verb, a colon and a statement on each line."""

import re
from collections.abc import Iterator

from shardroute.readers.entries import Batcher, EntryBatch
from shardroute.readers.jdbc import STRING
from shardroute.sql.shapes import QUOTED_NAME

HEADER = r"(?:SELECT|INSERT|UPDATE|DELETE):(?!=)"

_HEADER = re.compile(rf"\ufeff?{HEADER}")
_KEYWORD = (
    r"(?:SELECT|FROM|WHERE|AND|OR|SET|VALUES|LEFT|RIGHT|INNER|JOIN|ON|GROUP|ORDER|HAVING|LIMIT"
    r"|UNION|UPDATE|INTO)"
)
# The interceptor deletes line ends and tabs, which joins words. Letter case can part them again.
_JOINED = re.compile(
    rf"{STRING}|{QUOTED_NAME}|((?<=[a-z\d]){_KEYWORD}(?![A-Z_])|\b{_KEYWORD}(?=[a-z]))"
)


def read_intercepted(lines: Iterator[str], batcher: Batcher) -> Iterator[EntryBatch]:
    for number, line in enumerate(lines, 1):
        if header := _HEADER.match(line):
            batcher.add(_JOINED.sub(_parted, line[header.end() :]), number)
            yield from batcher.take()
        elif line.strip():
            batcher.notice(number, "this is not a whole log entry, so it was passed over")


def _parted(found: re.Match[str]) -> str:
    return f" {found[1]} " if found[1] else found[0]
