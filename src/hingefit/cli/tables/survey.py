"""One pass over a column that gathers what is needed to tell its kind, in memory that does not grow with the rows."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables import dates, values
from hingefit.cli.tables.cells import (
    Cells,
    Example,
    Mask,
    blanked,
    characters,
    flags,
    is_date,
    is_number,
    is_text,
    matching,
    present,
)
from hingefit.data.vector import MAX_LEVELS

DATE = ("filled", "word", *dates.ORDERS)  # the classes of a plain date
CODE = r"^0\d{4,}$"  # as in a postcode
FRACTION = r"^-?0?[.,]\d*[1-9]\d*$"  # with no percent sign
WITH_UNIT = r"^-?\d[\d.,]* ?[\pL°][\pL°/²³]{0,9}$"
# How a number or a date may start. Most words fail this one test, and are spared the rest.
MONTH_OR_DAY = "|".join([*(month[:3] for month in dates.MONTHS.split()), dates.WEEKDAYS])
MAY_BE_VALUE = rf"(?i)^[^a-z]*([a-z]{{0,3}}[^a-z]*(\d|[[:^ascii:]]|-$)|inf|{MONTH_OR_DAY})"


class Survey:
    """Counts of a column's cells by class, and the first example of each.

    A cell that is no gap is `filled`, and then a `number` or a `word`. A number whose marks fit only one convention is
    a `point` or a `comma`, and `grouped` if it is a `comma` with points between its thousands. One that reads two ways
    is a `point?` (4.268) or a `comma?` (4,268). Each way of reading dates is a class too.
    """

    def __init__(self, name: str, gaps: frozenset[str], date_format: str | None, count_levels: bool) -> None:
        self.gaps = gaps
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, Example] = {}
        self.signs: dict[str, Example] = {}  # currency and percent
        self.spans: dict[str, tuple[int, int]] = {}  # of the dates, under each reading
        self.levels = pa.array([], pa.string())  # stops growing past MAX_LEVELS
        self._pattern = None if date_format in dates.ORDERS else date_format
        self._readings = (*dates.ORDERS, self._pattern) if self._pattern else dates.ORDERS
        self._number_classes = ("filled", "number", *(f"not {reading}" for reading in self._readings))
        self._named_as_date = bool(dates.DATE_NAME.search(name))
        self._count_levels = count_levels

    def add(self, column: pa.Array, cells: Cells) -> pa.Array:
        """Take in the next batch. Gives it back, converted if it is all plain numbers, or dates beyond doubt."""
        if column.null_count == len(column):
            return column
        if self._has_numbers_for_dates(column):
            self._add_text(values.trimmed(column.cast(pa.string()), self.gaps), cells, numbers_for_dates=True)
        elif is_text(column):
            return self._add_written(column, cells) or column
        elif is_number(column):
            self._add_all(self._number_classes, column, cells, column)
        elif is_date(column):
            self._add_all(DATE, column, cells, column)
        elif pa.types.is_boolean(column.type) or pa.types.is_time(column.type):
            self._add_text(column.cast(pa.string()), cells)
        else:
            self.counts["other"] += len(column)
        return column

    def _has_numbers_for_dates(self, column: pa.Array) -> bool:
        """Whether the batch starts with dates such as 20240131. It takes the user's pattern or the name to say so."""
        if not ((self._pattern or self._named_as_date) and (is_text(column) or is_number(column))):
            return False
        top = values.trimmed(column.drop_null()[: values.PROBE].cast(pa.string()), self.gaps)
        numbers = top.filter(matching(top, r"^\d+(\.\d+)?$"))
        readings = dates.readings(numbers, self._pattern)
        return any(present(moments).any() for moments in readings.values())

    def _add_written(self, column: pa.Array, cells: Cells) -> pa.Array | None:
        """Tries the quickest way first."""
        if (converted := self._add_plain(column, cells)) is not None:
            return converted
        text = values.trimmed(column, self.gaps)
        if text.null_count == len(text):
            return None
        if not text.equals(column) and (converted := self._add_plain(text, cells)) is not None:
            return converted
        return self._add_text(text, cells)

    def _add_plain(self, text: pa.Array, cells: Cells) -> pa.Array | None:
        """The quick way, for a batch that Arrow can convert as it stands."""
        if (converted := self._plain_numbers(text, cells)) is not None:
            self._add_all(self._number_classes, converted, cells, text)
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
        code = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 4))
        self._note("code", flags(code), text, cells)
        return numbers

    def _add_text(self, text: pa.Array, cells: Cells, numbers_for_dates: bool = False) -> pa.Array | None:
        """The thorough way, in which each distinct cell is classed once. Gives dates that read only one way."""
        encoded = text.dictionary_encode()
        distinct = encoded.dictionary
        filled = ~matching(distinct, values.GAP_WORDS)
        candidates = distinct if self._pattern else blanked(distinct, ~matching(distinct, MAY_BE_VALUE))
        classes = {"gap word": ~filled, "filled": filled, "number": np.zeros_like(filled)}
        readings: dict[str, pa.Array] = {}
        if candidates.null_count < len(candidates):
            classes |= _number_classes(candidates)
            self._add_signs(blanked(distinct, ~classes["number"]), text, cells)
            words = candidates if numbers_for_dates else blanked(candidates, classes["number"])
            if words.null_count < len(words):
                readings = dates.readings(words, self._pattern)
                classes |= self._date_classes(readings)
        classes["word"] = filled & ~classes["number"]
        for reading in self._readings:
            classes[f"not {reading}"] = filled & ~classes[reading] if reading in classes else filled

        codes = np.asarray(encoded.indices.fill_null(len(distinct)))
        for name, mask in classes.items():
            if mask.any():
                self._note(name, np.append(mask, False)[codes], text, cells)
        self._count_levels = True
        self._add_levels(distinct)
        complete = [moments for name, moments in readings.items() if not classes[f"not {name}"].any()]
        sure = complete and all(complete[0].equals(other) for other in complete)
        return complete[0].take(encoded.indices) if sure else None

    def _add_signs(self, numbers: pa.Array, text: pa.Array, cells: Cells) -> None:
        """Note each currency or percent sign among the distinct `numbers` of a batch."""
        remains = pc.ascii_trim(numbers, "0123456789.,() ").unique()  # far fewer than the numbers
        signs = pc.extract_regex(remains, f"(?P<sign>{values.SIGN})")
        for sign in signs.drop_null().field("sign").unique().to_pylist():
            if sign not in self.signs:
                row = pc.index(pc.match_substring(text, sign), True).as_py()
                self.signs[sign] = cells.example(text, row)

    def _date_classes(self, readings: dict[str, pa.Array]) -> dict[str, Mask]:
        """Which cells each reading fits. Widens the spans to take them in."""
        for name, moments in readings.items():
            if len(found := np.asarray(moments.drop_null().cast(pa.int64()))):
                ends = (int(found.min()), int(found.max()), *self.spans.get(name, ()))
                self.spans[name] = (min(ends), max(ends))
        doubtful = flags(pc.not_equal(readings["dmy"], readings["mdy"]))
        return {name: present(moments) for name, moments in readings.items()} | {"day or month": doubtful}

    def _note(self, name: str, mask: Mask, column: pa.Array, cells: Cells) -> None:
        if count := int(np.count_nonzero(mask)):
            self.counts[name] += count
            if name not in self.examples:
                self.examples[name] = cells.example(column, int(mask.argmax()))

    def _add_levels(self, column: pa.Array) -> None:
        if self._count_levels and len(self.levels) <= MAX_LEVELS:
            self.levels = pa.concat_arrays([self.levels, column.unique().drop_null().cast(pa.string())]).unique()


def _number_classes(text: pa.Array) -> dict[str, Mask]:
    digits = values.bare(text)
    point, comma = matching(digits, values.POINT), matching(digits, values.COMMA)
    has_point, has_comma = (flags(pc.match_substring(digits, mark)) for mark in ".,")
    number = point | comma | matching(digits, values.INFINITY)
    return {
        "number": number,
        "point": point & ~comma,
        "comma": comma & ~point,
        "grouped": comma & ~point & has_point,
        "point?": point & comma & has_point,
        "comma?": point & comma & has_comma,
        "unit": matching(blanked(text, number), WITH_UNIT),
        "code": matching(text, CODE),
        "fraction": matching(text, FRACTION),
    }
