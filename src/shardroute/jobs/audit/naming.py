"""A shape's text, which holds no value, and an id that the same query always gets."""

import hashlib
import re
from typing import NamedTuple

from shardroute.model.layout import Layout
from shardroute.readers.entries import first_word
from shardroute.sql.shapes import QUOTED_NAME, display, unquoted

HINT = "/*!mycat:...*/ "

_SHOWN_CHARACTERS = 2_000
_TOKEN = re.compile(rf"{QUOTED_NAME}|[\w$]+|\S")
_SIGN = re.compile(r"(?<=[(,=<>] )[-+] (?=\?)|(?:(?<= between )|(?<= and ))- (?=\?)")
# Lists that the scanner leaves in a shape: of arguments, of tuples, of CASE's arms, and of ORs.
_REPEATS = [
    re.compile(r"(\?)(?: , \?)++"),
    re.compile(r"(\( \? \))(?: , \( \? \))++"),
    re.compile(r"(when \? then \?)(?: when \? then \?)++"),
    re.compile(r"(?<![^ ])((?:[\w$]++ \. )?[\w$]++ = \?)(?: or \1)++"),
]
_RISKY = re.compile(r"""['"\\#\x00-\x08]|/\*|--""")
_NUMBER = re.compile(r"(?<![\w$])\d[\w.]*")
_UNDECODED = re.compile("[\\ud800-\\udfff]")


class Name(NamedTuple):
    id: str
    sql: str


class Namer:
    def __init__(self, layout: Layout) -> None:
        self._logical = {
            sub_table.lower(): table.name
            for table in layout.tables()
            for sub_table in table.sub_tables
        }
        self._databases = {node.database.lower() for node in layout.nodes} - set(layout.schemas)

    def of_shape(self, shape: str) -> Name:
        return self._name(display(shape))

    def of_invalid(self, text: str) -> Name:
        """Where quotes may not pair up, nothing after the first can be told from a value."""
        start = first_word(text)
        whole = text[start : start + _SHOWN_CHARACTERS]
        head = _RISKY.split(whole, maxsplit=1)[0]
        shown = " ".join(_NUMBER.sub("?", head).split())
        return self._name(shown if head == whole else f"{shown} ...".lstrip())

    def _name(self, shown: str) -> Name:
        shown = printable(shown)
        words = [unquoted(token).lower() for token in _TOKEN.findall(shown)]
        if not self._logical.keys().isdisjoint(words) or not self._databases.isdisjoint(words):
            shown = self._with_logical_names(shown)
            words = [unquoted(token).lower() for token in _TOKEN.findall(shown)]
        normal = _SIGN.sub("", " ".join(words))
        for repeat in _REPEATS:
            normal = repeat.sub(r"\1", normal)
        digest = hashlib.blake2b(normal.encode(), digest_size=8).hexdigest()
        is_long = len(shown) > _SHOWN_CHARACTERS
        return Name(digest, shown[:_SHOWN_CHARACTERS] + " ..." if is_long else shown)

    def _with_logical_names(self, shown: str) -> str:
        def logical(found: re.Match[str]) -> str:
            name = unquoted(found[1]).lower()
            if found[2] and name in self._databases:
                return ""
            return self._logical.get(name, found[1]) + (found[2] or "")

        return re.sub(rf"({QUOTED_NAME}|[\w$]+)( ?\. ?)?", logical, shown)


def printable(text: str) -> str:
    """Text that UTF-8 can hold."""
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)
