"""The training rows of `fit`: in memory if they fit the budget, and else read again whenever they are needed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hingefit.cli.options import Resources, Roles
from hingefit.cli.resources import connected, memory_budget, room_for_cells
from hingefit.cli.tables.columns import ColumnReader
from hingefit.cli.tables.excerpt import ExcerptBuilder
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.suspects import check_excerpt, serial_date_note
from hingefit.cli.tables.table import Table, open_table
from hingefit.cli.terminal import note
from hingefit.cli.training import Training, check_weights, choose_columns, read_columns
from hingefit.data.batches import Batches
from hingefit.errors import InputError

# What a fit in memory holds at its peak: a cell as read, filtered, joined and encoded, and a row's weights in folds.
CELL_BYTES, ROW_BYTES = 36, 64


@contextmanager
def open_training(
    data: Path, roles: Roles, reading: ReadOptions, resources: Resources
) -> Iterator[tuple[Training, str]]:
    """All rows, and the table's label."""
    budget = memory_budget(resources.memory_limit)
    with (
        connected(resources.scheduler) as client,
        open_table(data, reading, roles.categorical, room_for_cells(budget), roles.wanted) as table,
    ):
        columns, blank = choose_columns(table, roles)
        if client is None and table.rows * (CELL_BYTES * len(columns) + ROW_BYTES) <= budget:
            training = read_columns(table, columns, blank)
            table.release()
        elif blank.time or blank.group:
            cause = "it cannot be used with --scheduler" if client else "these need more than --memory-limit allows"
            raise InputError(f"--{blank.held_out} needs all rows in memory, and {cause}.")
        else:
            training = _stream(table, columns, blank, client)
            if client is None:
                table.notes.append(f"The fit needs more than {budget / 1e6:,g} MB of memory, so it uses scratch files.")
        note(*table.notes)
        yield training, table.label


@dataclass(frozen=True)
class Stream:
    """Stands in for an Arrow table."""

    read: Callable[[], Iterator[pa.Table]]
    rows: int
    client: Any
    flawed: bool  # whether any row has a gap or a weight of zero

    def __len__(self) -> int:
        return self.rows

    def select(self, names: Sequence[str]) -> Batches:
        return Batches(self.read, self.client)[names]


class StreamedTraining(Training):
    """Its `data` is a `Stream`, and each batch of that is treated as a whole table would be."""

    @property
    def w(self) -> Any:
        return None if self.weights is None else self.data.select([self.weights])

    def filtered(self, gaps: bool) -> Training:
        if not self.data.flawed:
            return self
        left_out: Counter[str] = Counter()
        for batch in self._batches():
            left_out.update(batch.filtered(gaps).rows_left_out)

        def read() -> Iterator[pa.Table]:
            return (batch.filtered(gaps).data for batch in self._batches())

        data = replace(self.data, read=read, rows=len(self.data) - left_out.total())
        return self._replace(data=data, rows_left_out=self.rows_left_out | left_out)

    def r2(self, estimator: Any) -> float:
        """Merges each batch's weight, mean, sum of squares about that mean, and RSS."""
        parts, origin = [], None
        for batch in self._batches():
            if not len(batch.data):
                continue
            y = np.column_stack(batch.y.columns)
            w = np.ones(len(y)) if batch.w is None else batch.w
            errors = y - estimator.predict(batch.X).reshape(y.shape)
            origin = y[0] if origin is None else origin  # so that a constant has exactly no variance
            mean = np.average(y - origin, axis=0, weights=w)
            parts.append((np.full(len(mean), w.sum()), mean, w @ (y - origin - mean) ** 2, w @ errors**2))
        weights, means, within, rss = np.array(parts).swapaxes(0, 1)
        between = weights * (means - np.average(means, axis=0, weights=weights)) ** 2
        tss = (within + between).sum(axis=0)
        return float(np.mean(1 - rss.sum(axis=0) / tss)) if tss.all() else np.nan

    def leaks(self) -> dict[str, list[str]]:
        """Reads all rows again only if the first batch has a leak."""
        first = next(batch for batch in self._batches() if len(batch.data))
        return super().leaks() if first.leaks() else {}

    def _batches(self) -> Iterator[Training]:
        return (Training(*self)._replace(data=batch, rows_left_out={}) for batch in self.data.read())


def _stream(table: Table, columns: Sequence[ColumnReader], blank: Training, client: Any) -> Training:
    """Makes the checks of `read_columns` in one pass."""

    def read() -> Iterator[pa.Table]:
        return map(pa.table, table.batches(columns))

    builders = {j: ExcerptBuilder(table.rows) for j, column in enumerate(columns) if column.kind != "category"}
    flawed, first = False, 0
    for batch in read():
        list(table.pool.map(ExcerptBuilder.add, builders.values(), batch.select(list(builders)).columns))
        flawed |= any(column.null_count for column in batch.columns)
        if blank.weights:
            check_weights(table, blank.weights, batch[blank.weights], first)
            flawed |= not np.asarray(batch[blank.weights]).all()
        first += len(batch)
    for j, builder in builders.items():
        found = builder.result()
        check_excerpt(table, columns[j], found)
        if columns[j].name in blank.kinds and (remark := serial_date_note(columns[j], found.values)):
            table.notes.append(remark)
    return StreamedTraining(*blank)._replace(data=Stream(read, table.rows, client, flawed))
