import random
import struct

import pytest

from shardroute.dumps import buckets
from shardroute.dumps.buckets import Buckets, partition


@pytest.mark.parametrize("blocks", [1, 40], ids=["in memory", "spilled and divided again"])
def test_equal_hashes_meet_in_order(tmp_path, blocks):
    width = 64 * 1024
    rnd = random.Random(1)
    hashes = [127 * rnd.randrange(-50, 50) + rnd.randrange(2) for _ in range(10 * blocks)]
    store = Buckets(tmp_path, width)
    for first in range(0, len(hashes), 10):
        records = [struct.pack("<qq", hashes[n], n).ljust(width) for n in range(first, first + 10)]
        store.add(partition(b"".join(records), width))
    read = [bucket.read() for bucket in store.each()]
    found = [
        [struct.unpack_from("<qq", data, at) for at in range(0, len(data), width)] for data in read
    ]
    assert sorted(n for bucket in found for _, n in bucket) == list(range(len(hashes)))
    assert all(bucket == sorted(bucket, key=lambda record: record[1]) for bucket in found)
    assert sum(len({key for key, _ in bucket}) for bucket in found) == len(set(hashes))
    assert (len(found) > 2) == (blocks * 10 * width > buckets._HELD_BYTES)
