"""Shards of rows, and the map-reduce that every pass runs through.

A pass is a module-level function from a shard and a small description to statistics that merge. Algorithms see only
`Rows`, so they do not know whether the shards lie in memory, in scratch files or on a cluster.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats
from hingefit.data.tally import Tally, tally
from hingefit.data.threads import Threads

T = TypeVar("T")

SHARD_CELLS = 2**18  # 2 MB of floats stay in cache between the stages of a pass
MIN_SHARD_ROWS = 8192  # on wide tables, fewer rows would cost less than merging their statistics
THREADED_CELLS = 150_000  # below this, handing work to a thread costs more than it saves


class Shard(NamedTuple):
    """Consecutive rows. Arrays are C-contiguous and writable, but a pass never writes to them."""

    x: Floats  # (columns, rows), NaN for a gap
    y: Floats  # (outputs, rows)
    w: Floats  # (rows,) least-squares weights; zero leaves a row out
    counts: Floats  # (rows,) how many observations each row stands for
    start: int  # the first row's position among all rows
    codes: NDArray[np.uint16] = np.empty((0, 0), np.uint16)  # (axes, rows) bins, for the MARS search


Change = tuple[Callable[..., Shard], tuple[Any, ...]]  # a call of `Rows.map`


def changed(shard: Shard, changes: Sequence[Change]) -> Shard:
    for change, args in changes:
        shard = change(shard, *args)
    return shard


def add(total: Any, part: Any) -> Any:
    """The usual merge: sums arrays and numbers, also inside tuples. May reuse `total`."""
    if isinstance(total, tuple):
        sums = map(add, total, part)
        return type(total)(*sums) if hasattr(total, "_fields") else tuple(sums)
    total += part
    return total


class Rows(Protocol):
    """All the rows of a fit."""

    def reduce(self, work: Callable[..., T], *args: Any, merge: Callable[[T, T], T] = add) -> T:
        """Merges `work(shard, *args)` over the shards, in an order fixed by the data."""

    def map(self, change: Callable[..., Shard], *args: Any) -> "Rows":
        """Rows whose shards are `change(shard, *args)`, computed anew in each pass."""

    def keep(self) -> "Rows":
        """The same rows, computed once and held for as long as the result is."""

    def tallies(self, width: int, size: int) -> list[Tally]:
        """A tally of about `size` values for each of the first `width` columns."""

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """Runs independent jobs over these rows, side by side where one job cannot fill the machine."""


class LocalRows:
    """Shards that this process can load, worked on by its threads."""

    def __init__(self, loaders: Sequence[Callable[[], Shard]], threads: Threads) -> None:
        self.loaders, self.threads = loaders, threads

    def reduce(self, work: Callable[..., T], *args: Any, merge: Callable[[T, T], T] = add) -> T:
        if len(self.loaders) == 1:
            return work(self.loaders[0](), *args)
        return self.threads.reduce(lambda load: work(load(), *args), self.loaders, merge)

    def map(self, change: Callable[..., Shard], *args: Any) -> "LocalRows":
        return LocalRows([partial(_changed, load, change, args) for load in self.loaders], self.threads)

    def keep(self) -> "LocalRows":
        return LocalRows([partial(_held, shard) for shard in self._shards()], self.threads)

    def tallies(self, width: int, size: int) -> list[Tally]:
        # Sorting whole columns makes the order statistics exact, whatever the order of the rows.
        shards = self._shards()
        unit = all((shard.counts == 1).all() for shard in shards)
        counts = None if unit else np.concatenate([shard.counts for shard in shards])

        def one(column: int) -> Tally:
            return tally(np.concatenate([shard.x[column] for shard in shards]), counts, size)

        most = 1 if len(shards) == 1 else max(2, width // 4)  # each thread holds a copy of its column
        return self.threads.map(one, range(width), most)

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        side_by_side = len(self.loaders) == 1 or (len(self.loaders) == 2 and len(items) > 3)
        return self.threads.map(work, items) if side_by_side else list(map(work, items))

    def _shards(self) -> list[Shard]:
        return self.threads.map(lambda load: load(), self.loaders)


def split(height: int, width: int) -> list[slice]:
    """Shard boundaries, which depend on the table's shape alone."""
    if height * width < THREADED_CELLS or height < 2048:
        return [slice(0, height)]
    pairs = -(-height // (2 * max(MIN_SHARD_ROWS, SHARD_CELLS // width)))
    return [slice(k * height // (2 * pairs), (k + 1) * height // (2 * pairs)) for k in range(2 * pairs)]


def _changed(load: Callable[[], Shard], change: Callable[..., Shard], args: tuple[Any, ...]) -> Shard:
    return change(load(), *args)


def _held(shard: Shard) -> Shard:
    return shard
