"""A saved model applied to a table a batch at a time, with an account of the rows that it cannot vouch for."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.cells import Cells, Mask
from hingefit.cli.tables.columns import TYPES
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.table import Table
from hingefit.data.column import Column, Floats, label
from hingefit.data.frame import read_frame
from hingefit.errors import InputError
from hingefit.estimators.base import check_level
from hingefit.model.model import ConformalIntervals, Model
from hingefit.wording import counted

NO_PREDICTION = "no prediction, since this model has no rule for that"
FAR = 5  # times the training range: nearer values may be real ones beyond it


def used_columns(model: Model, level: float | None = None) -> list[Column]:
    """Those that predictions need, with intervals at `level` if it is given."""
    used = set(model.used)
    if level is not None:
        check_level(model, level)
        if isinstance(model.intervals, ConformalIntervals):
            used.update(model.intervals.spread.used)
    return [column for j, column in enumerate(model.columns) if j in used]


class Doubt(NamedTuple):
    """One way in which some rows of a batch are unlike training."""

    position: int  # of the column in the file
    remark: str
    outcome: str
    rows: Mask


class Predictor:
    """Reads each column as the kind that it had in training. The table needs only those that the model uses."""

    def __init__(self, estimator: Any, table: Table, level: float | None = None) -> None:
        self._estimator, self._table, self._level = estimator, table, level
        self._model: Model = estimator.model_
        self._used = used_columns(self._model, level)
        self.readers = list(map(table.as_trained, self._used))
        self._remarks: dict[tuple[str, str], tuple[int, str]] = {}  # (remark, outcome) to (rows, first of them)

    @property
    def names(self) -> list[str]:
        """A name for each column of predictions."""
        if self._model.classes:
            return ["prediction", *(f"probability_{label(each)}" for each in self._model.classes)]
        targets = self._model.targets
        ends = ("prediction", "lower", "upper") if self._level is not None else ("prediction",)
        return [end if len(targets) == 1 else f"{end}_{target}" for target in targets for end in ends]

    def has_remarks(self) -> bool:
        """Whether any row of the table will get a remark."""
        return any(any(self._doubts(batch)) for batch in self._table.batches(self.readers))

    def columns(self, predictions: Floats) -> list[pa.Array]:
        """Predictions as they are written."""
        columns = [pa.array(values, from_pandas=True) for values in predictions.T]
        if classes := self._model.classes:
            numeric = all(type(each) in (int, float) for each in classes)
            labels = pa.array([int(label(each)) if numeric else label(each) for each in classes])
            columns[0] = labels.take(columns[0].cast(pa.int64()))
        return columns

    def predict(self, cells: Cells) -> tuple[Floats, pa.Array]:
        """The (rows, names) predictions, NaN where there is none, and each row's remarks. A class is its index."""
        batch, size = self._table.typed(cells, self.readers), len(cells.numbers)
        doubts = list(self._doubts(batch))
        possible = np.ones(size, dtype=bool)
        for doubt in doubts:
            self._count(doubt, cells)
            if doubt.outcome == NO_PREDICTION:
                possible &= ~doubt.rows

        predictions = np.full((size, len(self.names)), np.nan)
        if possible.any():
            given = dict(zip(batch.schema.names, batch.columns, strict=True))
            X = pa.table({c.name: given.get(c.name, pa.nulls(size, TYPES[c.kind])) for c in self._model.columns})
            predictions[possible] = self._run(X if possible.all() else X.filter(possible))
        return predictions, _joined_remarks(doubts, size)

    def notes(self) -> list[str]:
        """One line for each kind of remark so far."""
        return [
            f"{counted(count, 'row')} with {remark} (first: {first}): {outcome}."
            for (remark, outcome), (count, first) in self._remarks.items()
        ]

    def _count(self, doubt: Doubt, cells: Cells) -> None:
        row, column = int(doubt.rows.argmax()), cells.columns[doubt.position]
        first = str(cells.example(column, row)) if column[row].is_valid else cells.where(row)
        count, first = self._remarks.get((doubt.remark, doubt.outcome), (0, first))
        self._remarks[doubt.remark, doubt.outcome] = (count + int(doubt.rows.sum()), first)

    def _run(self, X: pa.Table) -> Floats:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the remarks say it, by the file's lines
            if self._model.classes:
                chances = self._estimator.predict_proba(X)
                return np.column_stack([chances.argmax(axis=1), chances])
            columns = [self._estimator.predict(X).reshape(len(X), -1, 1)]
            if self._level is not None:
                columns.append(self._estimator.predict_interval(X, self._level).reshape(len(X), -1, 2))
        return np.concatenate(columns, axis=2).reshape(len(X), -1)

    def _doubts(self, batch: pa.RecordBatch) -> Iterator[Doubt]:
        if not self._used:
            return
        frame = read_frame(pa.table(batch)).encode(self._used)
        for j, (column, reader) in enumerate(zip(self._used, self.readers, strict=True)):
            x, gap = frame.vector(j).values, np.asarray(batch[j].is_null())
            if reader.percent:
                _check_percentages(column, x[~gap])
            stand_in = NO_PREDICTION if column.fill is None else f"used {quoted(column.show(column.fill))} instead"
            found = [(f"no {column.name}", stand_in, gap & (not column.gaps))]
            if column.kind == "category":
                found.append((f"a new level of {column.name}", stand_in, np.isnan(x) & ~gap))
            elif self._model.exposure is not None and column is self._model.columns[self._model.exposure]:
                found.append((f"a negative {column.name}", NO_PREDICTION, x < 0))
            else:
                span = f"predicted beyond the training range, {column.show(column.low)} to {column.show(column.high)}"
                found.append((f"{column.name} out of range", span, (x < column.low) | (x > column.high)))
            yield from (Doubt(reader.position, remark, outcome, rows) for remark, outcome, rows in found if rows.any())


def _check_percentages(column: Column, x: Floats) -> None:
    """A workbook stores 35% as 0.35, and the CSV that is saved from it reads as 35."""
    reach = max(abs(column.low), abs(column.high))
    if 0 < reach <= 1 and np.count_nonzero(abs(x) > FAR * reach) > len(x) / 2:
        raise InputError(
            f"Column {quoted(column.name)} holds percentages, where 35% is read as 35, but in training it ran from "
            f"{column.show(column.low)} to {column.show(column.high)}. Write it as in training."
        )


def _joined_remarks(doubts: list[Doubt], size: int) -> pa.Array:
    """For each row, its remarks or null."""
    remarks = pa.nulls(size, pa.string())
    for doubt in doubts:
        rows = pa.array(doubt.rows)
        joined = pc.binary_join_element_wise(remarks.filter(rows), doubt.remark, "; ").fill_null(doubt.remark)
        remarks = pc.replace_with_mask(remarks, rows, joined)
    return remarks
