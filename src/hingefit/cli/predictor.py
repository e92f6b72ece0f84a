"""A saved model applied to a table a batch at a time, with an account of the rows that it cannot vouch for."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hingefit.cli.tables.cells import Cells, Mask
from hingefit.cli.tables.columns import TYPES
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.table import Table
from hingefit.data.column import Column, Floats, label
from hingefit.data.frame import read_frame
from hingefit.estimators.base import check_level
from hingefit.model.model import ConformalIntervals
from hingefit.wording import counted

NO_PREDICTION = "no prediction, since this model has no rule for that"


class Predictor:
    """Reads each column as the kind that it had in training. The table needs only those that the model uses."""

    def __init__(self, estimator: Any, table: Table, level: float | None = None) -> None:
        self._estimator, self._table, self._level = estimator, table, level
        self._model = model = estimator.model_
        used = set(model.used)
        if level is not None:
            check_level(model, level)
            used |= set(model.intervals.spread.used) if isinstance(model.intervals, ConformalIntervals) else set()
        self._used: list[Column] = [column for j, column in enumerate(model.columns) if j in used]
        self._columns = list(map(table.as_trained, self._used))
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
        return any(any(self._doubts(batch)) for batch in self._table.batches(self._columns))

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
        batch, size = self._table.typed(cells, self._columns), len(cells.numbers)
        remarks, possible = np.full(size, "", dtype=object), np.ones(size, dtype=bool)
        for j, remark, outcome, rows in self._doubts(batch):
            remarks[rows] += np.where(remarks[rows] == "", remark, f"; {remark}").astype(object)
            possible &= ~rows | (outcome != NO_PREDICTION)
            row = int(rows.argmax())
            cell = cells.columns[self._columns[j].position][row]
            first = f"{quoted(cell)} in " * cell.is_valid + cells.where(row)
            count, first = self._remarks.get((remark, outcome), (0, first))
            self._remarks[remark, outcome] = (count + int(rows.sum()), first)

        predictions = np.full((size, len(self.names)), np.nan)
        if possible.any():
            given = dict(zip(batch.schema.names, batch.columns, strict=True))
            X = pa.table({c.name: given.get(c.name, pa.nulls(size, TYPES[c.kind])) for c in self._model.columns})
            predictions[possible] = self._run(X if possible.all() else X.filter(possible))
        return predictions, pa.array(remarks, pa.string(), mask=remarks == "")

    def notes(self) -> list[str]:
        """One line for each kind of remark so far."""
        return [
            f"{counted(count, 'row')} with {remark} (first: {first}): {outcome}."
            for (remark, outcome), (count, first) in self._remarks.items()
        ]

    def _run(self, X: pa.Table) -> Floats:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the remarks say it, by the file's lines
            if self._model.classes:
                chances = self._estimator.predict_proba(X)
                return np.column_stack([chances.argmax(axis=1), chances])
            columns = [self._estimator.predict(X).reshape(len(X), -1, 1)]
            if self._level is not None:
                columns.append(self._estimator.predict_interval(X, self._level).reshape(len(X), -1, 2))
        return np.concatenate(columns, axis=2).reshape(len(X), -1)

    def _doubts(self, batch: pa.RecordBatch) -> Iterator[tuple[int, str, str, Mask]]:
        """For each way in which some rows are unlike training: the column, a remark, its outcome, and the rows."""
        if not self._used:
            return
        frame = read_frame(pa.table(batch)).encode(self._used)
        for j, column in enumerate(self._used):
            x, gap = frame.vector(j).values, np.asarray(batch[j].is_null())
            stand_in = NO_PREDICTION if column.fill is None else f"used {quoted(column.show(column.fill))} instead"
            found = [(f"no {column.name}", stand_in, gap & (not column.gaps))]
            if column.kind == "category":
                found.append((f"a new level of {column.name}", stand_in, np.isnan(x) & ~gap))
            elif self._model.exposure is not None and column is self._model.columns[self._model.exposure]:
                found.append((f"a negative {column.name}", NO_PREDICTION, x < 0))
            else:
                span = f"predicted beyond the training range, {column.show(column.low)} to {column.show(column.high)}"
                found.append((f"{column.name} out of range", span, (x < column.low) | (x > column.high)))
            yield from ((j, remark, outcome, rows) for remark, outcome, rows in found if rows.any())
