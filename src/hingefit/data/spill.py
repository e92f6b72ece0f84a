"""Shards in scratch files.

A pass maps one shard at a time and unmaps it after use. The system's file cache then holds as many rows as memory
allows, and the process holds almost none.
"""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit.data.dataset import ONES
from hingefit.data.parts import tally_column, thinned
from hingefit.data.rows import Change, LocalRows, Shard, changed
from hingefit.data.tally import Tally
from hingefit.data.threads import Threads

ALIGNMENT = 64  # bytes: a cache line
LARGE_TEMP = "/var/tmp"  # on a disk, whereas many systems keep /tmp in memory


class Scratch:
    """A private file with no name, so the system removes it however the process ends. It closes when it is dropped."""

    def __init__(self) -> None:
        self._lock, self._end = threading.Lock(), 0
        on_disk = "TMPDIR" not in os.environ and os.access(LARGE_TEMP, os.W_OK)
        self._folder = LARGE_TEMP if on_disk else tempfile.gettempdir()
        with self._explained():
            self._file = tempfile.TemporaryFile(buffering=0, prefix="hingefit-", dir=self._folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def put(self, shard: Shard, known: Sequence[tuple[Any, Any]] = ()) -> "Filed":
        """Writes the shard's arrays, but for those that are `known`, as pairs of an array and where it is."""
        places = {id(array): place for array, place in known}
        for field in shard:
            if id(field) not in places:
                large = isinstance(field, np.ndarray) and field.size and field.base is not ONES
                places[id(field)] = self._write(np.asarray(field)) if large else field
        return tuple(places[id(field)] for field in shard)

    def view(self, place: "Place") -> NDArray[Any]:
        skipped, size = place.offset % mmap.ALLOCATIONGRANULARITY, place.bytes
        pages = mmap.mmap(self._file.fileno(), skipped + size, offset=place.offset - skipped)
        return np.ndarray(place.shape, place.dtype, pages, skipped)

    def _write(self, array: NDArray[Any]) -> "Place":
        left = np.ascontiguousarray(array).data.cast("B")
        with self._lock, self._explained():
            offset = self._file.seek(self._end)
            self._end += -(-array.nbytes // ALIGNMENT) * ALIGNMENT
            while left:
                left = left[self._file.write(left) :]
        return Place(self, offset, array.nbytes, array.shape, array.dtype)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                error.errno,
                f'Cannot write scratch files in "{self._folder}": {error.strerror}. They take about 10 bytes for '
                "each cell of the table. Free some space, or set TMPDIR to a folder with room",
            ) from None


class Place(NamedTuple):
    """Where an array is. It keeps its file open."""

    scratch: Scratch
    offset: int
    bytes: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


Filed = tuple[Any, ...]  # the fields of a shard, with a `Place` for each array that was written


class SpilledRows(LocalRows):
    def __init__(self, filed: Sequence[Filed], threads: Threads, changes: tuple[Change, ...] = ()) -> None:
        super().__init__([partial(_load, fields, changes) for fields in filed], threads)
        self.filed, self.changes = filed, changes

    def map(self, change: Callable[..., Shard], *args: Any) -> "SpilledRows":
        return SpilledRows(self.filed, self.threads, (*self.changes, (change, args)))

    def keep(self) -> "SpilledRows":
        if not self.changes:
            return self
        scratch = Scratch()

        def refile(fields: Filed) -> Filed:
            before = _load(fields, ())
            return scratch.put(changed(before, self.changes), list(zip(before, fields, strict=True)))

        return SpilledRows(self.threads.map(refile, self.filed), self.threads)

    def tallies(self, width: int, size: int) -> list[Tally]:
        def one(column: int) -> Tally:
            return thinned(tally_column((load() for load in self.loaders), column), size)

        return self.threads.map(one, range(width), most=4)  # each holds a million values several times over


def _load(fields: Filed, changes: tuple[Change, ...]) -> Shard:
    views = {place: place.scratch.view(place) for place in {field for field in fields if isinstance(field, Place)}}
    return changed(Shard._make(views[field] if isinstance(field, Place) else field for field in fields), changes)
