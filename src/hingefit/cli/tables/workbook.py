"""Splitting a workbook's sheet into cells."""

from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.cells import Cells, Part, matching
from hingefit.cli.tables.header import HEAD_ROWS, check_width, first_row, titles_note
from hingefit.cli.tables.names import find, listing, quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.errors import InputError


def open_workbook(path: Path, label: str, options: ReadOptions) -> Part:
    """The sheet that the user names, or else the first visible one that holds a table."""
    try:
        return _open(fastexcel.read_excel(path.read_bytes()), label, options)
    except fastexcel.FastExcelError as error:
        raise InputError(f"{label} is damaged, locked or not a workbook: {str(error).splitlines()[0]}.") from error


def _open(book: fastexcel.ExcelReader, label: str, options: ReadOptions) -> Part:
    name, text = _choose_sheet(book, label, options.sheet)
    notes = []
    if len(book.sheet_names) > 1:
        if options.sheet is None:
            notes.append(f"Read the sheet {quoted(name)}. Choose among {listing(book.sheet_names)} with --sheet.")
        label = f"sheet {quoted(name)} of {label}"
    check_width(text.num_columns, label)

    skip = options.skip or 0
    columns = [column[skip : skip + HEAD_ROWS].fill_null("").to_pylist() for column in text.columns]
    head = list(zip(*columns, strict=True))
    first = first_row(head, options, label)
    start = skip + first + options.header
    header = head[first] if options.header else [""] * text.num_columns
    cells = Cells(_columns(book, name, text, start), np.arange(start, len(text)) + 1, label)
    types = [column.type for column in cells.columns]
    return Part(label, header, types, lambda: iter([cells]), notes + titles_note(head, first, label))


def _choose_sheet(book: fastexcel.ExcelReader, label: str, wanted: str | None) -> tuple[str, pa.RecordBatch]:
    """The sheet's name, and its cells as text."""
    names = book.sheet_names
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1) if str(number) not in names}
        names = [numbered.get(wanted) or find(wanted, names, label, "sheet")]
    seen = []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        seen.append((name, text := sheet.to_arrow()))
        has_digits = any(matching(column, r"^\W*\d").any() for column in text.columns)
        if sheet.visible == "visible" and min(text.shape) > 1 and has_digits:
            return name, text
    if not seen:
        raise InputError(f"{label} has no sheets.")
    return max(seen, key=lambda sheet: len(sheet[1]))


def _columns(book: fastexcel.ExcelReader, name: str, text: pa.RecordBatch, start: int) -> list[pa.Array]:
    """The columns from a row on: typed where all cells have one type, and otherwise text."""
    columns = text[start:].columns
    if start >= len(text):
        return list(columns)
    typed = book.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None).to_arrow().columns
    numbers = None
    for j, (written, column) in enumerate(zip(columns, typed, strict=True)):
        if column.null_count == written.null_count and column.type not in (pa.string(), pa.null()):
            columns[j] = column
        elif (rounded := matching(written, r"^-?(0|\d+\.\d+)$")).any():
            # fastexcel rounds to nine decimals when it makes text of a number.
            numbers = numbers or book.load_sheet(name, header_row=None, skip_rows=start, dtypes="float").to_arrow()
            shown = pc.if_else(rounded, written, None).cast(pa.float64())
            differs = pc.not_equal(shown, numbers[j]).fill_null(False)
            columns[j] = pc.if_else(differs, numbers[j].cast(pa.string()), written)
    return list(columns)
