"""With checkSQLschema, Mycat deletes the schema's name and a dot as text, wherever they stand."""

# mypyc: compile

import re
from typing import Final

from shardroute.model.findings import Finding
from shardroute.model.predictions import UnsureError
from shardroute.proxies.mycat.prediction.errors import not_parsed
from shardroute.proxies.mycat.prediction.faults import Cause, fails, wrong
from shardroute.sql.scanner import Scan

_COUNTED_QUOTE: Final = re.compile(r"(?<!\\)'")


def altered_strings(scan: Scan, schema: str) -> tuple[str, list[Finding]]:
    """The statement with its strings as the nodes get them, and the fault if any has changed.

    It spares what follows an odd number of single quotes.
    """
    text, slots, prefix = scan.text, scan.slots, schema + "."
    if prefix not in text.lower():
        return text, []
    pieces: list[str] = []
    copied = counted = quotes = slot = 0
    for found in re.finditer(re.escape(prefix), text, re.IGNORECASE):
        start = found.start()
        quotes += len(_COUNTED_QUOTE.findall(text, counted, start))
        counted = start
        while slot < len(slots) and slots[slot + 1] <= start:
            slot += 2
        is_lifted = slot < len(slots) and slots[slot] <= start
        if is_lifted and text[slots[slot]] not in "/#-" and quotes % 2 == 0:
            pieces.append(text[copied:start])
            copied = found.end()
    if not pieces:
        return text, []
    cause = f"it deletes `{prefix}` from a string, as if that were the schema's name"
    fix = "put every string in single quotes, and no apostrophe in a comment"
    return "".join(pieces) + text[copied:], [wrong(Cause(cause, fix))]


def altered_names(reading: str, schema: str) -> tuple[str, list[Finding]]:
    """The same for a reading's names: `workshop.id` becomes one unknown name."""
    if not schema or schema not in reading.lower():
        return reading, []
    name = re.escape(schema)
    if found := re.search(rf"\b{name}`? +\.", reading, re.IGNORECASE):
        raise UnsureError(f"Mycat deletes `{schema}.` as text, and so misreads `{found[0]}`")
    qualifier = re.compile(rf"\b(\w+{name})\.(\w*)", re.IGNORECASE)
    found = qualifier.search(reading)
    if found is None:
        return reading, []
    if not found[2]:
        raise not_parsed(f"`{found[0]}`")
    cause = f"it deletes `{schema}.` from `{found[0]}`, as if that were the schema's name"
    fault = fails(Cause(cause, "use an alias that does not end in the schema's name"))
    return qualifier.sub(r"\1_\2", reading), [fault]
