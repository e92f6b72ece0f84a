"""A user's table: surveyed once when opened, then read as typed columns, whole or a batch at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from hingefit.cli.tables import dates, kinds, values
from hingefit.cli.tables.cells import Cells
from hingefit.cli.tables.columns import TYPES, ColumnReader
from hingefit.cli.tables.names import find, folded, quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.source import Source, open_source
from hingefit.cli.tables.survey import Survey
from hingefit.data.column import Column, Kind, label
from hingefit.errors import InputError

HELD_BYTES = 1 << 30  # keeping the surveyed cells saves splitting the file again


@contextmanager
def open_table(
    path: Path, options: ReadOptions, categorical: Sequence[str] = (), hold: int = HELD_BYTES
) -> Iterator["Table"]:
    """The table in a file, a folder or `-`. Its cells stay in memory only if they fit in `hold` bytes."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {quoted(options.decimal)}.")
    if options.date_format:
        dates.order_of(options.date_format)
    with open_source(path, options) as source, ThreadPoolExecutor(pa.cpu_count()) as pool:
        yield Table(source, options, categorical, pool, hold)


class Table:
    """Rows under named columns. A fault in a column is raised only if that column is asked for."""

    def __init__(
        self, source: Source, options: ReadOptions, categorical: Sequence[str], pool: Executor, budget: int
    ) -> None:
        self.source, self.options, self.pool = source, options, pool
        self.label, self.notes = source.label, source.notes
        self._position = {name: j for j, name in enumerate(source.names)}
        self._categorical = {find(name, source.names, self.label) for name in categorical}
        self._surveys = {
            name: Survey(
                self._gaps(name),
                options.date_format,
                count_levels=name in self._categorical or bool(kinds.IDENTIFIER.fullmatch(name)),
            )
            for name in source.names
        }
        self.rows = 0
        self._held: list[Cells] = []
        self._converted: set[int] = set()  # the columns whose held cells are no longer all as written
        for cells in source.cells():
            columns = list(pool.map(Survey.add, self._surveys.values(), cells.columns, [cells] * len(cells.columns)))
            self._converted.update(j for j, column in enumerate(columns) if column.type != cells.columns[j].type)
            self.rows += len(cells.numbers)
            budget -= sum(column.nbytes for column in columns)
            self._held = [*self._held, cells._replace(columns=columns)] if budget >= 0 else []
        if not self.rows:
            raise InputError(f"{self.label} has no rows of data.")
        self._check_for_totals()
        self.names = [name for name, given in zip(source.names, source.header, strict=True) if given or self._has(name)]

    def find(self, name: str) -> str:
        """The file's spelling of a column's name."""
        return name if name in self._position else find(name, self.names, self.label)

    def reason_to_leave_out(self, name: str) -> str | None:
        """Why the column is no predictor unless it is asked for, such as `an identifier`."""
        if name in self._categorical:
            return None
        unnamed = name == self.names[0] and self.options.header and not self.source.header[self._position[name]]
        return kinds.reason_to_leave_out(name, self._surveys[name], unnamed)

    def column(self, name: str, kind: Kind | None = None, levels: Sequence[str] = ()) -> ColumnReader:
        """How to read a column: as the kind that its cells show, or as the `kind` and with the `levels` of a model."""
        found = self.find(name)
        survey, others = self._surveys[found], self._surveys.values()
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
            given = pa.array(self.entries(self.options.na, found), pa.string())
            codes = dates.readings(given)["ymd"].drop_null().cast(pa.int64()).to_pylist()
        return ColumnReader(name, self._position[found], kind, survey.gaps - set(levels), codes, spelling, levels)

    def as_trained(self, column: Column) -> ColumnReader:
        """How to read one of a model's columns."""
        return self.column(column.name, column.kind, [label(level) for level in column.levels if level is not None])

    def typed(self, cells: Cells, columns: Sequence[ColumnReader]) -> pa.RecordBatch:
        """Some rows as float64, timestamps and dictionary-encoded strings, with null for a gap."""
        return pa.record_batch(list(self.pool.map(lambda column: column.read(cells), columns)), _schema(columns))

    def batches(self, columns: Sequence[ColumnReader]) -> Iterator[pa.RecordBatch]:
        """All rows, typed. Each batch has its own dictionaries."""
        as_written = any(column.kind == "category" and column.position in self._converted for column in columns)
        held = [] if as_written else self._held
        return (self.typed(cells, columns) for cells in held or self.source.cells())

    def read(self, columns: Sequence[ColumnReader]) -> pa.Table:
        """All rows, typed, in memory."""
        return pa.Table.from_batches(self.batches(columns), _schema(columns)).unify_dictionaries()

    def release(self) -> None:
        """Frees the cells that were held. Reading goes back to the file."""
        self._held = []

    def where(self, index: int) -> str:
        """Where the user finds a row, counted from 0 over the whole table."""
        for cells in self._held or self.source.cells():
            if index < len(cells.numbers):
                return cells.where(index)
            index -= len(cells.numbers)
        raise IndexError(index)

    def numbers_in(self, entries: Sequence[str], name: str, decimal: str) -> list[float]:
        """The numbers among a column's entries of --na or --keep, typed with the file's decimal mark or a point."""
        text = pa.array(self.entries(entries, name), pa.string())
        numbers = values.to_numbers(text, decimal).fill_null(values.to_numbers(text, "."))
        return list(numbers.drop_null().to_pylist())

    def entries(self, entries: Sequence[str], name: str) -> list[str]:
        """The values of --na or --keep that apply to a column."""
        found = []
        for entry in entries:
            column, _, value = entry.rpartition("=")
            found += [entry.strip(), *[value.strip()] * (folded(column) == folded(name))]
        return found

    def _gaps(self, name: str) -> frozenset[str]:
        kept = set(self.entries(self.options.keep, name)) - {""}
        return (values.GAPS - kept) | set(self.entries(self.options.na, name))

    def _has(self, name: str) -> bool:
        return bool(+self._surveys[name].counts)

    def _check_for_totals(self) -> None:
        for name, survey in self._surveys.items():
            if survey.total and self.rows > 2 and survey.total.value not in self.entries(self.options.keep, name):
                raise InputError(
                    f"The last row looks like a row of totals: it has {survey.total}. "
                    f"Delete it, or pass --keep {quoted(survey.total.value)} if it is data."
                )


def _schema(columns: Sequence[ColumnReader]) -> pa.Schema:
    return pa.schema([(column.name, TYPES[column.kind]) for column in columns])
