"""A table on disk from a row's key to a few numbers, which any process can read.

It is made from buckets, one at a time. Each is dealt into small pages, so a key costs one read,
and memory holds only where the pages start.
"""

# mypyc: compile

import pickle
from collections import Counter
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Final

from librt.strings import BytesWriter, read_i32_le, read_i64_le, write_i32_le, write_i64_le
from mypy_extensions import i32, i64

from shardroute.dumps.buckets import Bucket
from shardroute.dumps.identities import SIZE

# A record is a key, the origin or part that it was found in, and a number.
WIDTH: Final = SIZE + 8

# A bucket's modulus and remainder, where each page starts (in eight bytes), and the pages.
Segment = tuple[int, int, bytes, bytes]

_PAGE_RECORDS: Final = 8
_MIXER: Final = 1_000_003


def end_record(writer: BytesWriter, where: i32, number: i32) -> None:
    """After a key has been written."""
    write_i32_le(writer, where)
    write_i32_le(writer, number)


def segment_of(bucket: Bucket) -> Segment:
    """Each record once."""
    return _paged(list(dict.fromkeys(_records(bucket))), bucket.modulus)


def shared_segment_of(bucket: Bucket) -> Segment:
    """Only the keys that are in several places. The number is then how often each has the key."""
    records = _records(bucket)
    if len({record[:SIZE] for record in records}) == len(records):
        return _paged([], bucket.modulus)
    counts = Counter(records)
    places = Counter([record[:SIZE] for record in counts])
    shared = [
        record[:-4] + count.to_bytes(4, "little")
        for record, count in counts.items()
        if places[record[:SIZE]] > 1
    ]
    return _paged(shared, bucket.modulus)


def write_lookup(path: Path, segments: Iterable[Segment]) -> bool:
    """Whether it holds anything."""
    indexes: list[tuple[int, int, int, bytes]] = []
    with path.open("wb") as file:
        for modulus, remainder, starts, pages in segments:
            if pages:
                indexes.append((modulus, remainder, file.tell(), starts))
                file.write(pages)
    path.with_suffix(".pages").write_bytes(pickle.dumps(indexes))
    return bool(indexes)


class _Pages:
    """Where one segment's pages are in the file."""

    def __init__(self, offset: i64, starts: bytes) -> None:
        self.offset: Final = offset
        self.starts: Final = starts


class Lookup:
    def __init__(self, path: Path, is_in_memory: bool) -> None:
        segments: dict[int, dict[int, _Pages]] = {}
        for modulus, remainder, offset, starts in pickle.loads(
            path.with_suffix(".pages").read_bytes()
        ):
            segments.setdefault(modulus, {})[remainder] = _Pages(offset, starts)
        self._segments: Final = list(segments.items())
        self._file: Final[BinaryIO] = (
            BytesIO(path.read_bytes()) if is_in_memory else path.open("rb", buffering=0)
        )
        self._seek: Final = self._file.seek
        self._read: Final = self._file.read

    def find(self, key: bytes) -> list[tuple[int, int]]:
        """The two numbers of each record with that key."""
        found: list[tuple[int, int]] = []
        code, rest = read_i64_le(key, 0), read_i64_le(key, 8)
        for modulus, segments in self._segments:
            pages = segments.get(code % modulus)
            if pages is None:
                continue
            entry = 8 * _page_number(code, len(pages.starts) // 8 - 1)
            start = read_i64_le(pages.starts, entry)
            size = read_i64_le(pages.starts, entry + 8) - start
            self._seek(pages.offset + start)
            page: bytes = self._read(size)
            at: i64 = 0
            while at < size:
                if read_i64_le(page, at) == code and read_i64_le(page, at + 8) == rest:
                    where, value = read_i32_le(page, at + SIZE), read_i32_le(page, at + SIZE + 4)
                    found.append((int(where), int(value)))
                at += WIDTH
        return found

    def close(self) -> None:
        self._file.close()


def _records(bucket: Bucket) -> list[bytes]:
    data = bucket.read()
    return [data[start : start + WIDTH] for start in range(0, len(data), WIDTH)]


def _paged(records: list[bytes], modulus: int) -> Segment:
    count: i64 = len(records) // _PAGE_RECORDS + 1
    pages = [BytesWriter() for _ in range(count)]
    for record in records:
        pages[_page_number(read_i64_le(record, 0), count)].write(record)
    starts, whole = BytesWriter(), BytesWriter()
    write_i64_le(starts, 0)
    for page in pages:
        whole.write(page.getvalue())
        write_i64_le(starts, len(whole))
    remainder = int(read_i64_le(records[0], 0)) % modulus if records else 0
    return modulus, remainder, starts.getvalue(), whole.getvalue()


def _page_number(code: i64, count: i64) -> i64:
    """Whole numbers are their own hash, so any step between them must spread over the pages."""
    mixed = code % _MIXER
    return mixed * mixed % _MIXER % count
