"""A code base's Java files. Most hold no SQL, and are never parsed."""

import re
from collections.abc import Iterator

from shardroute.readers.mybatis.mappers import Mappers
from shardroute.readers.templates import Gap, SqlTemplate

_ANNOTATION = re.compile(r"@\s*[\w.]*(?:Select|Insert|Update|Delete|Query)(?:Key|Provider)?\s*[(/]")
_RUN_TIME_SQL = re.compile(
    r"new [\w.]*Example\b|Wrapper|lambda[QU]|Query\(|Mapper\w*<|Repository<|Statement\(|Call\(|dbc"
)


class Classes:
    """All of them, since one may use constants of another."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def add(self, name: str, text: str) -> None:
        self._texts[name] = text

    def read(self, mappers: Mappers) -> Iterator[SqlTemplate | Gap]:
        if not self._texts:
            return
        # tree-sitter is loaded only for a code base that has Java.
        from shardroute.readers.java.annotations import AnnotationReader, broken_syntax
        from shardroute.readers.java.constants import Constants
        from shardroute.readers.java.syntax import JavaFile

        constants = Constants(self._texts)
        for name, text in self._texts.items():
            is_annotated = _ANNOTATION.search(text) is not None
            if is_annotated or _RUN_TIME_SQL.search(text):
                file = JavaFile(name, text)
                yield from AnnotationReader(file, constants, mappers).read()
                yield from broken_syntax(file) if is_annotated else ()
