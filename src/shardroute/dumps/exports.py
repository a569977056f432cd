"""The files behind the paths that a user gives. mydumper writes one dump as many."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shardroute.model.errors import InputError
from shardroute.readers.text import STDIN, source_name

METADATA = "metadata"

_PACKED = r"(?:\.gz|\.zst)?"
_MYDUMPER = re.compile(
    r"(?P<database>[^.]+?)(?:\.(?P<table>.+?))?"
    rf"(?:-(?P<kind>schema(?:-create|-sequence|-post|-view|-triggers)?)|(?:\.\d+)*)\.sql{_PACKED}"
)
_ROWS_AS_TEXT = re.compile(rf".*\.(?:dat|txt|csv|tsv){_PACKED}")
# The order of loading. None stands for a file of rows.
_KINDS = (
    "schema-create",
    "schema-sequence",
    "schema",
    None,
    "schema-post",
    "schema-view",
    "schema-triggers",
)


class DumpFile(NamedTuple):
    path: str
    path_number: int  # of the user's path that led to it
    export: int  # the files of one dump share it
    database: str = ""  # which mydumper says only in a file's name
    has_programs: bool = False  # mydumper ends a statement inside those with "; \n"

    @property
    def name(self) -> str:
        return source_name(self.path)


def dump_files(paths: Sequence[str]) -> list[DumpFile]:
    """In the order in which to read them. Raises InputError."""
    exports: dict[int | str | tuple[str, str] | None, list[tuple[str, int]]] = {}
    with_schemas = {_group(path) for path in paths if _kind(path)}
    for number, path in enumerate(paths):
        if path != STDIN and os.path.isdir(path):
            exports[number] = [(each, number) for each in _folder_files(Path(path))]
        else:
            _check_has_rows(Path(path))
            group = _group(path)
            exports.setdefault(group if group in with_schemas else path, []).append((path, number))
    files = []
    for export, (key, members) in enumerate(exports.items()):
        if isinstance(key, str):
            files += [DumpFile(path, number, export) for path, number in members]
        else:
            members.sort(key=lambda member: _turn(member[0]))
            files += [_mydumper_file(path, number, export) for path, number in members]
    _check_distinct(files)
    return files


def _folder_files(folder: Path) -> list[str]:
    names = sorted(os.listdir(folder))
    files = [str(folder / name) for name in names if _is_mydumper(name)]
    others = [name for name in names if re.search(rf"\.sql{_PACKED}$", name)]
    has_tables = any(map(_kind, files))
    if f"{METADATA}.partial" in names:
        fault = f"mydumper did not finish: it has `{METADATA}.partial`"
    elif texts := others and [name for name in names if _ROWS_AS_TEXT.fullmatch(name)]:
        fault = _as_text(texts[0])
    elif not files or not (has_tables or METADATA in names):
        fault = "it is a folder, but not one of mydumper's: name the dumps in it"
    elif strangers := [name for name in others if not _is_mydumper(name)]:
        fault = f"`{strangers[0]}` is not one of mydumper's files: give it by itself"
    else:
        return files
    raise InputError(fault, str(folder))


def _check_has_rows(path: Path) -> None:
    """`mysqldump --tab` leaves a dump's header and CREATE TABLE, with the rows beside it."""
    rows = path.with_suffix(".txt") if path.suffix == ".sql" else None
    if rows and rows.is_file() and path.is_file():
        with path.open("rb") as file:
            text = file.read(64 * 1024)
        if f"Table structure for table `{path.stem}`".encode() in text and b"\nINSERT" not in text:
            raise InputError(_as_text(rows.name), str(path))


def _as_text(name: str) -> str:
    return f"rows are in `{name}`, as --tab, --csv or --load-data writes them: dump them as SQL"


def _parts(path: str) -> re.Match[str] | None:
    return _MYDUMPER.fullmatch(os.path.basename(path))


def _is_mydumper(path: str) -> bool:
    parts = _parts(path)
    return parts is not None and bool(parts["table"] or (parts["kind"] or "schema") != "schema")


def _kind(path: str) -> str | None:
    parts = _parts(path)
    return parts["kind"] if parts and _is_mydumper(path) else None


def _group(path: str) -> tuple[str, str] | None:
    parts = _parts(path)
    return (os.path.dirname(path), parts["database"]) if parts and _is_mydumper(path) else None


def _turn(path: str) -> tuple[tuple[str, str] | None, int, str]:
    return _group(path), _KINDS.index(_kind(path)), path


def _mydumper_file(path: str, number: int, export: int) -> DumpFile:
    _, database = _group(path) or ("", "")
    return DumpFile(
        path, number, export, database, _kind(path) in ("schema-post", "schema-triggers")
    )


def _check_distinct(files: list[DumpFile]) -> None:
    seen = set()
    for file in files:
        real = file.path if file.path == STDIN else os.path.realpath(file.path)
        if real in seen:
            raise InputError("it is given twice", file.name)
        seen.add(real)
