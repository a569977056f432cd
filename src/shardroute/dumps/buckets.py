"""Records of one width, grouped by hash, in memory that does not grow with their number.

A worker `partition`s the records of a block. The parent adds the pieces to its `Buckets`, which
spill to disk. Then each `Bucket` is read on its own, in any process. Records that start with the
same eight bytes are in one bucket, in the order in which they were added.
"""

# mypyc: compile

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64

Pieces = dict[int, bytes]  # by bucket

# How many buckets there are at each depth. Primes, so that whole numbers serve as their own hash.
_FAN_OUTS: Final = (127, 61, 59, 53)
_HELD_BYTES: Final = 16 * 1024 * 1024
_BUCKET_BYTES: Final = 8 * 1024 * 1024
_PIECE_OVERHEAD: Final = 48


class Bucket(NamedTuple):
    path: str  # of the records that were spilled; "" if none were
    rest: bytes
    modulus: int  # by which the first eight bytes of all its records have one remainder

    def read(self) -> bytes:
        return Path(self.path).read_bytes() + self.rest if self.path else self.rest


def partition(records: bytes, width: i64, depth: int = 0) -> Pieces:
    """`width` is a multiple of eight."""
    fan_out: i64 = _FAN_OUTS[depth]
    parts = [BytesWriter() for _ in range(fan_out)]
    size: i64 = len(records)
    start: i64 = 0
    while start < size:
        part, end = parts[read_i64_le(records, start) % fan_out], start + width
        while start < end:
            write_i64_le(part, read_i64_le(records, start))
            start += 8
    return {number: part.getvalue() for number, part in enumerate(parts) if len(part)}


class Buckets:
    """Its files go in a folder of their own under `folder`, which the caller removes."""

    def __init__(self, folder: Path, width: int, depth: int = 0) -> None:
        self.width: Final = width
        self._outer: Final = folder
        self._depth: Final = depth
        self._folder: Path | None = None
        self._pieces: Final[dict[int, list[bytes]]] = {}
        self._spilled: Final[dict[int, int]] = {}  # how many bytes of each bucket
        self._held = 0

    def add(self, pieces: Pieces) -> None:
        for number, piece in pieces.items():
            if number in self._pieces:
                self._pieces[number].append(piece)
            else:
                self._pieces[number] = [piece]
            self._held += len(piece) + _PIECE_OVERHEAD
        if self._held > _HELD_BYTES:
            self._spill()

    def each(self) -> Iterator[Bucket]:
        """Those that have records. One that is too large for memory is divided again."""
        modulus = math.prod(_FAN_OUTS[: self._depth + 1])
        if self._spilled:
            self._spill()
        for number in sorted(self._pieces):
            yield Bucket("", b"".join(self._pieces[number]), modulus)
        for number in sorted(self._spilled):
            if self._spilled[number] <= _BUCKET_BYTES or self._depth + 1 == len(_FAN_OUTS):
                yield Bucket(str(self._path(number)), b"", modulus)
            else:
                yield from self._divided(number).each()

    def _divided(self, number: int) -> "Buckets":
        parts = Buckets(self._outer, self.width, self._depth + 1)
        with self._path(number).open("rb") as file:
            while records := file.read((_BUCKET_BYTES // self.width + 1) * self.width):
                parts.add(partition(records, self.width, self._depth + 1))
        return parts

    def _spill(self) -> None:
        for number, pieces in self._pieces.items():
            path = self._path(number)
            try:
                with path.open("ab") as file:
                    written = file.write(b"".join(pieces))
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
            self._spilled[number] = self._spilled.get(number, 0) + written
        self._pieces.clear()
        self._held = 0

    def _path(self, number: int) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="buckets-", dir=self._outer))
        return self._folder / str(number)
