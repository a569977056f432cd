"""What becomes of a row, and the file that keeps one such mark for each."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Final

STAYS: Final = 0
COPIED: Final = 1
DELETED: Final = 2
WAITS: Final = 3  # for a later run
# The rest are conflicts. With these two, the row does have its twin at home.
REFERRED_TO: Final = 4
DELETE_TRIGGER: Final = 5
# With these it does not.
GONE_FROM_HOME: Final = 6
HOMELESS: Final = 7
DIFFERS: Final = 8
NO_KEY: Final = 9
NOT_CONSTANT: Final = 10
NARROWED: Final = 11
OTHER_DEFINITION: Final = 12
INSERT_TRIGGER: Final = 13
UNIQUE_KEY: Final = 14
PARENT_STAYS: Final = 15
HOME_UNREAD: Final = 16

FIRST_CONFLICT: Final = REFERRED_TO
FIRST_WITHOUT_TWIN: Final = GONE_FROM_HOME

_ZEROS: Final = 1024 * 1024


class Marks:
    """A number of `width` bytes for each row of some blocks, at first 0, for any process."""

    def __init__(self, path: Path, sizes: list[int], width: int = 1) -> None:
        self.starts = [0, *accumulate(sizes)]  # of each block's rows
        self._path = path
        self._width = width
        size = (self.starts[-1] + 1) * width
        with path.open("wb") as file:  # not sparse: a full disk would kill a process that maps it
            for done in range(0, size, _ZEROS):
                file.write(bytes(min(_ZEROS, size - done)))

    def of_block(self, block: int) -> list[int]:
        with self.opened() as marks:
            return marks[self.starts[block] : self.starts[block + 1]].tolist()

    @contextmanager
    def opened(self) -> Iterator["memoryview[int]"]:
        """A row's mark is at `starts[block] + row`."""
        with (
            self._path.open("r+b") as file,
            mmap.mmap(file.fileno(), 0) as mapped,
            memoryview(mapped) as whole,
            whole.cast("B") if self._width == 1 else whole.cast("I") as marks,
        ):
            yield marks
