"""What a proxy's DTD or XML schema allows, and the check of a file against it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from shardroute.model.spelling import nearest
from shardroute.proxies.loading.problems import Problems, correction
from shardroute.proxies.loading.xml import Element

_FORMS = {
    "token": (r"[\w.:\u00b7-]+", "one word of letters, digits and . - _ :"),
    "int": (r"[-+]?\d+", "a whole number"),
    "count": (r"\+?\d+", "a whole number from 0 up"),
    "boolean": ("true|false|1|0", "true or false"),
    "filled": ("(?s).+", "filled in"),
}
_SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
TEXT = "#text"


class Tag:
    """What one element may hold.

    `children` are in order, marked as in a DTD: "heartbeat a|b* writeHost+ #text".
    `attributes` are marked `?` if optional, and may have a form: "name:token weight?:int".
    """

    def __init__(self, children: str = "", attributes: str = "") -> None:
        self.holds_text = TEXT in children
        self.places = [
            _ChildGroup(each.rstrip("?*+").split("|"), each[-1] not in "?*", each[-1] in "*+")
            for each in children.replace(TEXT, "").split()
        ]
        self.place_of = {name: at for at, place in enumerate(self.places) for name in place.tags}
        self.needs_children = any(place.is_required for place in self.places)
        marked = [each.partition(":") for each in attributes.split()]
        self.attributes = {name.rstrip("?") for name, _, _ in marked}
        self.forms = {name.rstrip("?"): form for name, _, form in marked if form}
        self.required = [name for name, _, _ in marked if not name.endswith("?")]


class _ChildGroup(NamedTuple):
    tags: list[str]
    is_required: bool
    repeats: bool


class Grammar(NamedTuple):
    title: str  # the proxy's
    root: str  # such as "prefix:schema"
    namespace: str
    tags: Mapping[str, Tag]
    dtd: str = ""  # the file that a DOCTYPE must name, unless an XML schema is used
    absent_attributes: frozenset[str] = frozenset()  # those that this release does not have
    forms: Mapping[str, tuple[str, str]] = {}  # of its own: a pattern, and the same in words
    root_advice: str = ""

    def check(self, root: Element, problems: Problems) -> None:
        """No attribute's value is quoted, since it could be a password."""
        prefix = self.root.partition(":")[0]
        # A DTD fixes the prefix and supplies the namespace; an XML schema fixes only the namespace.
        if self.dtd:
            is_right = root.name == self.root and root.namespace in ("", self.namespace)
        else:
            is_right = root.namespace == self.namespace
        if not is_right:
            message = f"{self.title} refuses the prefix or namespace of the root element"
            fix = f'Write <{self.root} xmlns:{prefix}="{self.namespace}">.{self.root_advice}'
            problems.error("bad-root", root.source, message, fix)
        if self.dtd and root.doctype != root.name:
            message = f"{self.title} refuses a file without a DOCTYPE that names its root and DTD"
            fix = f'Put <!DOCTYPE {self.root} SYSTEM "{self.dtd}"> before the root element.'
            problems.error("bad-root", root.source, message, fix)
        self._check(root, self.tags[self.root], problems)

    def _check(self, element: Element, tag: Tag, problems: Problems) -> None:
        self._check_attributes(element, tag, problems)
        if element.is_empty and not tag.needs_children:
            return
        if not tag.holds_text and element.has_own_text:
            message = f"<{element.name}> holds text outside any element or comment"
            problems.error("stray-text", element.source, message, "Remove it.")
        places = tag.place_of
        seen: set[int] = set()
        before = ""
        for child in element.children():
            if child.name not in places and tag.holds_text:  # the text may be a password
                message = f"the text of <{element.name}> holds an element"
                problems.error("element-order", child.source, message, "Write < as &lt;.")
                continue
            if child.name not in places:
                near = nearest(child.name, places)
                message = f"<{child.name}> does not belong in <{element.name}>"
                fix = f"Did you mean <{near}>?" if near else "Move or remove it."
                problems.error("element-order", child.source, message, fix)
                continue
            at = places[child.name]
            if before and at < places[before]:
                message = f"<{child.name}> comes after <{before}>"
                fix = f"{self.title} needs the order {', '.join(places)}."
                problems.error("element-order", child.source, message, fix)
            elif at in seen and not tag.places[at].repeats:
                message = f"<{element.name}> takes only one <{child.name}>"
                problems.error("element-order", child.source, message, "Remove the others.")
            seen.add(at)
            before = child.name
            self._check(child, self.tags[child.name], problems)
        for at, place in enumerate(tag.places):
            if place.is_required and at not in seen:
                message = f"<{element.name}> has no <{place.tags[0]}>"
                problems.error("missing-element", element.source, message, "Add one.")

    def _check_attributes(self, element: Element, tag: Tag, problems: Problems) -> None:
        for name, value in element.attributes.items():
            if name not in tag.attributes:
                if not name.startswith(_SCHEMA_INSTANCE):
                    message = f"<{element.name}> has no attribute {name}"
                    fix = correction(name, tag.attributes)
                    problems.error("unknown-attribute", element.source, message, fix)
            elif name in self.absent_attributes:
                message = f"<{element.name}> has no {name} in this release of {self.title}"
                problems.error("unknown-attribute", element.source, message, "Remove it.")
            elif form := tag.forms.get(name):
                pattern, words = self.forms.get(form) or _FORMS[form]
                if not re.fullmatch(pattern, value.strip()):
                    message = f"{name} of <{element.name}> must be {words}"
                    problems.error("bad-attribute", element.source, message, "Correct it.")
        for name in tag.required:
            if name not in element.attributes:
                problems.add(element.lack_of(name).problem)
