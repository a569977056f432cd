"""Run tasks in order: in this process while there is little work, and in several once there is."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar

from shardroute.model.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

_work: Callable[[Any], Any]  # a worker's own


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class OrderedPool(Generic[Task, Result]):
    """Gives results in the order of their tasks, so that no outcome depends on `jobs`.

    `start` is called once in each process, and gives the function that does a task. It must
    pickle, as must tasks, results and what a task raises. At most `2 * jobs` tasks wait.
    """

    def __init__(self, start: Callable[[], Callable[[Task], Result]], jobs: int) -> None:
        self._start = start
        self._jobs = jobs
        self._own_work: Callable[[Task], Result] | None = None
        self._weight = 0.0
        self._executor: Executor | None = None
        self._pending: deque[Future[Result]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)

    def submit(self, task: Task, weight: float = 1.0) -> list[Result]:
        """The results that are due now. Workers start when the weights add up to 1."""
        self._weight += weight
        if self._jobs == 1 or self._weight < 1:
            self._own_work = self._own_work or self._start()
            return [self._own_work(task)]
        if self._executor is None:
            from concurrent.futures import ProcessPoolExecutor

            self._executor = ProcessPoolExecutor(self._jobs, None, _prepare, (self._start,))
        with _watching():
            self._pending.append(self._executor.submit(_do, task))
        return list(self.wait(allowed=2 * self._jobs))

    def wait(self, allowed: int = 0) -> Iterator[Result]:
        """The results of the oldest tasks, until only `allowed` are left."""
        while len(self._pending) > allowed:
            with _watching():
                result = self._pending.popleft().result()
            yield result


@contextmanager
def _watching() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise InputError("a worker was killed, perhaps for lack of memory: try --jobs 1") from None


def _prepare(start: Callable[[], Callable[[Any], Any]]) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # and cleans up
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _work = start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(task: Any) -> Any:
    return _work(task)
