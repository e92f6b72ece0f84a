"""A user's table: surveyed once when opened, then read as typed columns, whole or a batch at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

import pyarrow as pa

from hingefit.cli.tables import dates, kinds, values
from hingefit.cli.tables.cells import Cells
from hingefit.cli.tables.columns import TYPES, ColumnReader
from hingefit.cli.tables.names import entries_for, find, folded, quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.source import Source, open_source
from hingefit.cli.tables.survey import Survey
from hingefit.cli.tables.totals import Ends
from hingefit.data.column import Column, Kind, label
from hingefit.errors import InputError

HELD_BYTES = 1 << 30  # keeping the surveyed cells saves splitting the file again


@contextmanager
def open_table(
    path: Path,
    options: ReadOptions,
    categorical: Sequence[str] = (),
    hold: int = HELD_BYTES,
    wanted: Collection[str] | None = None,
) -> Iterator["Table"]:
    """The table in a file, a folder or `-`. Its cells stay in memory only if they fit in `hold` bytes.

    Naming the `wanted` columns only saves time: the others are surveyed when something needs them.
    """
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {quoted(options.decimal)}.")
    if options.date_format:
        dates.order_of(options.date_format)
    with open_source(path, options) as source, ThreadPoolExecutor(pa.cpu_count()) as pool:
        yield Table(source, options, categorical, pool, hold, wanted)


class Table:
    """Rows under named columns. A fault in a column is raised only if that column is asked for."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        categorical: Sequence[str],
        pool: Executor,
        hold: int,
        wanted: Collection[str] | None,
    ) -> None:
        self.source, self.options, self.pool = source, options, pool
        self.label, self.notes = source.label, source.notes
        self._position = {name: j for j, name in enumerate(source.names)}
        self._categorical = {find(name, source.names, self.label) for name in categorical}
        self._surveys: dict[str, Survey] = {}
        self._held: list[Cells] = []
        self._converted: set[int] = set()  # the columns whose held cells are no longer all as written
        unnamed = {name for name, given in zip(source.names, source.header, strict=True) if not given}
        first = set(map(folded, source.names if wanted is None else [*wanted, *unnamed]))
        ends = self._survey([name for name in source.names if folded(name) in first], hold)
        if not self.rows:
            raise InputError(f"{self.label} has no rows of data.")
        ends.check(source, lambda name: entries_for(name, options.keep))
        self.names = [name for name in source.names if name not in unnamed or self._surveys[name].counts]

    def find(self, name: str) -> str:
        """The file's spelling of a column's name."""
        return name if name in self._position else find(name, self.names, self.label)

    def reason_to_leave_out(self, name: str) -> str | None:
        """Why the column is no predictor unless it is asked for, such as `an identifier`."""
        if name in self._categorical:
            return None
        unnamed = name == self.names[0] and self.options.header and not self.source.header[self._position[name]]
        return kinds.reason_to_leave_out(name, self._survey_of(name), unnamed)

    def has_only_words(self, name: str) -> bool:
        """Whether the column is a category with no number among its levels."""
        counts = self._survey_of(name).counts
        return self.column(name).kind == "category" and counts["word"] > 0 and not counts["number"]

    def column(self, name: str, kind: Kind | None = None, levels: Sequence[str] = ()) -> ColumnReader:
        """How to read a column: as the kind that its cells show, or as the `kind` and with the `levels` of a model."""
        found = self.find(name)
        survey, others = self._survey_of(found), map(self._survey_of, self.source.names)
        if survey.counts["other"]:
            raise InputError(f"Column {quoted(found)} of {self.label} does not hold numbers, text or dates.")
        if kind is None:
            kind = "category" if found in self._categorical else kinds.kind_of(found, survey)
            if kind == "category":
                kinds.check_levels(found, survey)
                levels = ["-"] if "+" in survey.levels.to_pylist() else []
        spelling = ""
        codes: Sequence[float] = ()
        if kind == "number":
            spelling = kinds.decimal_mark(found, survey, others, self.options.decimal, self.source.sep)
            codes = self.numbers_in(self.options.na, found, spelling)
        elif kind == "date":
            spelling = kinds.date_reading(found, survey, others, self.options.date_format)
            given = pa.array(entries_for(found, self.options.na), pa.string())
            codes = dates.readings(given)["ymd"].drop_null().cast(pa.int64()).to_pylist()
        gaps = survey.gaps - set(levels)
        return ColumnReader(name, self._position[found], kind, gaps, codes, spelling, levels, "%" in survey.signs)

    def as_trained(self, column: Column) -> ColumnReader:
        """How to read one of a model's columns."""
        return self.column(column.name, column.kind, [label(level) for level in column.levels if level is not None])

    def typed(self, cells: Cells, columns: Sequence[ColumnReader]) -> pa.RecordBatch:
        """Some rows as float64, timestamps and dictionary-encoded strings, with null for a gap."""
        return pa.record_batch(list(self.pool.map(lambda column: column.read(cells), columns)), _schema(columns))

    def cells(self, columns: Sequence[ColumnReader]) -> Iterable[Cells]:
        """All rows, with at least what the `columns` need."""
        as_written = any(column.kind == "category" and column.position in self._converted for column in columns)
        return self._held if self._held and not as_written else self.source.cells()

    def batches(self, columns: Sequence[ColumnReader]) -> Iterator[pa.RecordBatch]:
        """All rows, typed. Each batch has its own dictionaries."""
        return (self.typed(cells, columns) for cells in self.cells(columns))

    def read(self, columns: Sequence[ColumnReader]) -> pa.Table:
        """All rows, typed, in memory."""
        return pa.Table.from_batches(self.batches(columns), _schema(columns)).unify_dictionaries()

    def release(self) -> None:
        """Frees the cells that were held. Reading goes back to the file."""
        self._held = []

    def where(self, index: int) -> str:
        """Where the user finds a row, counted from 0 over the whole table."""
        for cells in self.cells([]):
            if index < len(cells.numbers):
                return cells.where(index)
            index -= len(cells.numbers)
        raise IndexError(index)

    def numbers_in(self, entries: Sequence[str], name: str, decimal: str) -> list[float]:
        """The numbers among a column's entries of --na or --keep, typed with the file's decimal mark or a point."""
        text = pa.array(entries_for(name, entries), pa.string())
        numbers = values.to_numbers(text, decimal).fill_null(values.to_numbers(text, ".")).drop_null()
        single = pa.float32() in self.source.types(self._position[name])  # which holds -999.9 only roughly
        return [*numbers.to_pylist(), *(numbers.cast(pa.float32()).to_pylist() if single else [])]

    def _survey(self, names: list[str], hold: int) -> Ends:
        """One pass for these columns. Keeps their cells, in place of any others, if they fit in `hold` bytes."""
        surveys = {self._position[name]: self._new_survey(name) for name in names}
        ends = Ends()
        self.rows = 0
        self.release()
        for cells in self.source.cells():
            ends.add(cells)
            self.rows += len(cells.numbers)
            written = [cells.columns[j] for j in surveys]
            columns = [pa.nulls(len(cells.numbers))] * len(cells.columns)
            for j, column in zip(
                surveys, self.pool.map(Survey.add, surveys.values(), written, repeat(cells)), strict=True
            ):
                columns[j] = column
                hold -= column.nbytes
                if column.type != cells.columns[j].type:
                    self._converted.add(j)
            hold -= cells.numbers.nbytes
            if hold >= 0:
                self._held.append(cells._replace(columns=columns))
            else:
                self.release()
        self._surveys.update(zip(names, surveys.values(), strict=True))
        return ends

    def _survey_of(self, name: str) -> Survey:
        if name not in self._surveys:
            self._survey([other for other in self.source.names if other not in self._surveys], hold=0)
        return self._surveys[name]

    def _new_survey(self, name: str) -> Survey:
        kept = set(entries_for(name, self.options.keep)) - {""}
        gaps = (values.GAPS - kept) | set(entries_for(name, self.options.na))
        count_levels = name in self._categorical or bool(kinds.IDENTIFIER.fullmatch(name))
        return Survey(name, gaps, self.options.date_format, count_levels)


def _schema(columns: Sequence[ColumnReader]) -> pa.Schema:
    return pa.schema([(column.name, TYPES[column.kind]) for column in columns])
