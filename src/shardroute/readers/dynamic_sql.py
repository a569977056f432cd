"""MyBatis's dynamic SQL: the texts that one statement can become.

Tests are not evaluated. Those that read the same are taken to agree, and all others to be free.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod

from shardroute.model.errors import ErrorCode, RouteError

# Up to this many combinations of branches, all are tried.
_ALL_COMBINATIONS = 64
_ROUTING_WORDS = frozenset({"or", "join", "from", "union", "limit"})
_PARAMETER = re.compile(r"#\{[^{}]*\}")
_PASTED = re.compile(r"""'\$\{[^{}]*\}'|(?<![\w$])[\w$]++(?<=\$)\{[^{}]*\}(?:\w|\$\{[^{}]*\})*""")
_TABLE_NEXT = re.compile(r"\b(?:FROM|JOIN|INTO|(?<!KEY )UPDATE|TABLE)\s+[\w`.]*$", re.IGNORECASE)
_VALUE_NEXT = re.compile(
    r"(?:[=<>+*/-]|\b(?:LIKE|LIMIT|OFFSET|BETWEEN(?:\s+\S+\s+AND)?|INTERVAL|THEN|ELSE)"
    r"|\b(?:IN|VALUES|LIMIT)\b[^a-z]*[(,])\s*$",
    re.IGNORECASE,
)
_NAME_NEXT = re.compile(r"(?:[(,.`]|\b(?:SELECT|BY|WHERE|AND|OR|NOT|ON|HAVING))\s*$", re.IGNORECASE)
_LIST_NEXT = re.compile(r"\bIN\s*$", re.IGNORECASE)

Tests = tuple[str, ...]


@dataclass(frozen=True)
class Choice:
    """<if> or <choose>. It has a branch for each test, and a last one for when all fail."""

    tests: Tests
    branches: list[list["Part"]]


@dataclass(frozen=True)
class Trim:
    """<trim>, <where>, <set> or <foreach>: words around a body, unless that is empty."""

    body: list["Part"]
    prefix: str
    suffix: str
    leading: list[str]  # the first of these that starts the body is removed
    trailing: list[str]


Part = str | Choice | Trim


def variants(parts: list[Part], keys: frozenset[str]) -> list[str]:
    """The texts, starting with that of every first branch. `keys` are the columns that route."""
    texts = (_rendered(parts, taken) for taken in _combinations(parts, keys))
    return list(dict.fromkeys(_filled(text).strip() for text in texts))


def _combinations(parts: list[Part], keys: frozenset[str]) -> Iterator[dict[Tests, int]]:
    choices = list(_choices(parts))
    every = list(dict.fromkeys(choice.tests for choice in choices))
    free = every
    if _count(every) > _ALL_COMBINATIONS:
        # Branches that cannot change the route are all taken, or all left out.
        words = keys | _ROUTING_WORDS
        free = list(dict.fromkeys(c.tests for c in choices if not words.isdisjoint(_words([c]))))
    extremes = [dict.fromkeys(every, 0), {tests: len(tests) for tests in every}]
    for others in extremes:
        if _count(free) <= _ALL_COMBINATIONS:
            for branches in product(*[range(len(tests) + 1) for tests in free]):
                yield others | dict(zip(free, branches, strict=True))
            continue
        for extreme in extremes:
            base = others | {tests: extreme[tests] for tests in free}
            yield from (base | {tests: at} for tests in free for at in range(len(tests) + 1))


def _count(choices: list[Tests]) -> int:
    return prod(len(tests) + 1 for tests in choices)


def _descendants(parts: list[Part]) -> Iterator[Part]:
    for part in parts:
        yield part
        if not isinstance(part, str):
            for body in part.branches if isinstance(part, Choice) else [part.body]:
                yield from _descendants(body)


def _choices(parts: list[Part]) -> Iterator[Choice]:
    return (part for part in _descendants(parts) if isinstance(part, Choice))


def _words(parts: list[Part]) -> list[str]:
    text = " ".join(part for part in _descendants(parts) if isinstance(part, str))
    return re.findall(r"\w+", text.lower())


def _rendered(parts: list[Part], taken: Mapping[Tests, int]) -> str:
    texts = []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
        elif isinstance(part, Choice):
            texts.append(_rendered(part.branches[taken[part.tests]], taken))
        else:
            texts.append(_trimmed(part, _rendered(part.body, taken).strip()))
    return " ".join(texts)


def _trimmed(trim: Trim, body: str) -> str:
    if not body:
        return ""
    upper = re.sub(r"\s", " ", body).upper()
    start = next((len(word.rstrip()) for word in trim.leading if upper.startswith(word)), 0)
    cut = next((len(w.strip()) for w in trim.trailing if upper.endswith(w.strip())), 0)
    return f"{trim.prefix} {body[start : len(body) - cut]}\n{trim.suffix}"


def _filled(text: str) -> str:
    text = _PARAMETER.sub("?", text)
    return _PASTED.sub(_stand_in, text) if "${" in text else text


def _stand_in(found: re.Match[str]) -> str:
    """What `${…}` is taken for, by the words before it. It is never taken for a key's test."""
    before = found.string[max(0, found.start() - 200) : found.start()]
    before = _PASTED.sub("?", before)
    if found[0].startswith("'") or _VALUE_NEXT.search(before):
        return "?"
    if _TABLE_NEXT.search(before) or not before.strip():
        raise RouteError(ErrorCode.UNSUPPORTED, "its table is ${…} text, known only at run time")
    if _LIST_NEXT.search(before):
        return "(?)"
    return "$text" if _NAME_NEXT.search(before) else ""
