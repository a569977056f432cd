"""XML files, read without their DTD and without anything outside the file."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from lxml import etree

from shardroute.model.errors import ConfigError
from shardroute.model.layout import ConfigLine
from shardroute.proxies.loading.files import read_bytes
from shardroute.proxies.loading.problems import LoadError


class Element:
    def __init__(self, node: Any, file: str) -> None:
        self._node = node
        self.source = ConfigLine(file, node.sourceline or 0)
        self.attributes: dict[str, str] = dict(node.items())
        tag, prefix = node.tag.rpartition("}")[2], node.prefix
        self.name: str = f"{prefix}:{tag}" if prefix else tag  # as it is written

    @property
    def namespace(self) -> str:
        return str(self._node.tag).removeprefix("{").rpartition("}")[0]

    @property
    def is_empty(self) -> bool:
        return not len(self._node) and not self._node.text

    @property
    def doctype(self) -> str:
        """The root that the file's DOCTYPE names, if it names a DTD as well."""
        dtd = self._node.getroottree().docinfo.internalDTD
        return str(dtd.name) if dtd is not None and dtd.system_url else ""

    @property
    def has_own_text(self) -> bool:
        texts = [self._node.text, *(child.tail for child in self._node)]
        return any(text and text.strip(" \t\r\n") for text in texts)

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "").strip()

    def require(self, attribute: str) -> str:
        if value := self.get(attribute):
            return value
        raise self.lack_of(attribute)

    def lack_of(self, attribute: str) -> LoadError:
        message = f"{attribute} is missing from <{self.name}>"
        return LoadError("missing-attribute", self.source, message, "Add it.")

    def flag(self, attribute: str, default: bool = False) -> bool:
        value = self.attributes.get(attribute)
        return value.strip().lower() == "true" if value else default

    def text(self) -> str:
        return "".join(self._node.itertext())

    def children(self, *tags: str) -> list["Element"]:
        nodes = self._node.iterchildren(*tags) if len(self._node) else ()
        return [Element(node, self.source.file) for node in nodes]

    def descendants(self, *tags: str) -> Iterator["Element"]:
        return (Element(node, self.source.file) for node in self._node.iterdescendants(*tags))


def read_xml(file: str, root_name: str = "") -> Element:
    """Raises ConfigError, also if the root differs from `root_name` by more than its prefix."""
    root = Element(_parse(read_bytes(file), file), file)
    if root_name and root.name.rpartition(":")[2] != root_name.rpartition(":")[2]:
        raise ConfigError(f"the root element is not <{root_name}>", *root.source)
    return root


def _parse(data: bytes, file: str) -> Any:
    # Recovery lets an undeclared prefix through. Any other complaint refuses the file.
    options: dict[str, Any] = {"resolve_entities": "internal", "no_network": True}
    parser: Any = etree.XMLParser(recover=True, remove_comments=True, remove_pis=True, **options)
    try:
        tree: Any = etree.parse(BytesIO(data), parser)
    except (etree.XMLSyntaxError, OSError):
        tree = None
    for entry in parser.error_log:
        if entry.type_name not in (
            "NS_ERR_UNDEFINED_NAMESPACE",
            "WAR_NS_URI",
            "WAR_NS_URI_RELATIVE",
        ):
            raise ConfigError(_complaint(entry), file, entry.line)
    if tree is None or tree.getroot() is None:
        raise ConfigError("holds no XML", file)
    declarations = tree.docinfo.internalDTD
    for entity in declarations.iterentities() if declarations else ():
        if entity.system_url is not None:
            raise ConfigError(f"the external entity {entity.name} is refused; paste it in", file)
    return tree.getroot()


def _complaint(entry: Any) -> str:
    """The parser's message, less anything that it quotes, which could be part of a password."""
    kind = entry.type_name
    if "ENCODING" in kind or kind.startswith("I18N"):
        return 'its bytes are not in the encoding it declares; correct <?xml … encoding="…"?>'
    if "ENTITY" in kind or "entity" in entry.message.lower():
        return "an entity is undefined, external or too large; write a plain & as &amp;"
    if kind == "ERR_RESERVED_XML_NAME":
        return "not well-formed XML: nothing may stand before <?xml"
    if kind.startswith("ERR_TAG_N") and (line := re.search(r"\bline \d+", entry.message)):
        return f"not well-formed XML: the element that opens on {line[0]} lacks its closing tag"
    return f"not well-formed XML: {kind.partition('_')[2].replace('_', ' ').lower()}"
