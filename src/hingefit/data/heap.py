"""Lets a Dask worker reuse freed memory while a pass runs.

Dask starts workers with MALLOC_TRIM_THRESHOLD_, under which glibc hands every array above 128 kB back to the system.
Each shard's working arrays then fault in anew, which can take as long as the pass itself.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
LEAST_MAPPED, MOST_MAPPED = 2**17, 2**25  # where glibc's own threshold starts, and how far it would rise unhindered

_setting = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
_libc = ctypes.CDLL(None) if _setting.isdecimal() and platform.libc_ver()[0] == "glibc" else None
_lock, _holders = threading.Lock(), 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The setting belongs to the process, so the last of several concurrent blocks restores the worker's own."""
    _count(1)
    try:
        yield
    finally:
        _count(-1)


def _count(change: int) -> None:
    global _holders
    with _lock:
        _holders += change
        if _libc:
            _libc.mallopt(M_MMAP_THRESHOLD, MOST_MAPPED if _holders else LEAST_MAPPED)
            _libc.mallopt(M_TRIM_THRESHOLD, 2 * MOST_MAPPED if _holders else int(_setting))
