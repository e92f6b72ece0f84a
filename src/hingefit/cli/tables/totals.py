"""Finding a row that sums up the others, by its label."""

import re
from collections import Counter, deque
from collections.abc import Callable, Collection

import pyarrow.compute as pc

from hingefit.cli.tables.cells import Cells, Example, is_text
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.source import Source
from hingefit.errors import InputError

TOTAL = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt):?")
AVERAGE = re.compile(r"(?i)(average|mean|median):?")
LAST_ROWS = 3  # notes may follow the totals
MANY_ROWS = 20  # among fewer, a real level may well occur once, and near an end

Labels = dict[int, Example]  # of one row, by column


class Ends:
    """The labels of totals and averages in a table's first row and in its last few."""

    def __init__(self) -> None:
        self._rows = 0
        self._first: Labels = {}
        self._last: deque[Labels] = deque(maxlen=LAST_ROWS)

    def add(self, cells: Cells) -> None:
        """Take in the next batch."""
        if not self._rows:
            self._first = _labels(cells, 0)
        rows = range(len(cells.numbers))
        self._last.extend(_labels(cells, row) for row in rows[-LAST_ROWS:])
        self._rows += len(rows)

    def check(self, source: Source, kept: Callable[[str], Collection[str]]) -> None:
        """Refuse a label that its column has only once, unless it is among the values `kept` for that column."""
        if self._rows > MANY_ROWS:
            suspects = [item for labels in (*self._last, self._first) for item in labels.items()]
        elif self._rows > 2:
            suspects = [(j, label) for j, label in self._last[-1].items() if TOTAL.fullmatch(label.value)]
        else:
            return
        found = {(j, label.value): label for j, label in suspects if label.value not in kept(source.names[j])}
        counts: Counter[tuple[int, str]] = Counter()
        for cells in source.cells() if found else ():
            for j, word in found:
                if is_text(column := cells.columns[j]):
                    counts[j, word] += pc.equal(pc.utf8_trim_whitespace(column), word).true_count
        for key, label in found.items():
            if counts[key] == 1:
                raise InputError(
                    f"This looks like a row of totals: it has {label}. "
                    f"Delete it, or pass --keep {quoted(label.value)} if it is data."
                )


def _labels(cells: Cells, row: int) -> Labels:
    words = {j: (column[row].as_py() or "").strip() for j, column in enumerate(cells.columns) if is_text(column)}
    return {
        j: Example(word, cells.where(row))
        for j, word in words.items()
        if TOTAL.fullmatch(word) or AVERAGE.fullmatch(word)
    }
