"""As much of a long column of numbers or dates as it takes to find suspects in it."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SAMPLED = 10_000  # rows, for the quartiles


class Excerpt(NamedTuple):
    """Some of a column's cells, in order and ending with the last, or else all of them."""

    values: pa.ChunkedArray
    rows: NDArray[np.int64] | None = None  # where they are
    counts: NDArray[np.int64] | None = None  # how many cells each stands for, which is exact for the extremes
    total: float | None = None  # of the whole column

    def row(self, index: int) -> int:
        return index if self.rows is None else int(self.rows[index])

    def times(self, chosen: pa.ChunkedArray) -> int:
        found = chosen if self.counts is None else pa.array(self.counts).filter(chosen)
        return int(pc.sum(found).as_py() or 0)

    def sum(self) -> float:
        return float(pc.sum(self.values).as_py() if self.total is None else self.total)


class ExcerptBuilder:
    """Keeps from each batch its two least and two greatest values, its last, and a thin sample."""

    def __init__(self, height: int) -> None:
        self._stride, self._seen, self._total = max(1, height // SAMPLED), 0, 0.0
        self._parts: list[tuple[pa.Array, NDArray[Any], NDArray[Any]]] = []

    def add(self, column: pa.ChunkedArray) -> None:
        cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        # Dates are suspected by their day.
        numbers = cells if cells.type == pa.float64() else cells.cast(pa.date32(), safe=False).cast(pa.int32())
        values = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
        counts = dict.fromkeys([*range(-self._seen % self._stride, len(values), self._stride), len(values) - 1], 0)
        if cells.null_count < len(cells):
            self._total += pc.sum(numbers).as_py()
            for extreme in (np.fmin.reduce, np.fmax.reduce):
                at_end = values == extreme(values)
                inner = extreme(np.where(at_end, np.nan, values))
                counts.setdefault(int((values == inner).argmax()), 0)
                counts[int(at_end.argmax())] = int(np.count_nonzero(at_end))
        rows = np.array(sorted(counts))
        self._parts.append((cells.take(rows), rows + self._seen, np.array([counts[row] for row in rows])))
        self._seen += len(values)

    def result(self) -> Excerpt:
        values, rows, counts = zip(*self._parts, strict=True)
        return Excerpt(pa.chunked_array(values), np.concatenate(rows), np.concatenate(counts), self._total)
