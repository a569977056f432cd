"""Resident memory over long streams of statements (Linux)."""

import os
import random
from pathlib import Path

from benchmarks.routing import shop
from benchmarks.timing import report


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def run(seed):
    rnd = random.Random(seed)
    streams = {
        "10,000,000 statements": (10**7, "SELECT a FROM users WHERE id IN ({0}, 5)"),
        "100,000 new shapes": (10**5, "SELECT c{0} FROM users WHERE id = {0}"),
    }
    report("MB more than at the start", "after a quarter", "half", "three quarters", "all")
    for name, (count, pattern) in streams.items():
        router, start, sizes = shop(), resident_megabytes(), []
        for _ in range(4):
            for _ in range(count // 4):
                _ = router.route(pattern.format(rnd.getrandbits(40))).findings
            sizes.append(f"{resident_megabytes() - start:.0f}")
        report(name, *sizes)
