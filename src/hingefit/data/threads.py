"""A pool of threads that lives for one fit or prediction."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import Any, Self, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from hingefit.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class Threads:
    """Runs work on threads and yields the results in order, so that the thread count cannot change a sum.

    While it is open, BLAS runs on one thread: the threads here already fill the cores.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = thread_count(n_jobs)
        self._owner = threading.get_ident()
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        _blas.hold()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            if self._pool:
                self._pool.shutdown(cancel_futures=True)
        finally:
            _blas.release()

    def map(self, work: Callable[[T], R], items: Sequence[T], most: int | None = None) -> Iterator[R]:
        """Keeps few results waiting, and at most `most` under way. Work that is already on a thread stays there."""
        if self.count == 1 or len(items) == 1 or threading.get_ident() != self._owner:
            yield from map(work, items)
            return
        self._pool = self._pool or ThreadPoolExecutor(self.count, thread_name_prefix="hingefit")
        waiting: deque[Future[R]] = deque()
        for item in items:
            if len(waiting) == (most or 2 * self.count):
                yield waiting.popleft().result()
            waiting.append(self._pool.submit(work, item))
        while waiting:
            yield waiting.popleft().result()


def thread_count(n_jobs: int | None) -> int:
    """None means all cores, or fewer where OMP_NUM_THREADS says so, as in joblib's workers. -2 is all but one."""
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
        raise InputError(f"n_jobs must be None or a whole number other than 0, but is {n_jobs!r}.")
    if n_jobs is None:
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(_cores(), int(allowed))) if allowed.isdecimal() else _cores()
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else int(n_jobs)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


class _BlasLimit:
    """The limit belongs to the process, so the first of several concurrent fits sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    def hold(self) -> None:
        with self._lock:
            if not self._holders:
                self._limiter = _blas_libraries().limit(limits=1)
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limiter.restore_original_limits()

    def after_fork(self) -> None:
        self._lock = threading.Lock()


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  Numba calls SciPy's BLAS, which must be loaded to be found

    return ThreadpoolController().select(user_api="blas")


_blas = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.after_fork)
