"""Opens Dask collections and streams of batches: onto a cluster where there is one, and else into scratch files."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import accumulate, chain, cycle, islice
from typing import Any

from hingefit.data import lazy
from hingefit.data.batches import Batches
from hingefit.data.dataset import Dataset, Outline, Reading
from hingefit.data.frame import find_column
from hingefit.data.parts import Piece, Sketch, merge_sketches, read_piece, sketch, whole_outline
from hingefit.data.rows import Rows
from hingefit.data.spill import Filed, Scratch, SpilledRows
from hingefit.data.threads import Threads
from hingefit.errors import InputError

WORKER_WAIT = 30  # seconds


class LargeDataset(Dataset):
    @property
    def kept(self) -> None:
        """Only splitters and groups ask for the positions of rows, and they go on to hold a value for every row."""
        raise InputError(
            "Groups, times, splitters and lists of indexes need all rows in one process, so they cannot be used with "
            "Dask or with data that is larger than memory. Give cv a number of folds, or fit a sample in memory."
        )


@contextmanager
def open_large(X: Any, y: Any, weights: Any, reading: Reading, threads: Threads) -> Iterator[Dataset]:
    client = X.client if isinstance(X, Batches) else _current_client()
    if client is not None:
        yield _dataset(*_on_cluster(client, X, y, weights, reading))
        return
    with closing(Scratch()) as scratch:
        if isinstance(X, Batches):
            outline, filed = _spill_batches(X, y, weights, reading, scratch)
        else:
            outline, filed = _spill_partitions(X, y, weights, reading, scratch, threads)
        yield _dataset(outline, SpilledRows(filed, threads))


def _dataset(outline: Outline, rows: Rows) -> Dataset:
    return LargeDataset(*outline[:4], rows, outline.size, outline.n, None)


def _current_client() -> Any:
    """The client that Dask itself would compute with, if any."""
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)


def _on_cluster(client: Any, X: Any, y: Any, weights: Any, reading: Reading) -> tuple[Outline, Rows]:
    from hingefit.data.cluster import merged, settle

    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT)
    except TimeoutError:
        raise InputError(f"The Dask cluster has had no workers for {WORKER_WAIT} seconds. Start some.") from None
    if isinstance(X, Batches):
        dealt = zip(_read_batches(X, y, weights, reading), cycle(client.nthreads()))
        pieces = [client.scatter([piece], workers=[worker], hash=False)[0] for piece, worker in dealt]
    else:
        pieces = client.compute(_read_partitions(X, y, weights, reading))
    sizes = client.map(_size, pieces, pure=False)
    sketches = [merged(client, client.map(_pickled_sketch, pieces, pure=False), merge_sketches)] if pieces else []
    outline = whole_outline(sketches)
    return outline, settle(client, pieces, client.gather(sizes), outline)


def _spill_partitions(
    X: Any, y: Any, weights: Any, reading: Reading, scratch: Scratch, threads: Threads
) -> tuple[Outline, list[Filed]]:
    """Computes the partitions twice, since they may not fit in memory together."""
    from dask import base
    from dask.delayed import delayed

    def compute(work: Any, *columns: Sequence[Any]) -> Sequence[Any]:
        tasks = map(delayed(work), *columns)
        return base.compute(*tasks, scheduler="threads", num_workers=threads.count)  # type: ignore[no-any-return]

    pieces = _read_partitions(X, y, weights, reading)
    sketches: Sequence[Sketch | None] = compute(sketch, pieces)
    outline, sizes = whole_outline(sketches), [part.outline.size if part else 0 for part in sketches]

    def spill(piece: Piece | None, start: int, size: int) -> list[Filed]:
        _check_unchanged(_size(piece), size)
        return [scratch.put(shard) for shard in piece.shards(outline, start)] if piece else []

    return outline, list(chain.from_iterable(compute(spill, pieces, [0, *accumulate(sizes)], sizes)))


def _spill_batches(X: Batches, y: Any, weights: Any, reading: Reading, scratch: Scratch) -> tuple[Outline, list[Filed]]:
    def spill(pieces: Iterable[Piece], outline: Outline) -> tuple[int, list[Filed]]:
        size, filed = 0, []
        for piece in pieces:
            filed += [scratch.put(shard) for shard in piece.shards(outline, size)]
            size += piece.part.size
        return size, filed

    pieces = _read_batches(X, y, weights, reading)
    first = list(islice(pieces, 1))
    outline = whole_outline(map(sketch, first))
    pieces = chain(first, pieces)
    # Without levels or weights, the first batch says all that encoding needs, which saves reading the stream twice.
    if weights is None and not reading.classify and not any(column.levels for column in outline.columns):
        size, filed = spill(pieces, outline)
        return outline._replace(size=size, n=size), filed
    outline = whole_outline(map(sketch, pieces))
    size, filed = spill(_read_batches(X, y, weights, reading), outline)
    _check_unchanged(size, outline.size)
    return outline, filed


def _read_partitions(X: Any, y: Any, weights: Any, reading: Reading) -> list[Any]:
    from dask.delayed import delayed

    read = delayed(lambda inputs, k: read_piece(inputs, reading, f"partition {k}"), name="read_piece")
    return [read(inputs, k) for k, inputs in enumerate(lazy.partitions(X, y, weights))]


def _read_batches(X: Batches, y: Any, weights: Any, reading: Reading) -> Iterator[Piece]:
    import pyarrow as pa

    inputs = [X, y] if weights is None else [X, y, weights]
    if not all(isinstance(data, Batches) and data.read == X.read and data.names for data in inputs):
        raise InputError('X, y and sample_weight must be columns of the same Batches, such as batches["price"].')
    for k, batch in enumerate(X.read()):
        table = pa.table(batch)
        names = table.column_names
        columns = [table.select([find_column(names, name, "Batches") for name in data.names or ()]) for data in inputs]
        if piece := read_piece(columns, reading, f"batch {k}"):
            yield piece


def _size(piece: Piece | None) -> int:
    return piece.part.size if piece else 0


def _pickled_sketch(piece: Piece | None) -> bytes:
    return pickle.dumps(sketch(piece))


def _check_unchanged(size: int, before: int) -> None:
    if size != before:
        raise InputError(f"The data gave {before:,} rows when first read, and then {size:,}. It must not change.")
