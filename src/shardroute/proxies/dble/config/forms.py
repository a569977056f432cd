"""Which of dble's two forms of config a folder holds, if either."""

import os
import re
from typing import NamedTuple

from shardroute.model.errors import ConfigError
from shardroute.proxies.loading.files import conf_folder, read_bytes

# Not the parser's work, since a file that is broken further down must still be known as dble's.
_ROOT = r"(?s)<!--.*?(?:-->|$)|<(?![?!])([^<>]*)"


class FoundConfig(NamedTuple):
    folder: str
    major: int  # of the releases that read this form


def find_config(path: str) -> FoundConfig | None:
    """An upgrade leaves both forms in one folder. The newer counts, unless a file is named."""
    names_older = os.path.basename(path) in ("schema.xml", "rule.xml")
    for name, major in (("sharding.xml", 3), ("schema.xml", 2))[names_older:]:
        folder = conf_folder(path, name)
        if folder is not None and _is_dbles(os.path.join(folder, name)):
            return FoundConfig(folder, major)
    return None


def _is_dbles(file: str) -> bool:
    try:
        text = read_bytes(file).replace(b"\0", b"").decode("latin-1")  # also if it is UTF-16
    except ConfigError:
        text = ""
    root = next((match[1] for match in re.finditer(_ROOT, text) if match[1]), None)
    if root is None:
        return file.endswith("sharding.xml")
    return root.startswith("dble:") or "//dble.cloud" in root
