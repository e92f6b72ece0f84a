"""A user's table, from any container, handed out in blocks of floats without a copy of the whole."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Column, Floats, Ints, quoted
from hingefit.data.containers import as_table, is_a
from hingefit.data.numeric import ChunkedMatrix, read_columns, read_table
from hingefit.data.vector import HOLDS, Vector, as_category, from_array, from_series, recode
from hingefit.errors import InputError
from hingefit.kernel import kernel

TRANSPOSED_CELLS = 100_000  # smaller blocks are left to NumPy, which spares small fits a compilation
CACHE_LINE = 8  # floats


class Frame(NamedTuple):
    """Columns as the user gave them."""

    names: list[str] | None  # None where the container has none
    matrix: NDArray[Any] | ChunkedMatrix | None  # (columns, rows): a view, if all are plain numbers
    vectors: list[Vector]  # otherwise

    @property
    def width(self) -> int:
        return len(self.vectors) if self.matrix is None else int(self.matrix.shape[0])

    @property
    def height(self) -> int:
        return len(self.vectors[0].values) if self.matrix is None else int(self.matrix.shape[1])

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"

    def vector(self, column: int) -> Vector:
        return self.vectors[column] if self.matrix is None else Vector(self.matrix[column])

    def block(self, rows: slice | Ints) -> Floats:
        """A fresh (columns, rows) array, in the one layout that the kernels are compiled for. Positions must rise."""
        if self.matrix is None:
            return np.array([vector.values[rows] for vector in self.vectors], dtype=np.float64)
        if isinstance(self.matrix, ChunkedMatrix):
            return self.matrix.block(rows)
        part = self.matrix[:, rows]
        if part.size < TRANSPOSED_CELLS or part.dtype != np.float64 or not part.flags.fnc:
            return np.array(part, dtype=np.float64, order="C")
        part.flags.writeable = False  # of this view only: one compiled kernel serves read-only inputs too
        block = np.empty(part.shape)
        _transpose(part.T, block)
        return block

    def encode(self, columns: Sequence[Column]) -> "Frame":
        """The frame on the scales of `columns`. A level that they lack becomes NaN."""
        if self.matrix is not None and all(column.kind == "number" for column in columns):
            return self
        return Frame(self.names, None, [_encode(self.vector(j), column) for j, column in enumerate(columns)])


def read_frame(data: Any, what: str = "X", *, allow_vector: bool = False) -> Frame:
    """Reads an array, nested lists, a series, or a pandas, Polars or PyArrow table."""
    frame = _read_array(data, what, allow_vector) if isinstance(data, np.ndarray) else _read(data, what, allow_vector)
    if frame.names and len(set(frame.names)) < len(frame.names):
        twice = Counter(frame.names).most_common(1)[0][0]
        raise InputError(f"{what} has more than one column named {quoted(twice)}.")
    return frame


def column_names(labels: Sequence[Any]) -> list[str] | None:
    """As in scikit-learn, columns that are only numbered have no names."""
    return [str(label) for label in labels] if any(isinstance(label, str) for label in labels) else None


def find_column(names: Sequence[str], key: Any, parameter: str) -> int:
    """The position of a column that a parameter gives by name or by position."""
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names):
        return int(key)
    shown = ", ".join(map(quoted, names[:12])) + (", ..." if len(names) > 12 else "")
    raise InputError(f"{parameter} names the unknown column {quoted(key)}. The columns are {shown}.")


def check_order(names: Sequence[str] | None, expected: Sequence[str] | None, what: str) -> None:
    """Refuses the expected columns in another order. Under other names they are matched by position."""
    if names and expected and list(names) != list(expected) and set(names) == set(expected):
        raise InputError(f"{what} must have its columns in order: {', '.join(map(quoted, expected))}.")


def check_alignment(**inputs: Any) -> None:
    """Refuses pandas inputs whose indexes hold the same labels in different orders."""
    indexes = [(name, data.index) for name, data in inputs.items() if is_a(data, "pandas", "Series", "DataFrame")]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first) and index.isin(first).all() and first.isin(index).all():
            raise InputError(
                f"The index of {name} has the labels of {first_name} in another order, so their rows do not match. "
                f"Use {name}.loc[{first_name}.index], or pass arrays to match rows by position."
            )


@kernel
def _transpose(source: Floats, out: Floats) -> None:
    """Fills a cache line at a time, and so reads the source once. NumPy walks it again for each column."""
    whole = len(source) // CACHE_LINE * CACHE_LINE
    for start in range(0, whole, CACHE_LINE):
        for j in range(len(out)):
            for i in range(CACHE_LINE):
                out[j, np.uint64(start + i)] = source[np.uint64(start + i), j]
    for i in range(whole, len(source)):
        for j in range(len(out)):
            out[j, i] = source[i, j]


def _read(data: Any, what: str, allow_vector: bool) -> Frame:
    if type(data).__module__.startswith("scipy.sparse"):
        raise TypeError(f"{what} is sparse, which is not supported. Convert it with .toarray().")
    data = as_table(data)
    if table := read_table(data):
        labels, matrix = table
        return Frame(column_names(labels), matrix, [])
    if allow_vector and (column := read_columns([data])):
        return Frame(_series_name(data), column, [])
    try:
        native = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"{what} has duplicate column names. {error}") from None
    if isinstance(native, nw.LazyFrame):
        return _read(native.collect().to_native(), what, allow_vector)
    if isinstance(native, nw.Series) and allow_vector:
        names = _series_name(native)
        return Frame(names, None, [from_series(native, names[0] if names else what)])
    if isinstance(native, nw.DataFrame):
        _check_shape(native.shape, what)
        vectors = [from_series(series, str(series.name)) for series in native.iter_columns()]
        return Frame(column_names(native.columns), None, vectors)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {what} have unequal lengths.") from None
    if not array.ndim:
        raise InputError(f"{what} must be an array, a list or a data frame, but is of type {type(data).__name__}.")
    # NumPy turns numbers into text where a list holds both.
    return _read_array(np.array(data, dtype=object) if array.dtype.kind == "U" else array, what, allow_vector)


def _series_name(series: Any) -> list[str] | None:
    name = getattr(series, "name", None)
    return [name] if isinstance(name, str) and name else None


def _read_array(array: NDArray[Any], what: str, allow_vector: bool) -> Frame:
    if array.dtype.names and array.ndim == 1:
        return Frame(list(array.dtype.names), None, [from_array(array[name], name) for name in array.dtype.names])
    if not np.ma.isMaskedArray(array):
        array = np.asarray(array)
    if array.ndim == 1 and allow_vector:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"{what} must have rows and columns, but its shape is {array.shape}. Reshape your data with "
            ".reshape(-1, 1) if it is one column, or .reshape(1, -1) if it is one row."
        )
    _check_shape(array.shape, what)
    if array.dtype.kind in "fiu" and not np.ma.is_masked(array):
        return Frame(None, np.asarray(array).T, [])
    return Frame(None, None, [from_array(v, f"x{j}" if what == "X" else what) for j, v in enumerate(array.T)])


def _check_shape(shape: tuple[int, ...], what: str) -> None:
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(f"{what} is empty: it has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")


def _encode(vector: Vector, column: Column) -> Vector:
    if column.kind == "category":
        return Vector(recode(as_category(vector, column.name), column.levels))
    if vector.kind == column.kind:
        return vector
    if vector.kind == "category" and all(isinstance(level, int | float | None) for level in vector.levels):
        vector = Vector(np.array(vector.levels, dtype=float)[vector.values])
    # A column of nothing but gaps has no kind of its own.
    if vector.kind == column.kind or (vector.kind != "category" and np.isnan(vector.values).all()):
        return vector
    raise InputError(
        f"Column {quoted(column.name)} held {HOLDS[column.kind]} in training, but now holds {HOLDS[vector.kind]}."
    )
