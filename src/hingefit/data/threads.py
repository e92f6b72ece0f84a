"""A pool of threads that lives for one fit or prediction."""

import functools
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import Any, Generic, Self, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from hingefit.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class Threads:
    """Runs work on threads and merges the results in order, so that the thread count cannot change a sum.

    While it is open, BLAS runs on one thread: the threads here already fill the cores.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = thread_count(n_jobs)
        self._busy = self._open = False
        self._helpers: list[threading.Thread] = []
        # Bare queues hand work over in half the time that an executor's futures take, and a pass can be that short.
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._done: SimpleQueue[None] = SimpleQueue()

    def __enter__(self) -> Self:
        _blas.hold()
        self._open = True
        return self

    def __exit__(self, *error: object) -> None:
        self._open = False
        try:
            for _ in self._helpers:
                self._jobs.put(None)
            while self._helpers:
                self._helpers.pop().join()
        finally:
            _blas.release()

    def map(self, work: Callable[[T], R], items: Sequence[T], most: int | None = None) -> list[R]:
        if not self._spare(items, most):
            return [work(item) for item in items]
        return self.reduce(lambda item: [work(item)], items, operator.iadd, most)

    def reduce(
        self, work: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R], most: int | None = None
    ) -> R:
        """Merges the results in the items' order, on at most `most` threads."""
        if not (helpers := self._spare(items, most)):
            return functools.reduce(merge, map(work, items))
        while len(self._helpers) < helpers:
            self._helpers.append(threading.Thread(target=self._serve, name="hingefit", daemon=True))
            self._helpers[-1].start()
        run, self._busy = _Run(work, items, merge), True
        for _ in range(helpers):
            self._jobs.put(run.work)
        try:
            run.work()
        finally:
            for _ in range(helpers):
                try:
                    self._jobs.get_nowait()  # a helper that is not yet awake need not be waited for
                except Empty:
                    self._done.get()
            self._busy = False
        return run.result()

    def _spare(self, items: Sequence[T], most: int | None) -> int:
        """How many helpers may join in. Nested work stays on its thread."""
        return max(0, min(self.count, len(items), most or self.count) - 1) if self._open and not self._busy else 0

    def _serve(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            finally:
                del job  # with the results that it holds
                self._done.put(None)


class _Run(Generic[T, R]):
    """One reduction. Each thread takes the next item, and merges whatever results are next in order."""

    def __init__(self, work: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R]) -> None:
        self._work, self._merge, self._lock = work, merge, threading.Lock()
        self._left = deque(enumerate(items))
        self._ready: dict[int, R] = {}
        self._errors: dict[int, Exception] = {}
        self._merged = 0

    def work(self) -> None:
        try:
            while job := self._next():
                try:
                    self._deliver(job[0], self._work(job[1]))
                except Exception as error:
                    self._errors[job[0]] = error
                    return
        finally:
            self._left.clear()  # after an error or an interrupt, the other threads stop too

    def result(self) -> R:
        if self._errors:
            raise self._errors[min(self._errors)]  # the one that a single thread would have met
        return self._total

    def _next(self) -> tuple[int, T] | None:
        try:
            return self._left.popleft()
        except IndexError:
            return None

    def _deliver(self, position: int, result: R) -> None:
        with self._lock:
            self._ready[position] = result
            while self._merged in self._ready:
                part = self._ready.pop(self._merged)
                self._total: R = self._merge(self._total, part) if self._merged else part
                self._merged += 1


def thread_count(n_jobs: int | None) -> int:
    """None means all cores, or fewer where OMP_NUM_THREADS says so, as in joblib's workers. -2 is all but one."""
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
        raise InputError(f"n_jobs must be None or a whole number other than 0, but is {n_jobs!r}.")
    if n_jobs is None:
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(_cores(), int(allowed))) if allowed.isdecimal() else _cores()
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else int(n_jobs)


@functools.cache
def _cores() -> int:
    return int(joblib.cpu_count())


class _BlasLimit:
    """The limit belongs to the process, so the first of several concurrent fits sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._counts: dict[Any, int] = {}  # each library's own, to go back to

    def hold(self) -> None:
        with self._lock:
            if not self._holders:
                self._counts = {library: library.num_threads for library in _blas_libraries()}
                for library in self._counts:
                    library.set_num_threads(1)
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for library, count in self._counts.items():
                    library.set_num_threads(count)

    def after_fork(self) -> None:
        self._lock = threading.Lock()


@functools.cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found

    return ThreadpoolController().select(user_api="blas").lib_controllers


_blas = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.after_fork)
