"""Finding the row of column names among a file's first rows."""

import re
from collections.abc import Sequence

from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import MAX_COLUMNS, ReadOptions
from hingefit.cli.tables.values import GAPS
from hingefit.errors import InputError
from hingefit.wording import counted

HEAD_ROWS = 200  # rows in which the header is sought
NUMBER_OR_DATE = re.compile(r"[-+−(]?[$€£¥]?[.,]?\d[-+\d.,/:eETZ' \u00a0]*[%$€£¥)]?")


def is_value(cell: str) -> bool:
    """Whether a cell looks like data, as opposed to a name."""
    return cell in GAPS or bool(NUMBER_OR_DATE.fullmatch(cell))


def check_width(width: int, label: str) -> None:
    """Refuse a table that is too wide."""
    if width > MAX_COLUMNS:
        raise InputError(f"{label} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")


def first_row(head: Sequence[Sequence[str]], options: ReadOptions, label: str) -> int:
    """The index of the header, or of the first row of data under --no-header. Rows above it are titles.

    The data starts at the first well-filled row that holds a value. The header is the fullest row above that one.
    """
    check_width(max(map(len, head), default=0), label)
    rows = {i: {j: cell.strip() for j, cell in enumerate(row) if cell.strip()} for i, row in enumerate(head)}
    rows = {i: row for i, row in rows.items() if row}
    if not rows:
        raise InputError(f"{label} is empty{' after the rows that --skip leaves out' if options.skip else ''}.")
    if options.skip is not None or not options.header:
        return min(rows)

    usual = sorted(map(len, rows.values()))[len(rows) // 2]
    full = [i for i, row in rows.items() if len(row.keys() | {0}) > usual / 2]  # row names need no heading
    valued = [i for i in full if any(map(is_value, rows[i].values()))]
    # A title may hold a value too ("Sales, 2024"), but it is shorter than the names that follow.
    names = next((i for i in full if i not in valued and len(rows[i]) >= usual), -1)
    data = next((i for i in valued if i > names or len(rows[i]) >= usual), len(head))
    below = [rows[i] for i in full if i > data]
    # Names may be numbers too (country, 2019, 2020), which shows in a word that has only values beneath it.
    heads_values = any(
        not is_value(cell) and any(j in row for row in below) and all(is_value(row.get(j, "")) for row in below)
        for j, cell in rows.get(data, {}).items()
    )
    if above := [i for i in full if i < data]:
        header = max(above, key=lambda i: len(rows[i].keys() | {0}))
        if not heads_values or rows[header].keys() | {0} >= rows[data].keys():
            return header
    if heads_values or _are_years([cell for cell in rows[data].values() if is_value(cell)], below):
        return data
    raise InputError(
        f"{label} seems to have no header: its first row is {quoted(', '.join(rows[data].values()))}. "
        "Pass --no-header to call the columns column1, column2 and so on, "
        "or --skip N if the names come after N rows (--skip 0 if these are the names)."
    )


def _are_years(cells: list[str], below: list[dict[int, str]]) -> bool:
    """Whether cells are rising years that appear in no other row, as in a table with a column for each year."""
    others = {cell for row in below for cell in row.values()}
    years = all(re.fullmatch(r"(19|20)\d\d", cell) and cell not in others for cell in cells)
    return years and len(cells) > 2 and cells == sorted(set(cells))


def titles_note(head: Sequence[Sequence[str]], first: int, label: str) -> list[str]:
    """A note on the rows above the header, if they held anything."""
    count = sum(any(cell.strip() for cell in row) for row in head[:first])
    return [f"Passed over {counted(count, 'title row')} above the header of {label}."] if count else []
