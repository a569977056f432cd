"""The folder of a written config."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from shardroute.jobs.convert.writer import FRAGMENT, HEADING
from shardroute.jobs.split.folder import staged
from shardroute.model.errors import InputError
from shardroute.proxies.registry import PROXIES

_HEAD_BYTES = 200


def write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def require_room(folder: Path, force: bool) -> None:
    """Raises InputError."""
    if not force and os.path.lexists(folder) and any(folder.iterdir()):
        raise InputError("it exists already: add --force to replace its config", str(folder))


def publish(folder: Path, files: Mapping[str, str]) -> None:
    """Files get their names only when all are whole. Those of an earlier result are removed."""
    earlier = _earlier_result(folder) if folder.exists() else set()
    others = set(folder.iterdir()) - earlier if folder.exists() else set()
    if folder / FRAGMENT in others and FRAGMENT in files:
        fault = "its settings would be lost: choose another --out"
        raise InputError(fault, str(folder / FRAGMENT))
    _require_no_config(folder, [path for path in others if path.name not in files])
    with staged(folder) as staging:
        write(staging, files)
        for file in files:
            (staging / file).replace(folder / file)
    for path in earlier:
        if path.name not in files:
            path.unlink()


def _require_no_config(folder: Path, staying: list[Path]) -> None:
    """Such files would be read with the written ones, or in their place."""
    with tempfile.TemporaryDirectory(prefix="shardroute-") as name:
        for path in staying:
            (Path(name) / path.name).symlink_to(path.absolute())
        for proxy in PROXIES.values():
            if proxy.recognises(name):
                message = f"it holds another config of {proxy.title}: choose another --out"
                raise InputError(message, str(folder))


def _earlier_result(folder: Path) -> set[Path]:
    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return HEADING.encode() in file.read(_HEAD_BYTES)

    paths = (path for path in folder.iterdir() if path.suffix in (".yaml", ".xml", ".txt", ".cnf"))
    return {path for path in paths if path.is_file() and is_ours(path)}
