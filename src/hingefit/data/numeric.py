"""Data frames and series of nothing but numbers, which are read almost as cheaply as an array.

Through Narwhals, each column would cost as much as predicting a few thousand rows. One with nulls, or in several chunks
as after reading a file, would first be copied whole.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats, Ints
from hingefit.data.containers import is_a

# For each byte, eight factors: NaN for a bit that is set, else one. Multiplying has no branch to mispredict.
NAN_AT_BITS = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, np.nan, 1.0)


class Chunks(NamedTuple):
    """One column, as views of its library's memory."""

    arrays: list[NDArray[Any]]
    nulls: NDArray[np.uint8] | None = None  # a bit for each row, set where its value means nothing


class ChunkedMatrix:
    """Stands in for a (columns, rows) array, with NaN for a null."""

    def __init__(self, columns: list[Chunks]) -> None:
        self.columns = columns
        self.starts = [[0, *accumulate(map(len, column.arrays))] for column in columns]
        self.shape = len(columns), self.starts[0][-1]

    def __getitem__(self, column: int) -> NDArray[Any]:
        arrays, nulls = self.columns[column]
        if nulls is not None:
            return ChunkedMatrix([self.columns[column]]).block(slice(None)).ravel()
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def block(self, rows: slice | Ints) -> Floats:
        """As `Frame.block`."""
        if not isinstance(rows, slice):
            taken: Floats = self.block(slice(rows[0], rows[-1] + 1)).take(rows - rows[0], axis=1)
            return taken
        start, stop, _ = rows.indices(self.shape[1])
        pieces = [
            column.arrays[k][max(0, start - starts[k]) : stop - starts[k]]
            for column, starts in zip(self.columns, self.starts, strict=True)
            for k in range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
        ]
        block = np.concatenate(pieces, dtype=np.float64).reshape(len(self.columns), -1)
        for j, (_, nulls) in enumerate(self.columns):
            if nulls is not None:
                factors = NAN_AT_BITS.take(nulls[start // 8 : stop // 8 + 1], axis=0).ravel()
                block[j] *= factors[start % 8 :][: stop - start]
        return block


def read_table(data: Any) -> tuple[Sequence[Any], ChunkedMatrix | NDArray[Any]] | None:
    """The labels and the (columns, rows) numbers of a data frame. None for anything else, or if it is empty."""
    if is_a(data, "pandas", "DataFrame") and data.columns.is_unique:
        # The public ways to a column build a Series, at ten times the cost. Should this one go, Narwhals takes over.
        labels, columns = data.columns.tolist(), list(getattr(data, "_iter_column_arrays", list)())
        if _lie_row_by_row(columns):
            return labels, data.to_numpy().T
    elif is_a(data, "polars", "DataFrame"):
        labels, columns = data.columns, data.get_columns()
    elif is_a(data, "pyarrow", "Table"):
        labels, columns = data.column_names, data.columns
    else:
        return None
    matrix = read_columns(columns)
    return None if matrix is None else (labels, matrix)


def read_columns(columns: Sequence[Any]) -> ChunkedMatrix | None:
    """None unless there are some, and each is a series of numbers that is not empty."""
    found = []
    for column in columns:
        chunks = _chunks(column)
        if chunks is None or not len(column):
            return None
        found.append(chunks)
    return ChunkedMatrix(found) if found else None


def _chunks(column: Any) -> Chunks | None:
    if isinstance(column, np.ndarray):
        return Chunks([column]) if column.dtype.kind in "fiu" else None
    if is_a(column, "polars", "Series"):
        return _from_polars(column)
    if is_a(column, "pyarrow", "ChunkedArray"):
        return _from_arrow(column)
    if is_a(column, "pandas", "Series"):
        return _chunks(column.values)
    if is_a(column, "pandas.arrays", "ArrowExtensionArray"):
        return _from_arrow(column.__arrow_array__())
    if is_a(column, "pandas.api.extensions", "ExtensionArray") and column.dtype.kind in "fiu":
        return _chunks(np.asarray(column))
    return None


def _from_polars(series: Any) -> Chunks | None:
    import pyarrow as pa

    dtype = series.dtype
    if not (dtype.is_float() or dtype.is_integer()) or "128" in str(dtype):  # too wide for Arrow and NumPy
        return None
    chunks = series.get_chunks() if series.n_chunks() > 1 else [series]
    if series.has_nulls():
        return _from_arrow(pa.chunked_array([chunk.to_arrow() for chunk in chunks]))
    return Chunks([chunk.to_numpy() for chunk in chunks])


def _from_arrow(column: Any) -> Chunks | None:
    import pyarrow as pa

    kind = column.type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return None
    if not column.null_count:
        return Chunks([chunk.to_numpy() for chunk in column.chunks])
    bare = [pa.Array.from_buffers(kind, len(c), [None, c.buffers()[1]], offset=c.offset) for c in column.chunks]
    nulls = pa.concat_arrays(column.is_null().chunks)  # a copy, and so it starts at its first bit
    return Chunks([chunk.to_numpy() for chunk in bare], np.frombuffer(nulls.buffers()[1], np.uint8))


def _lie_row_by_row(columns: Sequence[Any]) -> bool:
    """Whether they are views of one such array of numbers, which is best read as a whole."""
    return bool(columns) and all(
        isinstance(c, np.ndarray) and c.dtype.kind in "fiu" and not c.flags.contiguous and c.base is columns[0].base
        for c in columns
    )
