"""The folder of a split's result. Files get their names only when all of them are whole."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from shardroute.jobs.split.manifest import FORMAT, VERSION, Manifest
from shardroute.model.errors import InputError
from shardroute.model.layout import DataNode

MANIFEST = "manifest.json"
REJECTS = "rejects.sql"

_UNSAFE = re.compile(r"^[.-]|[^\w.-]")
_STEM_CHARACTERS = 60


def file_names(nodes: Sequence[DataNode]) -> dict[DataNode, str]:
    """Plain names that differ even where the file system ignores case."""
    taken = {REJECTS}
    names = {}
    for node in nodes:
        stem = _UNSAFE.sub("_", node.name)[:_STEM_CHARACTERS]
        name = f"{stem}.sql"
        if name.casefold() in taken:
            name = f"{stem}~{node.order + 1}.sql"
        taken.add(name.casefold())
        names[node] = name
    return names


def partial(staging: Path, name: str) -> Path:
    return staging / f"{name}.partial"


@contextmanager
def staged(folder: Path, manifest: Manifest, inputs: Sequence[str], force: bool) -> Iterator[Path]:
    """A hidden folder to write in. If the block ends well, its files replace any earlier result."""
    earlier = _earlier_result(folder, manifest, inputs, force)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
            yield Path(name)
            _publish(Path(name), folder, manifest, earlier)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def _earlier_result(
    folder: Path, manifest: Manifest, inputs: Sequence[str], force: bool
) -> list[Path]:
    """The files that are in the way, the manifest first."""
    names = [MANIFEST, REJECTS, *manifest.files.values()]
    if force and (folder / MANIFEST).exists():
        names += _listed_files(folder / MANIFEST)
    earlier = [folder / name for name in dict.fromkeys(names) if os.path.lexists(folder / name)]
    read = {os.path.realpath(path) for path in inputs}
    for path in earlier:
        if os.path.realpath(path) in read:
            raise InputError("the result would replace this input: choose another --out", str(path))
    if earlier and not force:
        raise InputError("it exists already: add --force to replace the result", str(earlier[0]))
    return earlier


def _listed_files(path: Path) -> list[str]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] == FORMAT and stored["version"] <= VERSION:
            names = [os.path.basename(node["file"]) for node in stored["nodes"]]
            return [name for name in names if name.endswith(".sql")]
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    fault = "another program or a newer shardroute wrote it: remove it, or choose another --out"
    raise InputError(fault, str(path))


def _publish(staging: Path, folder: Path, manifest: Manifest, earlier: list[Path]) -> None:
    partial(staging, MANIFEST).write_text(json.dumps(manifest.as_json(), indent=2) + "\n")
    names = [*manifest.files.values(), *([REJECTS] if manifest.has_rejects else []), MANIFEST]
    for path in earlier:
        path.unlink()
    try:
        for name in names:
            partial(staging, name).replace(folder / name)
    except BaseException:
        for name in names:
            (folder / name).unlink(missing_ok=True)
        raise
