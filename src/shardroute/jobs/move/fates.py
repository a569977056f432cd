"""What becomes of a row, and the file that keeps one such mark for each."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Final

STAYS: Final = 0
WITNESS: Final = 1  # it stays, and a script looks for it to tell that it is on the right node
SOLE_WITNESS: Final = 2  # and no other node has its key
COPIED: Final = 3
DELETED: Final = 4
WAITS: Final = 5  # for a later run
# The rest are conflicts. With these two, the row does have its twin at home.
REFERRED_TO: Final = 6
DELETE_TRIGGER: Final = 7
# With these it does not.
GONE_FROM_HOME: Final = 8
HOMELESS: Final = 9
DIFFERS: Final = 10
NO_KEY: Final = 11
NOT_CONSTANT: Final = 12
NARROWED: Final = 13
OTHER_DEFINITION: Final = 14
INSERT_TRIGGER: Final = 15
UNIQUE_KEY: Final = 16
PARENT_STAYS: Final = 17
HOME_UNREAD: Final = 18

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
