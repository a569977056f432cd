"""Mycat's XML files, read without their DTD and without anything outside the file."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from lxml import etree

from shardroute.model.errors import ConfigError
from shardroute.model.layout import ConfigLine
from shardroute.model.spelling import nearest
from shardroute.proxies.loading.files import read_bytes
from shardroute.proxies.loading.problems import Problems

# What Mycat's DTDs allow: each element's children, in order, and its attributes.
_CHILDREN = {
    "mycat:schema": ("schema", "dataNode", "dataHost"),
    "mycat:rule": ("tableRule", "function"),
    "schema": ("table",),
    "table": ("property", "childTable"),
    "childTable": ("property", "childTable"),
    "dataHost": ("heartbeat", "connectionInitSql", "writeHost"),
    "tableRule": ("rule",),
    "rule": ("columns", "algorithm"),
    "function": ("property",),
}
_EVERY_TABLE = "name primaryKey autoIncrement needAddLimit"
_ATTRIBUTES = {
    tag: frozenset(names.split())
    for tag, names in {
        "schema": "name checkSQLschema dataNode randomDataNode sqlMaxLimit needSupportMultiDBType",
        "table": f"{_EVERY_TABLE} nameSuffix dataNode rule ruleRequired subTables type "
        "splitTableNames fetchStoreNodeByJdbc",
        "childTable": f"{_EVERY_TABLE} joinKey parentKey",
        "tableRule": "name",
        "function": "name class",
    }.items()
}


class Element:
    def __init__(self, node: Any, file: str) -> None:
        self._node = node
        self.source = ConfigLine(file, node.sourceline or 0)

    def get(self, attribute: str) -> str:
        return str(self._node.get(attribute, "")).strip()

    def flag(self, attribute: str, default: bool = False) -> bool:
        value = self.get(attribute)
        return value.lower() == "true" if value else default

    def text(self) -> str:
        return "".join(self._node.itertext())

    def children(self, tag: str) -> Iterator["Element"]:
        return (Element(node, self.source.file) for node in self._node.iterchildren(tag))

    def descendants(self, tag: str) -> Iterator["Element"]:
        return (Element(node, self.source.file) for node in self._node.iterdescendants(tag))


def read_xml(file: str, root_name: str, problems: Problems) -> Element:
    root = _parse(read_bytes(file), file)
    if root.tag.replace("}", ":").rpartition(":")[2] != root_name:
        raise ConfigError(f"the root element is not <mycat:{root_name}>", file, root.sourceline)
    _check_structure(root, f"mycat:{root_name}", file, problems)
    return Element(root, file)


def _parse(data: bytes, file: str) -> Any:
    # Recovery lets the undeclared `mycat:` prefix through. Any other complaint refuses the file.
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
    if kind in ("ERR_TAG_NAME_MISMATCH", "ERR_TAG_NOT_FINISHED", "ERR_RESERVED_XML_NAME"):
        return f"not well-formed XML: {entry.message.strip()}"
    return f"not well-formed XML: {kind.partition('_')[2].replace('_', ' ').lower()}"


def _check_structure(node: Any, tag: str, file: str, problems: Problems) -> None:
    for name in node.keys() if tag in _ATTRIBUTES else ():
        if name not in _ATTRIBUTES[tag]:
            near = nearest(name, _ATTRIBUTES[tag])
            fix = f"Did you mean {near}?" if near else "Remove it."
            source = ConfigLine(file, node.sourceline)
            problems.error("unknown-attribute", source, f"<{tag}> has no attribute {name}", fix)
    order = _CHILDREN[tag]
    reached = 0
    for child in node:
        if child.tag not in order:
            message = f"<{child.tag}> does not belong in <{tag}>"
            problems.error("element-order", ConfigLine(file, child.sourceline), message, "Move it.")
            continue
        if order.index(child.tag) < reached:
            message = f"<{child.tag}> comes after <{order[reached]}>"
            fix = f"Mycat needs the order {', '.join(order)}."
            problems.error("element-order", ConfigLine(file, child.sourceline), message, fix)
        reached = order.index(child.tag)
        if child.tag in _CHILDREN:
            _check_structure(child, child.tag, file, problems)
