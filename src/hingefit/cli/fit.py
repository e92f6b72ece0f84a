"""The `fit` command."""

from pathlib import Path
from typing import Any

from sklearn.utils import get_tags

import hingefit
from hingefit.cli import saved
from hingefit.cli.held_out import has_other_loss, held_out_scores, leak_notes, score_table
from hingefit.cli.large import open_training
from hingefit.cli.models import as_options, choose_estimator
from hingefit.cli.options import Resources, Roles, Settings
from hingefit.cli.outputs import check_model_output, check_report_output
from hingefit.cli.report import write_report
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.terminal import json_text, note, result, watching
from hingefit.cli.training import Training
from hingefit.errors import InputError
from hingefit.estimators.examples import tuning_folds
from hingefit.estimators.validation import fit_within
from hingefit.explain.document import Table

RANKED = 10  # predictors shown for --model simple


def run(
    data: Path,
    roles: Roles,
    settings: Settings,
    reading: ReadOptions,
    resources: Resources,
    *,
    output: Path | None,
    page: Path | None,
    as_json: bool,
    full: bool,
) -> None:
    """Say what was read, fit, save, and print the model."""
    if output:
        check_model_output(output, data)
    if page:
        check_report_output(page, data, output)

    with open_training(data, roles, reading, resources) as (everything, label), watching():
        estimator = choose_estimator(settings, everything)
        gaps = get_tags(estimator).input_tags.allow_nan
        training, ranking = everything.usable(gaps), {}
        if settings.model == "simple" and len(training.kinds) > 1:
            ranking = _rank(training, estimator)
            training = everything.with_only(next(iter(ranking))).usable(gaps)
        note(training.describe(label))
        leaks = training.leaks()
        note(*leak_notes(leaks))
        try:
            fit_within(estimator, training.X, training.y, training.w, **training.order)
        except InputError as error:
            raise InputError(as_options(str(error))) from None
        scores = held_out_scores(estimator, training, ranked=bool(ranking))
        if as_json:
            found = {"held_out": scores, "leaks": leaks} | ({"ranking": ranking} if ranking else {})
            text = json_text(_as_json(estimator, training, settings) | found)
        else:
            sections = [_ranking_table(ranking), str(estimator.summary(full=full)), score_table(scores)]
            text = "\n\n".join(filter(None, sections))
        if page:
            write_report(estimator, training, page)

    if output:
        saved.save(estimator, reading, output, weights=training.weights, time=training.time, group=training.group)
    result(text)
    if output:
        note(f"Saved the model to {quoted(output)}.")


def _rank(training: Training, estimator: Any) -> dict[str, float]:
    """Each predictor's cross-validated R² on its own, best first, on the rows that all of them have."""
    cv, groups = tuning_folds(**training.order)
    ranking = hingefit.rank_predictors(
        training.X, training.y, training.w, cv=cv, groups=groups, weight_kind=estimator.weight_kind
    )
    return dict(zip(ranking["column"].tolist(), ranking["r2"].tolist(), strict=True))


def _ranking_table(ranking: dict[str, float]) -> str:
    rows = [[name, f"{r2:.4f}"] for name, r2 in ranking.items()]
    return Table(["Predictor alone", "Held-out R²"], rows[:RANKED]).text() if rows else ""


def _as_json(estimator: Any, training: Training, settings: Settings) -> dict[str, Any]:
    record, targets = estimator.record_, training.targets
    report = {
        "model": settings.model,
        "target": targets[0] if len(targets) == 1 else targets,
        "rows": len(training.data),
        "r2": record.r2 if training.classify else training.r2(estimator),
        "columns": training.kinds,
        "rows_left_out": training.rows_left_out,
        "columns_left_out": training.columns_left_out,
    }
    if training.classify:
        return report | {"classes": estimator.model_.classes}
    return report | ({"deviance_explained": record.r2} if has_other_loss(estimator) else {})
