"""Turning a batch of one column's cells into the type that the estimators take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables import dates, values
from hingefit.cli.tables.cells import Cells, blanked, flags, is_date, is_text
from hingefit.cli.tables.names import quoted
from hingefit.data.column import Kind
from hingefit.errors import InputError

TYPES = {"number": pa.float64(), "date": dates.TIMESTAMP, "category": pa.dictionary(pa.int32(), pa.string())}
TO_TRUTH = [(b"1", "^1$", "True"), (b"0", "^0$", "False")]  # as databases save them


@dataclass(frozen=True)
class ColumnReader:
    """How to read a column. Its survey has shown that every cell is a gap or can be read so."""

    name: str
    position: int
    kind: Kind
    gaps: Collection[str]
    codes: Collection[float] = ()  # numbers, or dates in microseconds, that stand for a gap
    spelling: str = ""  # the decimal mark of a number; the order or pattern of a date
    levels: Sequence[str] = ()  # a model's own spellings, which may come from a table that was not read here
    percent: bool = False  # whether its numbers have that sign

    def read(self, cells: Cells) -> pa.Array:
        """The column's values in a batch, with null for a gap."""
        column = cells.columns[self.position]
        if column.null_count == len(column):
            return pa.nulls(len(column), TYPES[self.kind])
        if self.kind == "number":
            return self._numbers(column, cells)
        if self.kind == "date" and is_date(column):
            return self._without_codes(column.cast(dates.TIMESTAMP, safe=False))
        # Text repeats, so each distinct cell is read once.
        encoded = column.cast(pa.string()).dictionary_encode()
        text = values.trimmed(encoded.dictionary, self.gaps)
        if self.kind == "date":
            pattern = None if self.spelling in dates.ORDERS else self.spelling
            return self._without_codes(dates.readings(text, pattern)[self.spelling]).take(encoded.indices)
        levels = values.trimmed(values.to_levels(text), self.gaps)
        if self.levels:
            if set(self.levels) <= {"True", "False"}:
                levels = values.rewritten(levels, TO_TRUTH)
            known = pa.array(self.levels, pa.string())
            exact, alike = pc.index_in(encoded.dictionary, known), pc.index_in(levels, self._known_as_read)
            levels = pc.coalesce(known.take(pc.coalesce(exact, alike)), levels)
        return levels.dictionary_encode().take(encoded.indices)

    @cached_property
    def _known_as_read(self) -> pa.Array:
        return values.to_levels(values.trimmed(pa.array(self.levels, pa.string()), ()))

    def _without_codes(self, moments: pa.Array) -> pa.Array:
        days = pc.floor_temporal(moments, unit="day") if self.codes else moments
        return blanked(moments, flags(pc.is_in(days, pa.array(self.codes, dates.TIMESTAMP))))

    def _numbers(self, column: pa.Array, cells: Cells) -> pa.Array:
        if not is_text(column):
            numbers = column.cast(pa.float64(), safe=False)
        elif (numbers := values.plain_numbers(column, self.spelling)) is None:
            numbers = values.to_numbers(values.trimmed(column, self.gaps), self.spelling)
        numbers = values.without(numbers, self.codes)
        if (infinite := flags(pc.is_inf(numbers))).any():
            row = int(infinite.argmax())
            raise InputError(
                f"Column {quoted(self.name)} has the infinite value {quoted(column[row])} in {cells.where(row)}. "
                f"Fix it, or pass --na={column[row]} if it is a gap."
            )
        return numbers
