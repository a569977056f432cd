"""An audit's report as notes on lines of a pull request: SARIF, and GitHub's workflow commands."""

from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from shardroute.cli import audit_words
from shardroute.cli.audit_words import Occurrence
from shardroute.cli.terminal import safe
from shardroute.jobs.audit import codes
from shardroute.jobs.audit.report import Data
from shardroute.readers.text import STDIN, source_name

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MESSAGE_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_MESSAGE = str.maketrans(_MESSAGE_ESCAPES)
_IN_PROPERTY = str.maketrans(_MESSAGE_ESCAPES | {":": "%3A", ",": "%2C"})
# In a SARIF message, braces are places for arguments, and brackets make links.
_IN_SARIF = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]"})


def sarif(report: Data) -> Data:
    found = list(audit_words.occurrences(report))
    rules = sorted({each.mark["code"] for each in found})
    notes = [("warning", notice) for notice in audit_words.notices(report)]
    notes += [("note", spot) for spot in audit_words.blind_spots(report)]
    notes += [("error", audit_words.verdict(report))] if report["gate"]["unread"] else []
    invocation = {
        "executionSuccessful": not report["gate"]["unread"],
        "toolExecutionNotifications": [
            {"level": level, "message": _sarif_text(note)} for level, note in notes
        ],
    }
    driver = {"name": "shardroute", "version": version("shardroute"), "rules": [*map(_rule, rules)]}
    results = [_result(each) | {"ruleIndex": rules.index(each.mark["code"])} for each in found]
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": results}
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def github_lines(report: Data) -> list[str]:
    """GitHub shows only the first few, so failures lead, and what is accepted is left out."""
    found = sorted(audit_words.occurrences(report), key=lambda each: not each.fails)
    lines = [_annotation(each) for each in found if not each.is_accepted]
    verdict = audit_words.verdict(report)
    closing = [audit_words.summary(report), *audit_words.blind_spots(report)]
    closing.append(f"::error title=shardroute::{verdict}" if report["gate"]["unread"] else verdict)
    return lines + [safe(line) for line in closing]


def _rule(code: str) -> Data:
    rule: Data = {"id": code, "shortDescription": {"text": code.replace("-", " ").capitalize()}}
    fix = codes.fix_for(code)
    return rule | {"help": _sarif_text(fix)} if fix else rule


def _result(found: Occurrence) -> Data:
    shape, mark, place = found
    location: Data = {}
    if path := _path(place):
        uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
        region = {"startLine": max(1, place["line"])}
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": region}
    if place["statement"]:
        location["logicalLocations"] = [{"fullyQualifiedName": place["statement"]}]
    return {
        "ruleId": mark["code"],
        "level": "error" if found.fails else "note" if found.is_accepted else "warning",
        "message": _sarif_text(found.description()),
        "locations": [location] if location else [],
        "partialFingerprints": {"shape/v1": f"{shape['id']}:{place['statement']}"},
        "suppressions": [{"kind": "external", "justification": "The baseline accepts it."}]
        * found.is_accepted,
    }


def _sarif_text(text: str) -> Data:
    return {"text": text.translate(_IN_SARIF)}


def _annotation(found: Occurrence) -> str:
    path = _path(found.place)
    settings = {"file": path.as_posix(), "line": str(found.place["line"])} if path else {}
    settings["title"] = found.mark["code"]
    named = ",".join(f"{name}={text.translate(_IN_PROPERTY)}" for name, text in settings.items())
    message = found.description().translate(_IN_MESSAGE)
    return safe(f"::{'error' if found.fails else 'warning'} {named}::{message}")


def _path(place: Data) -> Path | None:
    """From the current folder where that is possible, since a checkout's root is meant."""
    if place["file"] == source_name(STDIN):
        return None
    path = Path(place["file"])
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
