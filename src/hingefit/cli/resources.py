"""What a fit may use: how much of this machine's memory, or a Dask cluster."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.table import HELD_BYTES
from hingefit.errors import InputError

SIZE = re.compile(r"(?i)\s*(\d*\.?\d+)\s*([kmgt])(i?)b?\s*")
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
CONNECT_WAIT = 10  # seconds


def memory_budget(limit: str | None) -> int:
    """In bytes. By default half of what is free, or of the container's limit."""
    if limit is None:
        limits = [psutil.virtual_memory().available]
        for file in CONTAINER_LIMITS:
            with suppress(OSError, ValueError):
                limits.append(int(Path(file).read_text()))
        return int(min(limits)) // 2
    if not (match := SIZE.fullmatch(limit)):
        raise InputError(f"--memory-limit takes a size such as 500MB or 4GB, and not {quoted(limit)}.")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** (1 + "kmgt".index(prefix.lower())))


def room_for_cells(budget: int) -> int:
    """The bytes of a budget that may hold a table's cells between passes."""
    return min(HELD_BYTES, budget // 4)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
        from distributed.client import FutureCancelledError
        from distributed.scheduler import KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "dask[dataframe,distributed]"') from None
    try:
        client = Client(address, timeout=CONNECT_WAIT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {quoted(address)}: {error}.") from None
    with client:
        try:
            yield client
        except (FutureCancelledError, KilledWorker):
            raise InputError(
                "The cluster lost rows that were sent to it, because a worker or the scheduler stopped. Fit again."
            ) from None
