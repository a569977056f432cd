"""One Java file, as tree-sitter parses it."""

from collections.abc import Iterator
from functools import cache, cached_property

import tree_sitter_java
from tree_sitter import Language, Node, Parser, Query, QueryCursor

_JAVA = Language(tree_sitter_java.language())
_TYPES = frozenset(
    f"{kind}_declaration" for kind in ("class", "interface", "enum", "record", "annotation_type")
)


class JavaFile:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.root = Parser(_JAVA).parse(text.encode(errors="surrogateescape")).root_node

    @cached_property
    def package(self) -> str:
        names = self._declared("package_declaration")
        return names[0] if names else ""

    @cached_property
    def imports(self) -> list[str]:
        """Static ones too. One that ends in `.*` keeps that."""
        return self._declared("import_declaration")

    def full_names(self, name: str) -> list[str]:
        """What a name, which may have dots, can stand for at the top of this file."""
        first, dot, rest = name.partition(".")
        named = [full + dot + rest for full in self.imports if full.endswith(f".{first}")]
        starred = [full[:-1] + name for full in self.imports if full.endswith(".*")]
        return named or [f"{self.package}.{name}".lstrip("."), *starred, name]

    def owner_of(self, node: Node) -> str:
        """The full name of the class that is or holds a node."""
        names = [text_of(each.child_by_field_name("name")) for each in types_around(node)]
        return ".".join(filter(None, [self.package, *reversed(names)]))

    def find(self, pattern: str) -> list[Node]:
        """The nodes that a tree-sitter query captures as `@it`, in the order of the text."""
        found = QueryCursor(_query(pattern)).captures(self.root).get("it", [])
        return sorted(found, key=lambda node: node.start_byte)

    def _declared(self, kind: str) -> list[str]:
        wanted = ("identifier", "scoped_identifier", "asterisk")
        return [
            ".".join(text_of(part) for part in node.named_children if part.type in wanted)
            for node in self.root.named_children
            if node.type == kind
        ]


@cache
def _query(pattern: str) -> Query:
    return Query(_JAVA, pattern)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="surrogateescape") if node else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def children_of(node: Node | None) -> list[Node]:
    """Without punctuation and comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def ancestors_of(node: Node | None) -> Iterator[Node]:
    """Starting with the node itself."""
    while node is not None:
        yield node
        node = node.parent


def types_around(node: Node) -> list[Node]:
    """Innermost first."""
    return [each for each in ancestors_of(node) if is_type(each)]


def is_type(node: Node) -> bool:
    return node.type in _TYPES


def supertypes_of(declaration: Node) -> list[str]:
    """As they are written, without type arguments."""
    names = []
    for child in children_of(declaration):
        if child.type in ("superclass", "super_interfaces", "extends_interfaces"):
            for listed in children_of(child):
                types = children_of(listed) if listed.type == "type_list" else [listed]
                names += [text_of(each).partition("<")[0].strip() for each in types]
    return names
