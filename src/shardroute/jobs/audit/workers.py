"""Count batches, in this process while the input is small and in several once it is not."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from shardroute.jobs.audit.counting import BatchCounter
from shardroute.jobs.audit.tally import Tally
from shardroute.model.errors import InputError
from shardroute.planning.catalog import Definitions
from shardroute.readers.entries import Batch
from shardroute.router import Router

# How many templates' texts take as long as a full batch: each is a new shape.
_VARIANTS_IN_BATCH = 500

_counter: BatchCounter  # a worker's own


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Adds results to `total` in the order in which they were asked for."""

    def __init__(self, router: Router, jobs: int, total: Tally) -> None:
        self._router = router
        self._jobs = jobs
        self._total = total
        self._counter = BatchCounter(router)
        self._work = 0.0  # in batches
        self._pool: ProcessPoolExecutor | None = None
        self._pending: deque[Future[Tally]] = deque()

    def count(self, file: str, batch: Batch, schema: str, definitions: Definitions) -> None:
        self._work += batch.fullness() + sum(map(len, batch.variants.values())) / _VARIANTS_IN_BATCH
        if self._jobs == 1 or self._work < 1:
            self._total.add(self._counter.count(file, batch, schema, definitions))
            return
        try:
            self._pool = self._pool or self._start()
            self._pending.append(self._pool.submit(_count, file, batch, schema, definitions))
        except BrokenProcessPool:
            raise _killed() from None
        self.wait(allowed=2 * self._jobs)

    def wait(self, allowed: int = 0) -> None:
        try:
            while len(self._pending) > allowed:
                self._total.add(self._pending.popleft().result())
        except BrokenProcessPool:
            raise _killed() from None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _start(self) -> ProcessPoolExecutor:
        # Forked workers then share sqlglot, rather than each loading its own.
        import shardroute.planning.build.builder  # noqa: F401

        return ProcessPoolExecutor(self._jobs, initializer=_prepare, initargs=(self._router,))


def _killed() -> InputError:
    return InputError("a worker was killed, perhaps for lack of memory: try --jobs 1")


def _prepare(router: Router) -> None:
    global _counter
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _counter = BatchCounter(router)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _count(file: str, batch: Batch, schema: str, definitions: Definitions) -> Tally:
    return _counter.count(file, batch, schema, definitions)
