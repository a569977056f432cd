"""The folder of a written config."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from shardroute.jobs.convert.target import HEADING
from shardroute.model.errors import InputError
from shardroute.proxies.registry import PROXIES

_HEAD_BYTES = 200


def write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def require_room(folder: Path, target: str, force: bool) -> None:
    """Raises InputError unless the config may go there."""
    if not os.path.lexists(folder) or not any(folder.iterdir()):
        return
    if not force:
        raise InputError("it exists already: add --force to replace its config", str(folder))
    with tempfile.TemporaryDirectory(prefix="shardroute-") as name:
        # What is left once an earlier result is gone must not be taken for the config.
        for path in set(folder.iterdir()) - _earlier_result(folder):
            (Path(name) / path.name).symlink_to(path.absolute())
        for proxy in PROXIES.values():
            if proxy.name != target and proxy.recognises(name):
                message = f"it holds a config of {proxy.title}: choose another --out"
                raise InputError(message, str(folder))


def publish(folder: Path, files: Mapping[str, str]) -> None:
    """Files get their names only when all are whole. Those of an earlier result are removed."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier = _earlier_result(folder)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        write(Path(name), files)
        for file in files:
            (Path(name) / file).replace(folder / file)
    for path in earlier:
        if path.name not in files:
            path.unlink()


def _earlier_result(folder: Path) -> set[Path]:
    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return HEADING.encode() in file.read(_HEAD_BYTES)

    paths = (path for path in folder.iterdir() if path.suffix in (".yaml", ".xml", ".txt", ".cnf"))
    return {path for path in paths if path.is_file() and is_ours(path)}
