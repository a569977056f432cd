"""MyBatis mapper XML."""

import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from lxml import etree

from shardroute.model import limits
from shardroute.model.errors import ErrorCode, InputError, RouteError
from shardroute.readers.dynamic_sql import Choice, Part, Trim, variants
from shardroute.readers.entries import Batch, Batcher
from shardroute.readers.scripts import read_statements

_STATEMENTS = ("select", "insert", "update", "delete", "selectKey")
_OUR_DATABASES = ("", "mysql", "mariadb")
_PROPERTY = re.compile(r"\$\{([^{}]*)\}")
_MAX_ELEMENTS = 5_000  # in one statement, with all that it includes


class Mappers:
    """All of a code base's mappers, since one may include fragments of another."""

    def __init__(self, keys: frozenset[str]) -> None:
        self._keys = keys
        self._roots: list[tuple[str, Any]] = []
        self._fragments: dict[str, Any] = {}
        self._elements = self._characters = 0

    def add(self, name: str, data: bytes) -> bool:
        """False if this is some other XML. Raises InputError."""
        root = _parse(name, data)
        if root.tag != "mapper":
            return False
        self._roots.append((name, root))
        for fragment in filter(_is_ours, root.iterchildren("sql")):
            self._fragments[f"{root.get('namespace', '')}.{fragment.get('id')}"] = fragment
        return True

    def batches(self) -> Iterator[tuple[str, Batch]]:
        for name, root in self._roots:
            batcher = Batcher()
            for element in filter(_is_ours, root.iter(*_STATEMENTS)):
                self._read_statement(element, batcher)
            yield from ((name, batch) for batch in batcher.take(is_last=True))

    def _read_statement(self, element: Any, batcher: Batcher) -> None:
        self._elements = self._characters = 0
        try:
            texts = variants(self._parts(element, {}, [element]), self._keys)
        except RouteError as error:
            name = f"{element.getroottree().getroot().get('namespace')}.{element.get('id')}"
            batcher.add_fault(f"<{element.tag}> {name}", element.sourceline, error)
            return
        scripts = [[statement.sql for statement in read_statements([text], "")] for text in texts]
        for same_place in zip_longest(*scripts):
            batcher.add_variants(list(dict.fromkeys(filter(None, same_place))), element.sourceline)

    def _parts(self, element: Any, properties: Mapping[str, str], path: list[Any]) -> list[Part]:
        """`path` holds the statement, and the elements that lead from it to this one."""
        parts: list[Part] = [self._text(element.text, properties)]
        for child in element:
            self._elements += 1
            if self._elements > _MAX_ELEMENTS or len(path) > limits.NESTING_DEPTH // 2:
                raise _too_large()
            parts += self._dynamic(child, properties, [*path, child])
            parts.append(self._text(child.tail, properties))
        return parts

    def _text(self, text: str | None, properties: Mapping[str, str]) -> str:
        def value(found: re.Match[str]) -> str:
            self._characters += len(properties.get(found[1], ""))
            return properties.get(found[1], found[0]) if self._has_room() else ""

        self._characters += len(text or "")
        filled = _PROPERTY.sub(value, text or "")
        if not self._has_room():
            raise _too_large()
        return filled

    def _has_room(self) -> bool:
        return self._characters <= limits.SHAPE_CHARACTERS

    def _dynamic(self, element: Any, properties: Mapping[str, str], path: list[Any]) -> list[Part]:
        def body(of: Any = element) -> list[Part]:
            return [] if of is None else self._parts(of, properties, path)

        def setting(name: str, of: Any = element) -> str:
            return self._text(of.get(name), properties)

        def words(name: str) -> list[str]:
            return [word for word in setting(name).upper().split("|") if word]

        match element.tag:
            case "if":
                return [Choice((setting("test").strip(),), [body(), []])]
            case "choose":
                whens = element.findall("when")
                branches = [body(branch) for branch in [*whens, element.find("otherwise")]]
                return [Choice(tuple(setting("test", when).strip() for when in whens), branches)]
            case "where":
                return [Trim(body(), "WHERE", "", ["AND ", "OR "], [])]
            case "set":
                return [Trim(body(), "SET", "", [","], [","])]
            case "trim":
                overrides = words("prefixOverrides"), words("suffixOverrides")
                return [Trim(body(), setting("prefix"), setting("suffix"), *overrides)]
            case "foreach":
                return [Trim(body(), setting("open"), setting("close"), [], [])]
            case "include":
                given = {p.get("name"): setting("value", p) for p in element.findall("property")}
                fragment = self._fragment(setting("refid"), path)
                return self._parts(fragment, {**properties, **given}, [*path, fragment])
            case "bind" | "selectKey":
                return []
        raise RouteError(ErrorCode.UNSUPPORTED, f"<{element.tag}> is not part of MyBatis's SQL")

    def _fragment(self, name: str, path: list[Any]) -> Any:
        # MyBatis looks in the statement's namespace, even from inside another's fragment.
        spaces = [at.getroottree().getroot().get("namespace", "") for at in (path[0], path[-1])]
        for full_name in (f"{spaces[0]}.{name}", name, f"{spaces[1]}.{name}"):
            if (fragment := self._fragments.get(full_name)) is None:
                continue
            if fragment in path:
                raise RouteError(ErrorCode.SYNTAX, f"the fragment `{name}` includes itself")
            return fragment
        message = f"it includes `{name}`, which none of the given mappers defines"
        raise RouteError(ErrorCode.UNSUPPORTED, message)


def _is_ours(element: Any) -> bool:
    return element.get("databaseId", "").lower() in _OUR_DATABASES


def _too_large() -> RouteError:
    return RouteError(ErrorCode.TOO_LARGE, "the statement and its fragments are too large")


def _parse(name: str, data: bytes) -> Any:
    options: dict[str, Any] = {"resolve_entities": "internal", "no_network": True}
    parser = etree.XMLParser(remove_comments=True, remove_pis=True, **options)
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"not well-formed XML: {error.msg}", name, error.lineno) from None
