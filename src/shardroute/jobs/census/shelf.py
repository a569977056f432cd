"""Something large that every task needs. It is sent as a path, and read once in each process."""

import pickle
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Shelf(Generic[Value]):
    def __init__(self, folder: Path, value: Value) -> None:
        """`folder` must be the job's own, since what is in it is unpickled."""
        with tempfile.NamedTemporaryFile(dir=folder, prefix="shelf-", delete=False) as file:
            pickle.dump(value, file)
        self._path = file.name

    @property
    def value(self) -> Value:
        value: Value = _loaded(self._path)
        return value


@lru_cache(maxsize=2)
def _loaded(path: str) -> Any:
    return pickle.loads(Path(path).read_bytes())
