"""Which database, and which of several dumps, a statement belongs to."""

from shardroute.dumps.blocks import DumpPart
from shardroute.dumps.files import DumpText
from shardroute.dumps.names import Names
from shardroute.model.errors import InputError


class Databases:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._current = ""
        self._numbers: dict[tuple[int, int, str], int] = {}
        self._adopted: set[str] = set()  # unknown ones that are taken for the schema
        self._firsts: dict[tuple[int, int], str] = {}  # of each dump

    def part(self, text: DumpText, database: str) -> DumpPart:
        """For a statement that names that database, or with "" none."""
        database = database or self._current
        is_schema = database.lower() == self._names.schema.name.lower()
        key = *_dump_of(text), "" if is_schema else database
        number = self._numbers.setdefault(key, len(self._numbers))
        return DumpPart(text.name, number, database, text.is_dump, text.file.path_number)

    def check(self, database: str) -> None:
        """Raises RouteError unless its tables, or the current one's, are the schema's."""
        if (database or self._current) not in self._adopted:
            self._names.check_database(database or self._current)

    def use(self, text: DumpText, database: str, line: int) -> None:
        """A dump of just one database is of the schema, whatever its name."""
        self._current = database
        if not database:
            return
        first = self._firsts.setdefault(_dump_of(text), database)
        if not text.is_dump or self._names.is_known(first):
            return
        if first != database:
            fault = f"it holds several databases, and the config does not know `{first}`"
            raise InputError(f"{fault}: name those to use with --database", text.name, line)
        self._adopted.add(database)
        schema = self._names.schema.name
        self._names.notes[f"database `{database}` is taken for schema `{schema}`"] = None


def _dump_of(text: DumpText) -> tuple[int, int]:
    return text.file.export, 0 if text.file.database else text.headers
