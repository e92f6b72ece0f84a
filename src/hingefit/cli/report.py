"""The `report` command, and the report of `fit --report`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import get_tags

from hingefit.cli import saved
from hingefit.cli.large import CELL_BYTES, Stream
from hingefit.cli.options import Reporting
from hingefit.cli.outputs import check_report_output
from hingefit.cli.resources import memory_budget
from hingefit.cli.tables.columns import TYPES, ColumnReader
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.suspects import check_suspects
from hingefit.cli.tables.table import Table, open_table
from hingefit.cli.terminal import note, watching
from hingefit.cli.training import Training, check_weights, order_columns
from hingefit.data.column import label
from hingefit.errors import InputError
from hingefit.model.model import Model
from hingefit.wording import counted

SAMPLED = 50_000  # rows of a table that does not fit in memory


def run(model: Path, data: Path, output: Path, options: Reporting, reading: ReadOptions) -> None:
    """Explain a saved model on the rows that have a target."""
    check_report_output(output, data, model)
    fitted = saved.load(model)
    estimator = fitted.estimator
    if options.target and (count := len(estimator.model_.targets)) > 1:
        raise InputError(f"--target names one column, and {quoted(model)} has {count} targets.")
    with open_table(data, fitted.reading(reading)) as table, watching():
        options = _as_in_the_fit(options, {role: name for role, name in fitted.roles.items() if name in table.names})
        rows = _read(table, estimator.model_, options).filtered(get_tags(estimator).input_tags.allow_nan)
        if not len(rows.data):
            raise InputError(f"No row of {table.label} has {quoted(rows.targets[0])} and all that the model needs.")
        note(*table.notes, rows.describe(table.label))
        write_report(estimator, rows, output, title=options.title, resamples=options.resamples)


def write_report(estimator: Any, rows: Training, output: Path, **options: Any) -> None:
    if isinstance(rows.data, Stream):
        rows = Training(*rows)._replace(data=_sample(rows.data.read(), len(rows.data)))
    estimator.report(rows.X, rows.y, rows.w, path=output, **rows.order, **options)
    note(f"Wrote the report to {quoted(output)}.")


def _as_in_the_fit(options: Reporting, roles: dict[str, str]) -> Reporting:
    """Resampling single rows of a table that was fitted by groups or in time would give intervals too narrow."""
    if not (options.time or options.group):
        options = replace(options, time=roles.get("time"), group=roles.get("group"))
    return replace(options, weights=options.weights or roles.get("weights"))


def _read(table: Table, model: Model, options: Reporting) -> Training:
    """Each column as the kind that it had in training. One that the model does not use may be absent."""
    known = [c for j, c in enumerate(model.columns) if j in model.used or c.name in table.names]
    classes = list(map(label, model.classes))
    names = (options.target,) if options.target else model.targets
    targets = [table.column(name, "category" if classes else "number", classes) for name in names]
    columns = [*targets, *map(table.as_trained, known)]
    columns += [table.column(options.weights, "number")] if options.weights else []
    columns += order_columns(table, options.time, options.group)
    by_name: dict[str, ColumnReader] = {}
    for reader in columns:
        by_name.setdefault(reader.name, reader)  # a predictor that is also the group is read as a predictor
    columns = list(by_name.values())
    if table.rows * CELL_BYTES * len(columns) > memory_budget(None):
        data = _sample(map(pa.table, table.batches(columns)), table.rows)
    else:
        data = table.read(columns)
        check_suspects(table, targets, data.select(list(names)))
        if options.weights:
            check_weights(table, options.weights, data[options.weights])
    for column in model.columns:
        if column.name not in data.schema.names:
            data = data.append_column(column.name, pa.nulls(len(data), TYPES[column.kind]))
    kinds: dict[str, str] = {column.name: column.kind for column in model.columns}
    return Training(data, kinds, names, options.weights, {}, {}, time=options.time, group=options.group)


def _sample(batches: Iterable[pa.Table], rows: int) -> pa.Table:
    rng = np.random.default_rng(0)
    data = pa.concat_tables(batch.filter(rng.random(len(batch)) * rows < SAMPLED) for batch in batches)
    if len(data) < rows:
        note(f"The report shows a sample of {counted(len(data), 'row')}, since all {rows:,} do not fit in memory.")
    return data.unify_dictionaries()
