"""Writing batches of rows as CSV, TSV, Parquet or xlsx."""

import gzip
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, time
from itertools import repeat
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.cells import characters, is_text, matching
from hingefit.cli.tables.names import quoted
from hingefit.cli.terminal import plain
from hingefit.errors import InputError
from hingefit.files import replacing

ColumnBatches = Iterable[Sequence[pa.Array]]
OTHER_FORMATS = re.compile(r".*\.(xls[mb]?|ods|jsonl?|html?|feather|arrow|zip|bz2|xz|zst|(parquet|pq|xlsx)\.gz)")
SHEET_DAY_ZERO = -25_568  # 1899-12-31 in days since 1970, on which a sheet's times of day are read
SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL = 1_048_576, 16_384, 32_767
# Text that a sheet can hold as a number and show as it was written: no leading zero, and at most 15 digits.
SHEET_NUMBER = r"^-?(0|[1-9]\d*)(\.\d*[1-9])?$"
SHEET_DIGITS = 15


def write_table(path: Path | None, names: Sequence[str], batches: ColumnBatches) -> None:
    """Write the rows in the format that the path's ending names, or as CSV to standard output."""
    if path is None:
        sys.stdout.flush()
        _write_delimited(sys.stdout.buffer, ",", names, batches, sys.stdout.isatty())
        sys.stdout.buffer.flush()
        return
    writer = writer_for(path)
    with replacing(path) as scratch:
        writer(scratch, names, batches)


def writer_for(path: Path) -> Callable[[Path, Sequence[str], ColumnBatches], None]:
    """The function that writes the path's format."""
    name = path.name.lower()
    if OTHER_FORMATS.fullmatch(name):
        raise InputError(
            f"Cannot write {quoted(path)}: the formats are .csv, .tsv, either with .gz, .parquet and .xlsx."
        )
    if name.endswith((".parquet", ".pq")):
        return _write_parquet
    if name.endswith(".xlsx"):
        return _write_workbook

    def write(scratch: Path, names: Sequence[str], batches: ColumnBatches) -> None:
        with gzip.open(scratch, "wb", compresslevel=3) if name.endswith(".gz") else scratch.open("wb") as file:
            _write_delimited(file, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",", names, batches)

    return write


def as_text(column: pa.Array) -> pa.Array:
    """Cells of any type as text. A timestamp is cut to its date, or its second, where nothing is lost."""
    column = _without_day_zero(column)
    if pa.types.is_time(column.type) or (pa.types.is_timestamp(column.type) and column.type.tz is None):
        return pc.replace_substring_regex(column.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, structs and bytes
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())


def _without_day_zero(column: pa.Array) -> pa.Array:
    """A sheet's times of day, which are read with a date, as times again."""
    if not pa.types.is_timestamp(column.type):
        return column
    days = pc.min_max(column.cast(pa.date32(), safe=False).cast(pa.int32())).as_py()
    return column.cast(pa.time64("us"), safe=False) if days["min"] == days["max"] == SHEET_DAY_ZERO else column


def _write_delimited(
    file: IO[bytes] | gzip.GzipFile, sep: str, names: Sequence[str], batches: ColumnBatches, terminal: bool = False
) -> None:
    """Arrow's own writer would put every text in quotes."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for number, columns in enumerate(batches):
            lines = _lines(list(pool.map(_cells, columns, repeat(sep))), sep)
            if number == 0:  # only now, so that a failure in the first batch prints nothing
                lines = (sep.join(_cells(pa.array(names), sep).to_pylist()) + "\n").encode() + lines
            file.write(plain(lines.decode()).encode() if terminal else lines)


def _cells(column: pa.Array, sep: str) -> pa.Array:
    """As text, in quotes where they are needed."""
    text = as_text(column).fill_null("")
    written = characters(text)
    if not any(special.encode() in written for special in (sep, '"', "\n", "\r")):
        return text
    escaped = pc.replace_substring(text, '"', '""') if b'"' in written else text
    return pc.if_else(matching(text, f'[{sep}"\r\n]'), pc.binary_join_element_wise('"', escaped, '"', ""), text)


def _lines(cells: list[pa.Array], sep: str) -> bytes:
    ended = pc.binary_join_element_wise(cells[-1], "", "\n")
    return characters(pc.binary_join_element_wise(*cells[:-1], ended, sep))


def _write_parquet(path: Path, names: Sequence[str], batches: ColumnBatches) -> None:
    import pyarrow.parquet as pq

    rows = (pa.record_batch(list(columns), names=list(names)) for columns in batches)
    first = next(rows)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write(first)
        for batch in rows:
            writer.write(batch)


def _write_workbook(path: Path, names: Sequence[str], batches: ColumnBatches) -> None:
    import xlsxwriter

    settings = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True, "tmpdir": path.parent}
    with xlsxwriter.Workbook(path, settings) as book:
        sheet = book.add_worksheet()
        forms = ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss")
        day, moment, clock = (book.add_format({"num_format": form}) for form in forms)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(names) - 1, 14)

        def write(row: int, values: Iterable[object]) -> None:
            if row >= SHEET_ROWS or len(names) > SHEET_COLUMNS:
                raise InputError(f"A sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} cells. Write CSV or Parquet.")
            for j, value in enumerate(values):
                if isinstance(value, str):
                    if len(value) > SHEET_CELL:
                        raise InputError(f"A cell of {quoted(names[j])} is too long for a sheet. Write CSV or Parquet.")
                    sheet.write_string(row, j, value)  # never a formula or a link
                elif isinstance(value, date) and value.year >= 1900:
                    sheet.write_datetime(row, j, value, moment if str(value)[11:].strip("0:") else day)
                elif isinstance(value, time):
                    sheet.write_datetime(row, j, value, clock)
                elif isinstance(value, float | bool) or (isinstance(value, int) and abs(value) < 10**SHEET_DIGITS):
                    sheet.write(row, j, value)
                elif value is not None:
                    sheet.write_string(row, j, str(value))

        write(0, names)
        rows = (row for columns in batches for row in zip(*map(_sheet_values, columns), strict=True))
        for number, row in enumerate(rows, 1):
            write(number, row)


def _sheet_values(column: pa.Array) -> list[object]:
    column = _without_day_zero(column)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    cells = column.to_pylist()
    if not is_text(column):
        return list(cells)
    numbers = matching(column, SHEET_NUMBER)
    return [float(c) if number and len(c) <= SHEET_DIGITS else c for c, number in zip(cells, numbers, strict=True)]
