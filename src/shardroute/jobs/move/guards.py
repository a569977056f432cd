"""What a script checks before it changes anything.

The session is read-only until the checks pass. So a client that goes on after an error, as
`mysql --force` and many graphical ones do, changes nothing either.
"""

import re
from collections.abc import Iterable, Sequence

from shardroute.sql.shapes import quoted

PASSED = "@shardroute_passed"

_SESSION = """SET NAMES utf8mb4;
SET SESSION sql_mode = 'NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00', autocommit = 1;
SET SESSION foreign_key_checks = 0, unique_checks = 1, sql_safe_updates = 0;
"""
_LOCK = (
    f"SET SESSION TRANSACTION READ ONLY;\nSET {PASSED} = 0, @shardroute_fault = 'a check failed';\n"
)
# Outside a stored program, only a value that is refused can raise an error with a message.
_UNLOCK = f"""SET SESSION sql_mode = IFNULL(@shardroute_fault, @@sql_mode);
SET {PASSED} = @shardroute_fault IS NULL;
SET @shardroute_next = IF({PASSED}, 'SET SESSION TRANSACTION READ WRITE', 'DO 0');
PREPARE shardroute_next FROM @shardroute_next;
EXECUTE shardroute_next;
"""

Check = tuple[bytes, str]  # a condition, and what is wrong if it holds


def opening(comments: Sequence[str]) -> bytes:
    lines = [line if line.isprintable() else repr(line)[1:-1] for line in comments]
    return ("".join(f"-- {line}\n" for line in lines) + _SESSION).encode()


def guard(checks: Sequence[Check]) -> bytes:
    cases = [b"\n  WHEN %b\n    THEN %b" % (test, _message(fault)) for test, fault in checks]
    fault = b"SET @shardroute_fault = (SELECT CASE%b\n  END);\n" % b"".join(cases)
    return _LOCK.encode() + fault + _UNLOCK.encode()


def later_guard(checks: Sequence[Check]) -> bytes:
    """It passes only if the one before it did."""
    if not checks:
        return b""
    earlier = f"SET @shardroute_earlier = {PASSED} IS TRUE;\n".encode()
    return earlier + guard([(b"NOT @shardroute_earlier", "a check failed"), *checks])


def in_database(names: Iterable[str]) -> bytes:
    return b"LOWER(IFNULL(DATABASE(), '')) IN (%b)" % _texts(name.lower() for name in names)


def has_trigger(event: str, tables: Iterable[str]) -> bytes:
    return (
        b"EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = DATABASE()"
        b"\n    AND event_manipulation = '%b' AND event_object_table IN (%b))"
    ) % (event.encode(), _texts(tables))


def has_any(witnesses: Iterable[tuple[str, bytes]]) -> bytes:
    """Each is a table and a condition on it."""
    tests = [
        b"EXISTS (SELECT 1 FROM %b WHERE %b)" % (quoted(table).encode(), condition)
        for table, condition in witnesses
    ]
    return b"(%b)" % b"\n    OR ".join(tests)


def text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"


def _texts(values: Iterable[str]) -> bytes:
    return ", ".join(map(text, values)).encode()


def _message(fault: str) -> bytes:
    """A server would cut it at a comma."""
    return _texts([re.sub(r"[^ -+\--~]", "?", f"STOPPED: {fault}")])
