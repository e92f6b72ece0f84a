"""What `fit` says about how far its model can be trusted: scores on held-out rows, and leaks."""

from typing import Any

import numpy as np
from sklearn.base import clone

from hingefit.cli.large import StreamedTraining
from hingefit.cli.score import figures
from hingefit.cli.tables.names import listing, quoted
from hingefit.cli.terminal import note
from hingefit.cli.training import Training
from hingefit.errors import InputError
from hingefit.estimators.validation import validate
from hingefit.explain.document import Table
from hingefit.explain.tuning import tuning_score

LATEST = 0.2  # of the rows, as many as one of five random folds

HeldOutScores = dict[str, dict[str, Any]]  # by the rows that were held out

HELD_OUT = {
    "random": "random rows",
    "latest": "the latest rows by {}",
    "time": "later rows by {}",
    "group": "whole groups of {}",
}


def held_out_scores(estimator: Any, training: Training, ranked: bool) -> HeldOutScores:
    """Of a fitted estimator. `ranked` says that its predictor was chosen on the same rows."""

    def score(rows: Training = training, **folds: Any) -> dict[str, Any]:
        fresh = clone(estimator)
        if not isinstance(getattr(fresh, "cv", ""), str):
            fresh.set_params(cv=None)  # each fold has as many inner ones as its own rows allow
        return validate(fresh, rows.X, rows.y, rows.w, **folds) | {"used_for_tuning": ranked}

    if name := training.time or training.group:
        return {training.held_out: {"column": name} | score(**training.order)}
    scores = _from_tuning(estimator, training)
    if not (dates := [name for name, kind in training.kinds.items() if kind == "date"]):
        return scores
    try:
        if isinstance(training, StreamedTraining):
            raise InputError("That needs all rows in memory.")
        name = min(dates, key=lambda name: training.data[name].null_count)
        dated = training._replace(data=training.data.filter(training.data[name].is_valid()))
        latest = {"column": name} | score(dated, cv=[_latest(np.asarray(dated.data[name]))])
        return (scores or {"random": score()}) | {"latest": latest}
    except InputError as error:
        note(f"There is no score on the latest rows. {error}")
        return scores


def score_table(scores: HeldOutScores) -> str:
    """Empty where the model's summary says it all."""
    if set(scores) <= {"random"}:
        return ""
    shown = figures([*scores.values()][-1])
    rows = [
        [
            HELD_OUT[kind].format(quoted(found.get("column"))),
            f"{found['rows']:,}",
            *(figures(found).get(heading, "") for heading in shown),
            "(also used for tuning)" * found["used_for_tuning"],
        ]
        for kind, found in scores.items()
    ]
    advice = "To predict later dates, go by the latest rows, and tune for them with --time."
    return Table(["held out", "rows", *shown, ""], rows).text() + f"\n{advice}" * ("latest" in scores)


def leak_notes(leaks: dict[str, list[str]]) -> list[str]:
    """One for each target."""
    return [
        f"Warning: {quoted(target)} follows exactly from {listing(names)}. If that is not known before "
        f"{quoted(target)} is, the scores mislead: leave it out with --drop."
        for target, names in leaks.items()
    ]


def has_other_loss(estimator: Any) -> bool:
    """Whether it is a regressor under a loss other than squared error."""
    return getattr(estimator, "loss", "squared_error") != "squared_error"


def _from_tuning(estimator: Any, training: Training) -> HeldOutScores:
    if not (score := tuning_score(estimator.record_)):
        return {}
    figure = "deviance_explained" if has_other_loss(estimator) else "r2"
    rows = score.rows or len(training.data)
    return {"random": {"rows": rows, "folds": score.folds, figure: score.r2, "used_for_tuning": True}}


def _latest(times: Any) -> tuple[Any, Any]:
    """Indexes to train and test on. Equal times stay together."""
    if len(distinct := np.unique(times)) < 2:
        raise InputError("That needs two different dates.")
    late = times >= max(distinct[1], np.sort(times)[int(len(times) * (1 - LATEST))])
    return np.flatnonzero(~late), np.flatnonzero(late)
