"""Shards on the workers of a Dask cluster.

The partitions on a worker are joined into a few bundles, and a pass is one task for each bundle. A bundle is a stack
of layers: the encoded rows, then for each `keep` only the arrays that it changed. Dask knows how each layer was made,
and makes it again if a worker dies.

Passes and their results travel as bytes. Dask then has nothing to inspect, and a merge, which may write to its
arguments, never reaches a result that Dask still holds.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from hingefit.data.dataset import Outline
from hingefit.data.heap import reusing_memory
from hingefit.data.parts import Piece, join_tallies, tally_column, thinned
from hingefit.data.rows import Change, Shard, add, changed
from hingefit.data.tally import Tally
from hingefit.data.threads import Threads

T = TypeVar("T")
Layer = list[tuple[Any, ...]]  # the fields of each shard, with None for one that lies in a lower layer

BUNDLE_CELLS = 2**25  # 256 MB: a task dwarfs its overhead, yet a worker can still spill one to its disk
FAN_IN = 8  # results merged by one task, or by the driver
TALLIED_COLUMNS = 16  # in one pass, at 1.6 MB each


class ClusterRows:
    """`layers` holds, from the bottom up, a future for each bundle."""

    def __init__(self, client: Any, layers: list[list[Any]], changes: tuple[Change, ...] = ()) -> None:
        self.client, self.layers, self.changes = client, layers, changes

    def reduce(self, work: Callable[..., T], *args: Any, merge: Callable[[T, T], T] = add) -> T:
        return merged(self.client, self._run(_summarise, partial(_reduce, work, args, merge)), merge)

    def map(self, change: Callable[..., Shard], *args: Any) -> "ClusterRows":
        return ClusterRows(self.client, self.layers, (*self.changes, (change, args)))

    def keep(self) -> "ClusterRows":
        return ClusterRows(self.client, [*self.layers, self._run(_keep, None)]) if self.changes else self

    def tallies(self, width: int, size: int) -> list[Tally]:
        found = []
        for first in range(0, width, TALLIED_COLUMNS):
            parts = self._run(_summarise, partial(_tally, range(width)[first : first + TALLIED_COLUMNS]))
            found += [thinned(whole, size) for whole in merged(self.client, parts, _join_each)]
        return found

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        return [work(item) for item in items]

    def _run(self, task: Callable[..., Any], job: Any) -> list[Any]:
        message = cloudpickle.dumps((job, self.changes))
        return list(self.client.map(task, *self.layers, message=message, pure=False))


def settle(client: Any, pieces: Sequence[Any], sizes: Sequence[int], whole: Outline) -> ClusterRows:
    """Encodes pieces that are on the cluster. Each stays on its worker, unless that has more than its share."""
    starts, message, layer = np.cumsum([0, *sizes]).tolist(), pickle.dumps(whole), []
    threads, holders = client.nthreads(), client.who_has(pieces)
    shares = share_out(sizes, [holders.get(piece.key, ()) for piece in pieces], threads)
    for worker, own in shares.items():
        cells = sum(sizes[k] for k in own) * (len(whole.columns) + len(whole.targets))
        rounds = -(-cells // (BUNDLE_CELLS * threads[worker]))
        for bundle in np.array_split(own, min(len(own), rounds * threads[worker])):
            inputs = message, [starts[k] for k in bundle], *(pieces[k] for k in bundle)
            layer.append(client.submit(_encode, *inputs, workers=[worker], allow_other_workers=True, pure=False))
    return ClusterRows(client, [layer])


def share_out(sizes: Sequence[int], holders: Sequence[Sequence[str]], threads: dict[str, int]) -> dict[str, list[int]]:
    """The positions of the pieces that each worker is to hold, with about as many rows for each of their threads."""
    room = {worker: sum(sizes) * count / sum(threads.values()) for worker, count in threads.items()}
    shares: dict[str, list[int]] = {}
    homeless = []

    def give(k: int, worker: str) -> None:
        shares.setdefault(worker, []).append(k)
        room[worker] -= sizes[k]

    for k in np.flatnonzero(sizes).tolist():
        if homes := [worker for worker in holders[k] if room.get(worker, 0) >= sizes[k] / 2]:
            give(k, homes[0])
        else:
            homeless.append(k)
    for k in homeless:
        give(k, max(room, key=room.__getitem__))
    return shares


def merged(client: Any, results: list[Any], merge: Callable[[T, T], T]) -> T:
    """Merges futures of pickled results in a tree, whose last few branches meet on the driver."""
    while len(results) > FAN_IN:
        groups = [results[first : first + FAN_IN] for first in range(0, len(results), FAN_IN)]
        results = client.map(_merge, groups, merge=cloudpickle.dumps(merge), pure=False)
    return reduce(merge, map(pickle.loads, client.gather(results)))  # type: ignore[no-any-return]


def _encode(whole: bytes, starts: list[int], *pieces: Piece) -> Layer:
    outline = pickle.loads(whole)
    return [tuple(shard) for piece, start in zip(pieces, starts, strict=True) for shard in piece.shards(outline, start)]


def _summarise(*layers: Layer, message: bytes) -> bytes:
    job, changes = pickle.loads(message)
    with Threads(1), reusing_memory():
        return pickle.dumps(job(changed(shard, changes) for shard in _shards(layers)), pickle.HIGHEST_PROTOCOL)


def _keep(*layers: Layer, message: bytes) -> Layer:
    _, changes = pickle.loads(message)
    with Threads(1):
        return [
            tuple(None if new is old else new for new, old in zip(changed(shard, changes), shard, strict=True))
            for shard in _shards(layers)
        ]


def _merge(results: list[bytes], merge: bytes) -> bytes:
    return pickle.dumps(reduce(pickle.loads(merge), map(pickle.loads, results)), pickle.HIGHEST_PROTOCOL)


def _shards(layers: Sequence[Layer]) -> Iterator[Shard]:
    for stack in zip(*reversed(layers), strict=True):
        fields = (next(field for field in versions if field is not None) for versions in zip(*stack, strict=True))
        # An array that came over the network or back from disk may be read-only, which would compile kernels again.
        yield Shard._make(
            np.require(f, requirements=["C", "A", "W"]) if isinstance(f, np.ndarray) else f for f in fields
        )


def _reduce(work: Callable[..., T], args: tuple[Any, ...], merge: Callable[[T, T], T], shards: Iterable[Shard]) -> T:
    return reduce(merge, (work(shard, *args) for shard in shards))


def _tally(columns: range, shards: Iterable[Shard]) -> list[Tally]:
    held = list(shards)
    return [tally_column(held, column) for column in columns]


def _join_each(first: list[Tally], second: list[Tally]) -> list[Tally]:
    return list(map(join_tallies, first, second))
