"""`split` and `verify` as whole commands, against `md5sum` and `gzip -dc` of the same dump."""

import datetime as dt
import random
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.timing import COMMAND, REPEATS, SHOP_OPTIONS, command_seconds, report

MEGABYTES = 200
LARGE_MEGABYTES = 2000
ROWS_A_STATEMENT = 8333  # about a megabyte, as mysqldump writes them
FIRST_KEY = 10**8
# The tables of each dump, in order, and whether a statement has many rows.
DUMPS = {
    "number-key": (["users"], True),
    "date-key": (["events"], True),
    "text-key": (["tokens"], True),
    "children": (["order_items", "orders"], True),
    "one-row-a-statement": (["users"], False),
}
COLUMNS = """`id` bigint NOT NULL, `user_id` bigint NOT NULL, `order_id` bigint NOT NULL,
`token` char(16) NOT NULL, `day` datetime NOT NULL, `name` varchar(40), `note` text,
`amount` decimal(9,2), PRIMARY KEY (`id`)"""
NAMES = ["user", r"O\'Neil ", "订单", "a, b (c) "]
NOTES = ["NULL", "'leave it at the door; ring twice'", r"'{\"gift\": true, \"lines\": [1, 2]}'"]
OPTIONS = [*SHOP_OPTIONS, "--timezone", "UTC"]


def run(seed):
    with tempfile.TemporaryDirectory() as folder:
        dump, out = Path(folder, "dump.sql"), Path(folder, "out")
        report("", "md5sum MB/s", "split ÷ md5sum", "verify ÷ md5sum")
        for name in DUMPS:
            write_dump(dump, name, MEGABYTES, seed)
            md5sum = command_seconds("md5sum", dump)
            ratios = [md5sum / _seconds(_split(dump, out), out), md5sum / _seconds(_verify(out))]
            report(name, f"{dump.stat().st_size / 1e6 / md5sum:.0f}", *[f"{r:.2f}" for r in ratios])

        report("", "split ÷ gzip -dc")
        write_dump(dump, "number-key", MEGABYTES, seed)
        for packer in "gzip", "zstd":
            subprocess.run([packer, "--keep", "--quiet", dump], check=True)
        unpacking = command_seconds("gzip", "-dc", f"{dump}.gz")
        for suffix in ".gz", ".zst":
            taken = _seconds(_split(f"{dump}{suffix}", out), out)
            report(f"number-key, {suffix}", f"{unpacking / taken:.2f}")

        report("peak MB of all processes", "split", "verify")
        for name in "number-key", "children":
            write_dump(dump, name, LARGE_MEGABYTES, seed)
            shutil.rmtree(out)
            peaks = [_peak_megabytes(_split(dump, out)), _peak_megabytes(_verify(out))]
            report(f"{name}, 2 GB", *peaks)


def write_dump(path, name, megabytes, seed):
    rnd = random.Random(seed)
    tables, is_extended = DUMPS[name]
    rests = [
        f"'{dt.datetime(2019, 3, 1) + dt.timedelta(seconds=rnd.randrange(3000 * 86400))}',"
        f"'{rnd.choice(NAMES)}{rnd.randrange(10**6)}',{rnd.choice(NOTES)},"
        f"{rnd.randrange(10**5) / 100}"
        for _ in range(50_021)
    ]
    with path.open("w", encoding="utf-8") as file:
        file.write("-- MySQL dump 10.13\n/*!50503 SET NAMES utf8mb4 */;\n")
        for table in tables:
            file.write(f"CREATE TABLE `{table}` ({COLUMNS}) DEFAULT CHARSET=utf8mb4;\n")
            head = f"INSERT INTO `{table}` VALUES "
            for first in range(0, megabytes // len(tables) * ROWS_A_STATEMENT, ROWS_A_STATEMENT):
                rows = [
                    f"({FIRST_KEY + n},{rnd.getrandbits(30)},{FIRST_KEY + n // 3},"
                    f"'{rnd.getrandbits(64):016x}',{rests[n % len(rests)]})"
                    for n in range(first, first + ROWS_A_STATEMENT)
                ]
                file.write(head + ("," if is_extended else f";\n{head}").join(rows) + ";\n")
        file.write("-- Dump completed\n")


def _split(dump, out):
    return [*COMMAND, "split", *OPTIONS, dump, "--out", out]


def _verify(out):
    """Of the files that `split` wrote."""
    return [*COMMAND, "verify", *OPTIONS, *[f"{file.stem}={file}" for file in out.glob("dn*.sql")]]


def _seconds(command, out=None):
    """The shortest of a few runs, each without the folder `out`."""
    times = []
    for _ in range(REPEATS):
        if out is not None:
            shutil.rmtree(out, ignore_errors=True)
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def _peak_megabytes(command):
    """The sum of each process's own peak, so shared pages count in each (Linux)."""
    peaks = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # a process ended meanwhile
                for pid in _family(process.pid):
                    status = Path(f"/proc/{pid}/status").read_text()
                    peaks[pid] = int(status.split("VmHWM:")[1].split()[0])
            time.sleep(0.05)
    assert process.returncode == 0
    return sum(peaks.values()) // 1024


def _family(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [pid, *[each for child in children for each in _family(child)]]
