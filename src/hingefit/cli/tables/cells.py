"""A file as rows of cells, before anything is known of what they mean."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.names import quoted

Mask = npt.NDArray[np.bool_]
Batch = TypeVar("Batch")


class Example(NamedTuple):
    """A cell to show in a message."""

    value: str
    where: str

    def __str__(self) -> str:
        return f"{quoted(self.value)} in {self.where}"


class Cells(NamedTuple):
    """Some consecutive rows. A column is text as written, or typed where the format has types. Empty is null."""

    columns: list[pa.Array]
    numbers: npt.NDArray[np.int64]  # of the rows, as an editor or a spreadsheet shows them
    place: str  # follows a number, as in: line 7 of "cars.csv"
    unit: str = "row"

    def where(self, index: int) -> str:
        """Where the user finds a row."""
        return f"{self.unit} {self.numbers[index]} of {self.place}"

    def example(self, column: pa.Array, index: int) -> Example:
        """A filled cell of a column that has these rows."""
        return Example(column[index : index + 1].cast(pa.string())[0].as_py(), self.where(index))

    def without_empty_rows(self) -> "Cells":
        """Rows with nothing in them are layout, except in a single column, where they are gaps."""
        if len(self.columns) == 1:
            return self
        empty = np.ones(len(self.numbers), dtype=bool)
        for column in self.columns:
            empty &= flags(pc.utf8_is_space(column), null=True) if is_text(column) else ~present(column)
            if not empty.any():
                return self
        return self._replace(columns=[column.filter(~empty) for column in self.columns], numbers=self.numbers[~empty])


class Part(NamedTuple):
    """One file or sheet. `read` starts again from the first row each time."""

    label: str
    header: Sequence[str]  # an unnamed column has an empty name
    types: Sequence[pa.DataType]
    read: Callable[[], Iterator[Cells]]
    notes: Sequence[str] = ()
    sep: str | None = None


def one_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def is_text(column: pa.Array) -> bool:
    """Whether the cells are as someone wrote them."""
    return bool(column.type == pa.string())


def is_number(column: pa.Array) -> bool:
    """Whether the file's own type for the cells is a kind of number."""
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def is_date(column: pa.Array) -> bool:
    """Whether the file's own type for the cells is a date, with or without a time."""
    return bool(pa.types.is_date(column.type) or pa.types.is_timestamp(column.type))


def flags(condition: pa.Array, null: bool = False) -> Mask:
    """An Arrow condition as a NumPy mask."""
    return np.asarray(condition.fill_null(null).to_numpy(zero_copy_only=False), dtype=bool)


def present(column: pa.Array) -> Mask:
    """Which cells are not null."""
    return flags(column.is_valid())


def matching(text: pa.Array, pattern: str) -> Mask:
    """Which cells hold a match of the pattern."""
    if text.null_count == len(text):  # which saves compiling the pattern
        return np.zeros(len(text), dtype=bool)
    return flags(pc.match_substring_regex(text, pattern))


def blanked(column: pa.Array, mask: Mask) -> pa.Array:
    """The column with nulls where the mask holds."""
    return pc.if_else(mask, None, column) if mask.any() else column


def characters(text: pa.Array) -> bytes:
    """All the column's text run together: searching it is many times quicker than searching each cell."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, dtype=np.int32)
    return bytes(memoryview(data)[ends[text.offset] : ends[text.offset + len(text)]]) if data else b""
