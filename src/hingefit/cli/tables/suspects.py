"""Numbers that read well but are probably not data: codes for a gap, a row of totals, serial dates."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.columns import ColumnReader
from hingefit.cli.tables.dates import DATE_NAME
from hingefit.cli.tables.excerpt import Excerpt
from hingefit.cli.tables.names import entries_for, quoted
from hingefit.cli.tables.table import Table
from hingefit.errors import InputError

NINES = re.compile(r"-9|-?9{2,}(\.9+)?|-?9{2,}[78]")
ROUND = re.compile(r"-[1-9]0{2,}|[1-9]0{2,}|-?[1-9]e\+\d+")
DATE_CODES = {"0001-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "2099-12-31", "9999-12-31"}
SERIAL_DAYS = (25_569, 54_789)  # 1970 to 2050
VALUES_FOR_TOTALS = 10  # among fewer, one may be the sum of the others by chance


def check_suspects(table: Table, columns: Sequence[ColumnReader], data: pa.Table) -> None:
    """Refuse such numbers in the `columns` of `data`, which is the whole table, unless --keep names them."""
    list(table.pool.map(lambda column: check_excerpt(table, column, Excerpt(data[column.name])), columns))


def check_excerpt(table: Table, column: ColumnReader, excerpt: Excerpt) -> None:
    """The same for one column, of which `excerpt` may hold only the cells that matter."""
    if excerpt.values.null_count == len(excerpt.values):
        return
    if column.kind == "number":
        kept = table.numbers_in(table.options.keep, table.find(column.name), column.spelling)
        _check_codes(table, column.name, excerpt, kept)
        _check_total(table, column.name, excerpt, kept)
    elif column.kind == "date":
        _check_date_codes(table, column.name, excerpt)


def serial_date_note(column: ColumnReader, values: pa.ChunkedArray) -> str | None:
    """A note on numbers that look like a spreadsheet's count of days. They fit as well as dates do."""
    if column.kind != "number" or not DATE_NAME.search(column.name) or values.null_count == len(values):
        return None
    low, high = (extreme.as_py() for extreme in pc.min_max(values).values())
    if not SERIAL_DAYS[0] <= low <= high <= SERIAL_DAYS[1]:
        return None
    return (
        f"Column {quoted(column.name)} is read as numbers, though {low:g} may be a spreadsheet's serial number for a "
        "date. If so, format the column as dates and save the file again."
    )


def _check_codes(table: Table, name: str, excerpt: Excerpt, kept: list[float]) -> None:
    for end in sorted({extreme.as_py() for extreme in pc.min_max(excerpt.values).values()}.difference(kept)):
        if NINES.fullmatch(shown := _shown(end)) or ROUND.fullmatch(shown):
            _check_code(table, name, excerpt, end, shown)


def _shown(number: float) -> str:
    """As it was typed: -999.9 is -999.9000244140625 in a file of single precision."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return f"{float(str(single)) if float(single) == number else number:.15g}"


def _check_date_codes(table: Table, name: str, excerpt: Excerpt) -> None:
    days = excerpt.values.cast(pa.date32(), safe=False)
    for end in pc.min_max(days).values():
        shown = end.cast(pa.string()).as_py()
        if shown in DATE_CODES and shown not in entries_for(table.find(name), table.options.keep):
            _check_code(table, name, excerpt._replace(values=days.cast(pa.int32())), end.value, shown)


def _check_code(table: Table, name: str, excerpt: Excerpt, code: float, shown: str) -> None:
    is_code = pc.equal(excerpt.values, code)
    if (count := excerpt.times(is_code)) < 2:
        return
    rest = excerpt.values.filter(pc.invert(is_code))
    if len(rest) >= 2 and _stands_apart(code, rest):
        raise InputError(
            f"Column {quoted(name)} has {shown} in {count:,} rows, far from its other values, "
            f"first in {table.where(excerpt.row(pc.index(is_code, True).as_py()))}. "
            f"If it is a code for a gap, pass --na={shown}. If it is real, pass --keep={shown}."
        )


def _check_total(table: Table, name: str, excerpt: Excerpt, kept: list[float]) -> None:
    numbers = excerpt.values
    last = numbers[-1].as_py()
    is_sum = last and last not in kept and math.isclose(2 * last, excerpt.sum(), rel_tol=1e-9)
    if is_sum and len(numbers.unique()) >= VALUES_FOR_TOTALS and pc.min(numbers).as_py() >= 0:
        raise InputError(
            f"The last row looks like a row of totals: {table.where(table.rows - 1)} has the sum of the rest of "
            f"{quoted(name)}. Delete it, or pass --keep={last!r} if it is data."
        )


def _stands_apart(code: float, rest: pa.ChunkedArray) -> bool:
    """Whether a column's least or greatest value lies far outside the rest."""
    low, high = (float(extreme.as_py()) for extreme in pc.min_max(rest).values())
    distance = max(low - code, code - high)
    if code <= -99 and low >= 0:  # a measure that is otherwise never negative
        first, third = pc.quantile(rest, [0.25, 0.75]).to_pylist()
        return bool(distance > (third - first) / 2)
    if NINES.fullmatch(_shown(code)):
        return distance > high - low > 0
    return distance > 3 * (high - low) and len(rest.unique()) >= 10  # doses such as 1, 10, 100 and 1000 are real
