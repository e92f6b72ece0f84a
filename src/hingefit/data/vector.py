"""One column of a user's data, from any container, as numbers."""

import datetime
import decimal
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import MICROSECONDS_PER_DAY, Floats, Kind, Level, label, quoted
from hingefit.errors import InputError

MAX_LEVELS = 50_000  # more than there are US postcodes; bin codes are 16 bits wide
HOLDS = {"number": "numbers", "category": "text or levels", "date": "dates"}  # each kind, in a message


class Vector(NamedTuple):
    """Values of any numeric dtype. NaN is a gap, except in a category, whose values index `levels`."""

    values: NDArray[Any]
    kind: Kind = "number"
    levels: tuple[Level, ...] = ()

    def take(self, rows: Any) -> "Vector":
        return self._replace(values=self.values[rows])


def from_series(series: "nw.Series[Any]", name: str) -> Vector:
    """A column of a data frame. Plain numbers are not copied."""
    dtype, native = series.dtype, series.to_native()
    if dtype.is_nested():
        raise InputError(f"Column {quoted(name)} holds lists or records. Give each value a column of its own.")
    if dtype in (nw.Int128, nw.UInt128):  # which NumPy lacks
        series = series.cast(nw.Float64)
    is_pandas = series.implementation.is_pandas_like()
    if is_pandas and native.dtype.name == "category" and native.dtype.categories.dtype == object:
        return _from_codes(native.cat.codes.to_numpy(), native.dtype.categories)  # Arrow would refuse mixed types
    # Narwhals names a pandas object column after its first cells, but later ones may be anything.
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean) and not (is_pandas and native.dtype == object):
        return _from_arrow(series.to_arrow())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return from_array(series.to_numpy(), name)


def from_array(values: NDArray[Any], name: str) -> Vector:
    """A one-dimensional NumPy array."""
    if np.ma.is_masked(values):
        return _from_objects(values.tolist(), name)
    values = np.asarray(values)
    match values.dtype.kind:
        case "f" | "i" | "u":
            return Vector(values)
        case "b":
            return Vector(values.view(np.uint8), "category", (False, True))
        case "M":
            return Vector(_days(values.astype("datetime64[us]")), "date")
        case "m":
            return Vector(_days(values.astype("timedelta64[us]")))
        case "c":
            raise InputError(f"Complex data not supported: column {quoted(name)} holds complex numbers.")
    return _from_objects((values.astype(str) if values.dtype.kind == "S" else values).tolist(), name)


def as_category(vector: Vector, name: str) -> Vector:
    """Numbers or dates as levels."""
    if vector.kind == "category":
        return vector
    distinct, codes = np.unique(vector.values, return_inverse=True)
    if np.isinf(distinct).any():
        raise InputError(f"Column {quoted(name)} holds infinity.")
    levels = [None if v != v else _date_label(v) if vector.kind == "date" else v for v in distinct.tolist()]
    return Vector(codes, "category", tuple(levels))


def used_levels(vector: Vector) -> list[Level]:
    """The levels that occur."""
    counts = np.bincount(vector.values, minlength=len(vector.levels))
    return [level for level, count in zip(vector.levels, counts, strict=True) if count]


def sort_levels(levels: Iterable[Level], name: str) -> tuple[Level, ...]:
    """Distinct levels in an order that does not depend on the rows: numbers, then text, then the gap."""
    distinct = set(levels)
    if len(distinct) > MAX_LEVELS:
        raise InputError(
            f"Column {quoted(name)} has {len(distinct):,} levels, and the limit is {MAX_LEVELS:,}. "
            "If it is an identifier, leave it out."
        )
    return tuple(sorted(distinct, key=lambda level: (level is None, isinstance(level, str), level)))


def recode(vector: Vector, levels: tuple[Level, ...]) -> Floats:
    """Each row's index into `levels`, or NaN where its level is not among them."""
    index: dict[Level, int] = {label(level): code for code, level in enumerate(levels) if level is not None}
    index |= {level: code for code, level in enumerate(levels)}
    codes = [index.get(level, np.nan if level is None else index.get(label(level), np.nan)) for level in vector.levels]
    recoded: Floats = np.array(codes, dtype=float)[vector.values]
    return recoded


def _from_arrow(array: Any) -> Vector:
    import pyarrow as pa

    array = array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return _from_codes(array.indices.cast(pa.int32()).fill_null(-1).to_numpy(), array.dictionary.to_pylist())


def _from_codes(codes: NDArray[Any], distinct: Iterable[Any]) -> Vector:
    """A code of -1 is a gap."""
    levels = [cell if isinstance(cell, Level) else str(cell) for cell in map(_plain, distinct)]
    return Vector(np.add(codes, 1, dtype=np.intp), "category", (None, *levels))


def _from_objects(cells: list[Any], name: str) -> Vector:
    index: dict[Any, int] = {}
    try:
        codes = np.array([index.setdefault(cell, len(index)) for cell in cells], dtype=np.intp)
    except TypeError as error:
        raise TypeError(f"Column {quoted(name)}: every argument must be a string or a number ({error}).") from None
    distinct = [_plain(cell) for cell in index]
    present = [cell for cell in distinct if cell is not None]
    if present and all(isinstance(cell, bool) for cell in present):
        return Vector(codes, "category", tuple(distinct))
    if all(isinstance(cell, int | float) for cell in present):
        return Vector(np.array(distinct, dtype=float)[codes])
    if all(isinstance(cell, str) for cell in present):
        return Vector(codes, "category", tuple(distinct))
    if all(isinstance(cell, datetime.date | np.datetime64) for cell in present):
        return from_array(np.array(distinct, dtype="datetime64[us]")[codes], name)
    if all(isinstance(cell, datetime.timedelta) for cell in present):
        return from_array(np.array(distinct, dtype="timedelta64[us]")[codes], name)
    odd = next(k for k, cell in enumerate(distinct) if not isinstance(cell, int | float | None))
    raise InputError(
        f"Column {quoted(name)} must hold only numbers, only text or only dates, but has {quoted(distinct[odd])} "
        f"in row {np.argmax(codes == odd)} (counting from 0). Fix that value, or convert the column to text."
    )


def _plain(cell: Any) -> Any:
    """A cell as a built-in value, with None for every spelling of a gap."""
    if cell is None or type(cell).__name__ == "NAType" or cell != cell:
        return None
    if type(cell).__name__ == "Period":  # a pandas month or quarter counts from its first moment
        return cell.start_time
    if isinstance(cell, datetime.datetime) and cell.tzinfo:
        return cell.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(cell, np.bool_ | np.number | np.str_):
        return cell.item()
    if isinstance(cell, decimal.Decimal | numbers.Real) and not isinstance(cell, int):
        return float(cell)
    return cell


def _days(moments: NDArray[Any]) -> Floats:
    return np.where(np.isnat(moments), np.nan, moments.view(np.int64) / MICROSECONDS_PER_DAY)


def _date_label(days: float) -> str:
    return str(np.datetime_as_string(np.datetime64(round(days * 86_400), "s"), unit="auto"))
