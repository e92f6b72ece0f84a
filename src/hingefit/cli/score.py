"""The `score` command."""

import math
from pathlib import Path

import numpy as np

from hingefit import metrics
from hingefit.cli import saved
from hingefit.cli.predictor import Predictor
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.suspects import check_suspects
from hingefit.cli.tables.table import open_table
from hingefit.cli.terminal import counted, json_result, note, result, watching
from hingefit.cli.training import check_weights
from hingefit.errors import InputError
from hingefit.explain.document import Table, number


def run(model: Path, data: Path, reading: ReadOptions, target: str | None, weights: str | None, as_json: bool) -> None:
    """Print R² and RMSE over the rows that have both a true value and a prediction."""
    fitted = saved.load(model)
    targets = fitted.estimator.model_.targets
    if len(targets) > 1:
        raise InputError(f'score takes a model of one target, and "{model}" has {len(targets)}.')
    with open_table(data, fitted.reading(reading), hold=0) as table, watching():
        note(*table.notes)
        columns = [table.column(name, "number") for name in (target or targets[0], weights) if name is not None]
        known = table.read(columns)
        check_suspects(table, columns[:1], known.select([0]))
        if weights:
            check_weights(table, weights, known[1])
        predictor = Predictor(fitted.estimator, table)
        predicted = np.concatenate([predictor.predict(cells)[0][:, 0] for cells in table.source.cells()])
    note(*predictor.notes())

    y = np.asarray(known[0])
    w = np.asarray(known[1]) if weights else np.ones(len(y))
    scored = ~np.isnan(y) & ~np.isnan(predicted) & (w > 0)
    wanted = f"{quoted(columns[0].name)}{', a weight' * bool(weights)} and a prediction"
    if not scored.any():
        raise InputError(f"No row of {table.label} has {wanted}.")
    if not scored.all():
        note(f"Scored the {scored.sum():,} of {counted(len(y))} that have {wanted}.")
    y, predicted, w = y[scored], predicted[scored], w[scored]
    r2 = metrics.r2_score(y, predicted, sample_weight=w)
    rmse = math.sqrt(np.average((y - predicted) ** 2, weights=w))
    if math.isnan(r2):
        note("R² is undefined, because the true values are all the same.")
    if as_json:
        json_result({"rows": len(y), "r2": r2, "rmse": rmse})
    else:
        result(Table([], [["Rows", f"{len(y):,}"], ["R²", number(r2)], ["RMSE", number(rmse)]], "<<").text())
