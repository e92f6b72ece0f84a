"""A user's table, from any container, handed out in blocks of floats without a copy of the whole."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Column, Floats, Ints, quoted
from hingefit.data.vector import Vector, as_category, from_array, from_series, recode
from hingefit.errors import InputError
from hingefit.kernel import kernel

TRANSPOSED_CELLS = 100_000  # smaller blocks are left to NumPy, which spares small fits a compilation
CACHE_LINE = 8  # floats


class Frame(NamedTuple):
    """Columns as the user gave them."""

    names: list[str] | None  # None where the container has none
    matrix: NDArray[Any] | None  # (columns, rows): a view of a plain numeric array
    vectors: list[Vector]  # otherwise

    @property
    def width(self) -> int:
        return len(self.vectors if self.matrix is None else self.matrix)

    @property
    def height(self) -> int:
        return len(self.vectors[0].values) if self.matrix is None else int(self.matrix.shape[1])

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"

    def vector(self, column: int) -> Vector:
        return self.vectors[column] if self.matrix is None else Vector(self.matrix[column])

    def block(self, rows: slice | Ints) -> Floats:
        """A fresh (columns, rows) array, in the one layout that the kernels are compiled for."""
        if self.matrix is None:
            return np.array([vector.values[rows] for vector in self.vectors], dtype=np.float64)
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


def find_column(names: Sequence[str], key: Any, parameter: str) -> int:
    """The position of a column that a parameter gives by name or by position."""
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names):
        return int(key)
    shown = ", ".join(map(quoted, names[:12])) + (", ..." if len(names) > 12 else "")
    raise InputError(f"{parameter} names the unknown column {quoted(key)}. The columns are {shown}.")


def check_alignment(**inputs: Any) -> None:
    """Refuses pandas inputs whose indexes hold the same labels in different orders."""
    pandas = sys.modules.get("pandas")
    indexes = [(k, v.index) for k, v in inputs.items() if pandas and isinstance(v, pandas.Series | pandas.DataFrame)]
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
    if _is_numeric_pandas(data):  # far cheaper than through Narwhals
        return _named(data.columns.tolist(), [Vector(series.to_numpy()) for _, series in data.items()])
    try:
        native = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"{what} has duplicate column names. {error}") from None
    if isinstance(native, nw.LazyFrame):
        native = native.collect()
    if isinstance(native, nw.Series) and allow_vector:
        named = isinstance(native.name, str) and native.name != ""
        return Frame([native.name] if named else None, None, [from_series(native, native.name if named else what)])
    if isinstance(native, nw.DataFrame):
        _check_shape(native.shape, what)
        return _named(native.columns, [from_series(series, str(series.name)) for series in native.iter_columns()])
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {what} have unequal lengths.") from None
    # NumPy turns numbers into text where a list holds both.
    return _read_array(np.array(data, dtype=object) if array.dtype.kind == "U" else array, what, allow_vector)


def _is_numeric_pandas(data: Any) -> bool:
    if not (pandas := sys.modules.get("pandas")) or not isinstance(data, pandas.DataFrame) or data.empty:
        return False
    return data.columns.is_unique and all(isinstance(d, np.dtype) and d.kind in "fiu" for d in data.dtypes.tolist())


def _named(names: list[Any], vectors: list[Vector]) -> Frame:
    """As in scikit-learn, columns that are only numbered have no names."""
    return Frame([str(name) for name in names] if any(isinstance(name, str) for name in names) else None, None, vectors)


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
    found = {"number": "numbers", "category": "text", "date": "dates"}
    raise InputError(
        f"Column {quoted(column.name)} held {found[column.kind]} in training, but now holds {found[vector.kind]}."
    )
