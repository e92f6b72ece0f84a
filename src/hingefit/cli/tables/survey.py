"""One pass over a column that gathers what is needed to tell its kind, in memory that does not grow with the rows."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables import dates, values
from hingefit.cli.tables.cells import Cells, Mask, blanked, characters, flags, is_text, matching, present
from hingefit.cli.tables.names import quoted
from hingefit.data.vector import MAX_LEVELS

CODE = r"^0\d{4,}$"  # as in a postcode
FRACTION = r"^-?0?[.,]\d*[1-9]\d*$"  # with no percent sign
NUMBER = ("filled", "number", *(f"not {order}" for order in dates.ORDERS))
DATE = ("filled", "word", *dates.ORDERS)
WITH_UNIT = r"^-?\d[\d.,]* ?[\pL°][\pL°/²³]{0,9}$"
TOTAL = r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt):?$"


class Example(NamedTuple):
    """A cell to show in a message."""

    value: str
    where: str

    def __str__(self) -> str:
        return f"{quoted(self.value)} in {self.where}"


class Survey:
    """Counts of a column's cells by class, and the first example of each.

    A cell that is no gap is `filled`, and then a `number` or a `word`. A number whose marks fit only one convention is
    a `point` or a `comma`, and `grouped` if it is a `comma` with points between its thousands. One that reads two ways
    is a `point?` (4.268) or a `comma?` (4,268). Each way of reading dates is a class too.
    """

    def __init__(self, gaps: frozenset[str], date_format: str | None, count_levels: bool) -> None:
        self.gaps = gaps
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, Example] = {}
        self.signs: dict[str, Example] = {}  # currency and percent
        self.spans: dict[str, tuple[int, int]] = {}  # of the dates, under each reading
        self.levels = pa.array([], pa.string())  # stops growing past MAX_LEVELS
        self.total: Example | None = None  # the last cell, if it is the only one that says "Total"
        self._pattern = None if date_format in dates.ORDERS else date_format
        self._count_levels = count_levels

    def add(self, column: pa.Array, cells: Cells) -> pa.Array:
        """Take in the next batch. Gives it back, converted if it is all plain numbers or all ISO dates."""
        self.total = None
        if column.null_count == len(column):
            return column
        if is_text(column):
            if (converted := self._add_plain(column, cells)) is not None:
                return converted
            text = values.trimmed(column, self.gaps)
            if text.null_count < len(text):
                if not text.equals(column) and (converted := self._add_plain(text, cells)) is not None:
                    return converted
                self._add_text(text, cells)
        elif is_number(column.type) or is_date(column.type):
            self._add_all(NUMBER if is_number(column.type) else DATE, column, cells, column)
        elif pa.types.is_boolean(column.type) or pa.types.is_time(column.type):
            self._add_text(column.cast(pa.string()), cells)
        else:
            self.counts["other"] += len(column)
        return column

    def _add_plain(self, text: pa.Array, cells: Cells) -> pa.Array | None:
        """The quick way, for a batch that Arrow can convert as it stands."""
        if (converted := self._plain_numbers(text, cells)) is not None:
            self._add_all(NUMBER, converted, cells, text)
        elif not self._pattern and (converted := dates.iso_dates(text)) is not None:
            self._add_all(DATE, converted, cells, text)
        return converted

    def _add_all(self, classes: Collection[str], typed: pa.Array, cells: Cells, written: pa.Array) -> None:
        """Take in a batch whose cells are all of the same classes."""
        filled = ~flags(typed.is_null(nan_is_null=True))
        for name in classes:
            self._note(name, filled, written, cells)
        self._add_levels(written)

    def _plain_numbers(self, text: pa.Array, cells: Cells) -> pa.Array | None:
        """The batch as float64, if it is bare numbers whose decimal mark is beyond doubt."""
        decimal = "," if self.counts["comma"] else "."
        if self.signs or (numbers := values.plain_numbers(text, decimal)) is None:
            return None
        if self.counts["point"] or self.counts["comma"]:
            return numbers
        if b"." in characters(text):
            top = text[: values.PROBE]
            sure = matching(top, r"\.") & ~matching(top, values.COMMA)
            self._note("point", sure, top, cells)
            return numbers if sure.any() else None
        if self._pattern and present(dates.readings(text.drop_null()[:1], self._pattern)[self._pattern])[0]:
            return None  # they are dates such as 20240131
        code = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 4))
        self._note("code", flags(code), text, cells)
        return numbers

    def _add_text(self, text: pa.Array, cells: Cells) -> None:
        encoded = text.dictionary_encode()
        distinct, codes = encoded.dictionary, np.asarray(encoded.indices.fill_null(len(encoded.dictionary)))

        def note(name: str, mask: Mask) -> None:
            if mask.any():
                self._note(name, np.append(mask, False)[codes], text, cells)

        digits = values.bare(distinct)
        point, comma = matching(digits, values.POINT), matching(digits, values.COMMA)
        has_point, has_comma = matching(digits, r"\."), matching(digits, ",")
        number = point | comma | matching(digits, values.INFINITY)
        filled = ~matching(distinct, values.GAP_WORDS)
        note("gap word", ~filled)
        note("filled", filled)
        note("number", number)
        note("word", filled & ~number)
        note("point", point & ~comma)
        note("comma", comma & ~point)
        note("grouped", comma & ~point & has_point)
        note("point?", point & comma & has_point)
        note("comma?", point & comma & has_comma)
        note("unit", ~number & matching(distinct, WITH_UNIT))
        note("code", matching(distinct, CODE))
        note("fraction", matching(distinct, FRACTION))
        if number.any() and not digits.equals(distinct):
            signs = pc.extract_regex(blanked(distinct, ~number), f"(?P<sign>{values.SIGN})")
            for sign in set(signs.drop_null().field("sign").unique().to_pylist()) - self.signs.keys():
                row = pc.index(pc.match_substring(text, sign), True).as_py()
                self.signs[sign] = Example(text[row].as_py(), cells.where(row))

        dateless = (number | ~filled).all() and not (self._pattern and (point & comma).any())
        readings = {} if dateless else dates.readings(distinct, self._pattern)
        for name in {*dates.ORDERS, *readings}:
            valid = present(readings[name]) if readings else np.zeros(len(distinct), dtype=bool)
            note(name, valid)
            note(f"not {name}", filled & ~valid)
            if valid.any():
                moments = np.asarray(readings[name].drop_null().cast(pa.int64()))
                ends = (int(moments.min()), int(moments.max()), *self.spans.get(name, ()))
                self.spans[name] = (min(ends), max(ends))
        if readings:
            note("day or month", flags(pc.not_equal(readings["dmy"], readings["mdy"])))

        last = text[-1].as_py()
        if last and re.match(TOTAL, last) and (codes == codes[-1]).sum() == 1 and last not in self.levels.to_pylist():
            self.total = Example(last, cells.where(len(text) - 1))
        self._count_levels = True
        self._add_levels(distinct)

    def _note(self, name: str, mask: Mask, column: pa.Array, cells: Cells) -> None:
        if count := int(np.count_nonzero(mask)):
            self.counts[name] += count
            if name not in self.examples:
                row = int(mask.argmax())
                self.examples[name] = Example(column[row : row + 1].cast(pa.string())[0].as_py(), cells.where(row))

    def _add_levels(self, column: pa.Array) -> None:
        if self._count_levels and len(self.levels) <= MAX_LEVELS:
            self.levels = pa.concat_arrays([self.levels, column.unique().drop_null().cast(pa.string())]).unique()


def is_number(stored: pa.DataType) -> bool:
    """Whether a file's own type for a column is a kind of number."""
    return bool(pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored))


def is_date(stored: pa.DataType) -> bool:
    """Whether a file's own type for a column is a date, with or without a time."""
    return bool(pa.types.is_date(stored) or pa.types.is_timestamp(stored))
