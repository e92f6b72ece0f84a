"""The `score` command."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hingefit.cli import saved
from hingefit.cli.predictor import Predictor, used_columns
from hingefit.cli.resources import memory_budget, room_for_cells
from hingefit.cli.tables.columns import ColumnReader
from hingefit.cli.tables.names import listing, quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.suspects import check_suspects
from hingefit.cli.tables.table import Table, open_table
from hingefit.cli.terminal import json_text, note, result, watching
from hingefit.cli.training import check_weights
from hingefit.data.column import Floats, label
from hingefit.data.frame import read_frame
from hingefit.data.vector import as_category, recode
from hingefit.errors import InputError
from hingefit.estimators.scores import LEAST_CHANCE, class_scores, deviance_scores, regression_scores
from hingefit.explain import document
from hingefit.model.model import Model
from hingefit.wording import counted

HEADINGS = {
    "r2": "R²",
    "rmse": "RMSE",
    "deviance_explained": "Deviance explained",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
}


def run(
    model: Path, data: Path, reading: ReadOptions, targets: Sequence[str], weights: str | None, as_json: bool
) -> None:
    """Print the scores over the rows that have both true values and a prediction."""
    fitted = saved.load(model)
    estimator: Any = fitted.estimator
    own: Model = estimator.model_
    names = list(targets or own.targets)
    if len(names) != len(own.targets):
        raise InputError(f"The model predicts {listing(own.targets)}. Give one --target for each, in that order.")
    exposure = None if own.exposure is None else own.columns[own.exposure].name
    needed = [*names, *filter(None, [weights]), *(column.name for column in used_columns(own))]
    hold = room_for_cells(memory_budget(None))
    with open_table(data, fitted.reading(reading), hold=hold, wanted=needed) as table, watching():
        note(*table.notes)
        columns = [_target(table, name, own) for name in names]
        known = table.read(columns + [table.column(name, "number") for name in (weights, exposure) if name])
        check_suspects(table, columns, known.select(range(len(names))))
        if weights:
            check_weights(table, weights, known[len(names)])
        predictor = Predictor(estimator, table)
        predicted = np.concatenate([predictor.predict(cells)[0] for cells in table.cells(predictor.readers)])
    note(*predictor.notes())

    y = _codes(known[0], names[0], own)[:, None] if own.classes else np.column_stack(known.columns[: len(names)])
    w = np.asarray(known[len(names)]) if weights else np.ones(len(y))
    scored = ~np.isnan(y).any(axis=1) & ~np.isnan(predicted[:, 0]) & (w > 0)
    wanted = f"{listing(names)}{', a weight' * bool(weights)} and a prediction"
    if not scored.any():
        raise InputError(f"No row of {table.label} has {wanted}.")
    if not scored.all():
        note(f"Scored the {scored.sum():,} of {counted(len(y), 'row')} that have {wanted}.")
    amounts = np.asarray(known.columns[-1])[scored] if exposure else None
    scores = _scores(estimator, y[scored], predicted[scored], w[scored], amounts)
    if math.isnan(scores["r2"]):
        note("R² is undefined, because the true values are all the same.")
    rows = int(scored.sum())
    result(json_text({"rows": rows} | scores) if as_json else _as_text(rows, scores))


def figures(scores: dict[str, Any], digits: int = 4) -> dict[str, str]:
    """Scores as text, under their headings."""
    return {heading: document.number(scores[key], digits) for key, heading in HEADINGS.items() if key in scores}


def _as_text(rows: int, scores: dict[str, Any]) -> str:
    lines = [("Rows", f"{rows:,}"), *figures(scores, 6).items()]
    for name, each in scores.get("targets", {}).items():
        lines += [(f"{heading} of {name}", text) for heading, text in figures(each, 6).items()]
    return document.Table([], lines, "<<").text()


def _scores(estimator: Any, y: Floats, predicted: Floats, w: Floats, exposure: Floats | None) -> dict[str, Any]:
    model = estimator.model_
    if model.classes:
        return class_scores(y[:, 0].astype(int), np.column_stack([predicted[:, 1:], np.zeros(len(y))]), w)
    scores = regression_scores(y, predicted, w)
    if len(model.targets) > 1:
        each = {name: regression_scores(y[:, [k]], predicted[:, [k]], w) for k, name in enumerate(model.targets)}
        return scores | {"targets": each}
    if hasattr(estimator, "loss"):
        scores |= deviance_scores(y[:, 0], predicted[:, 0], w, estimator.loss, estimator.quantile, exposure)
    return scores


def _target(table: Table, name: str, model: Model) -> ColumnReader:
    if any(isinstance(each, str | bool) for each in model.classes):
        return table.column(name, "category", list(map(label, model.classes)))
    return table.column(name, "number")


def _codes(values: pa.ChunkedArray, name: str, model: Model) -> Floats:
    """Each row's index into the classes: one past their end for a new class, and NaN for a gap."""
    codes = recode(as_category(read_frame(values, allow_vector=True).vector(0), name), model.classes)
    if (new := np.isnan(codes) & np.asarray(values.is_valid())).any():
        first = quoted(label(values[int(new.argmax())].as_py()))
        if np.isnan(codes).all():
            classes = listing(list(map(label, model.classes)))
            raise InputError(f"{quoted(name)} holds values such as {first}, but the model's classes are {classes}.")
        note(
            f"{counted(int(new.sum()), 'row')} with a class that the model does not have (first: {first}): "
            f"counted as wrong, with a probability of {LEAST_CHANCE:g}."
        )
    return np.where(new, len(model.classes), codes)
