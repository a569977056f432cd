"""A table on disk from a row's key to a few numbers, which any process can read.

It is made from buckets, one at a time. Each is dealt into small pages, so a key costs one read,
and memory holds only where the pages start.
"""

# mypyc: compile

import pickle
from array import array
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from librt.strings import BytesWriter, read_i32_le, read_i64_le, write_i32_le
from mypy_extensions import i32, i64

from shardroute.dumps.buckets import Bucket
from shardroute.dumps.identities import SIZE

# A record is a key, the origin or part that it was found in, and a number.
WIDTH: Final = SIZE + 8

Segment = tuple[int, int, list[int], bytes]  # a modulus, a remainder, the pages' sizes, and them

_PAGE_RECORDS: Final = 16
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
    starts: dict[tuple[int, int], array[int]] = {}
    with path.open("wb") as file:
        for modulus, remainder, sizes, pages in segments:
            if pages:
                offsets = starts[modulus, remainder] = array("q", [file.tell()])
                for size in sizes:
                    offsets.append(offsets[-1] + size)
                file.write(pages)
    path.with_suffix(".pages").write_bytes(pickle.dumps(starts))
    return bool(starts)


class Lookup:
    def __init__(self, path: Path) -> None:
        self._starts: Final[dict[int, dict[int, array[int]]]] = {}
        stored = pickle.loads(path.with_suffix(".pages").read_bytes())
        for (modulus, remainder), offsets in stored.items():
            self._starts.setdefault(modulus, {})[remainder] = offsets
        self._file: Final = path.open("rb", buffering=0)

    def find(self, key: bytes) -> list[tuple[int, int]]:
        """The two numbers of each record with that key."""
        found: list[tuple[int, int]] = []
        code = read_i64_le(key, 0)
        for modulus, segments in self._starts.items():
            offsets = segments.get(code % modulus)
            if offsets is None:
                continue
            number = _page_number(code, len(offsets) - 1)
            start: int = offsets[number]
            self._file.seek(start)
            page: bytes = self._file.read(offsets[number + 1] - start)
            at: i64 = page.find(key)
            while at >= 0:
                if at % WIDTH == 0:
                    where, value = read_i32_le(page, at + SIZE), read_i32_le(page, at + SIZE + 4)
                    found.append((int(where), int(value)))
                at = page.find(key, at + 1)
        return found

    def close(self) -> None:
        self._file.close()


def _records(bucket: Bucket) -> list[bytes]:
    data = bucket.read()
    return [data[start : start + WIDTH] for start in range(0, len(data), WIDTH)]


def _paged(records: list[bytes], modulus: int) -> Segment:
    count = len(records) // _PAGE_RECORDS + 1
    pages: list[list[bytes]] = [[] for _ in range(count)]
    for record in records:
        pages[_page_number(read_i64_le(record, 0), count)].append(record)
    remainder = int(read_i64_le(records[0], 0)) % modulus if records else 0
    sizes = [WIDTH * len(page) for page in pages]
    return modulus, remainder, sizes, b"".join([b"".join(page) for page in pages])


def _page_number(code: i64, count: i64) -> i64:
    """Whole numbers are their own hash, so any step between them must spread over the pages."""
    mixed = code % _MIXER
    return mixed * mixed % _MIXER % count
