"""Numbers that read well but are probably not data: codes for a gap, and an unlabelled row of totals."""

import math
import re

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.columns import Column
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.table import Table
from hingefit.errors import InputError

NINES = re.compile(r"-9|-?9{2,}(\.9+)?|-?9{2,}[78]")
ROUND = re.compile(r"-[1-9]0{2,}|[1-9]0{2,}|-?[1-9]e\+\d+")
ROWS_FOR_TOTALS = 10  # in fewer rows, one may be the sum of the others by chance


def check_suspects(table: Table, columns: list[Column], data: pa.Table) -> None:
    """Refuse such numbers in the `columns` of `data`, which is the whole table, unless --keep names them."""
    sums = []
    for column in columns:
        if column.kind != "number" or data[column.name].null_count == len(data):
            continue
        numbers = data[column.name]
        kept = table.numbers_in(table.options.keep, table.find(column.name), column.spelling)
        for end in {extreme.as_py() for extreme in pc.min_max(numbers).values()}.difference(kept):
            shown = f"{end:.15g}"
            if (NINES.fullmatch(shown) or ROUND.fullmatch(shown)) and _stands_apart(
                end, numbers.drop_null().to_numpy()
            ):
                count, row = pc.sum(pc.equal(numbers, end)), pc.index(numbers, end).as_py()
                raise InputError(
                    f"Column {quoted(column.name)} has {shown} in {count.as_py():,} rows, far from its other values, "
                    f"first in {table.where(row)}. If it is a code for a gap, pass --na={shown}. "
                    f"If it is real, pass --keep={shown}."
                )
        if last := numbers[-1].as_py():
            several = len(data) >= ROWS_FOR_TOTALS and math.isclose(2 * last, pc.sum(numbers).as_py(), rel_tol=1e-9)
            if several and last not in kept and pc.sum(pc.not_equal(numbers, 0)).as_py() >= ROWS_FOR_TOTALS:
                sums.append((column.name, last))
    if sums:
        name, last = sums[0]
        raise InputError(
            f"The last row looks like a row of totals: {table.where(len(data) - 1)} has the sum of the rest of "
            f"{quoted(name)}. Delete it, or pass --keep={last!r} if it is data."
        )


def _stands_apart(code: float, numbers: npt.NDArray[np.float64]) -> bool:
    """Whether a column's least or greatest value is repeated far outside the rest."""
    rest = numbers[numbers != code]
    if len(numbers) - len(rest) < 2 or len(rest) < 2:
        return False
    low, high = float(rest.min()), float(rest.max())
    distance = max(low - code, code - high)
    if code <= -99 and low >= 0:  # a measure that is otherwise never negative
        return bool(distance > np.median(np.abs(rest - np.median(rest))))
    if NINES.fullmatch(f"{code:.15g}"):
        return distance > high - low > 0
    # Doses such as 1, 10, 100 and 1000 are real.
    return distance > 3 * (high - low) and len(np.unique(rest[:10_000])) >= 10
