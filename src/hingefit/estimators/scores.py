"""The figures that say how good predictions are, by the names that results give them."""

from typing import Any

import numpy as np
from sklearn.metrics import d2_pinball_score, d2_tweedie_score

from hingefit.data.column import Floats, Ints
from hingefit.data.frame import check_alignment, check_order, read_frame
from hingefit.metrics import r2_score

Scores = dict[str, float]

LEAST_CHANCE = 1e-15  # keeps the log loss of a certain mistake finite


class MatchedScore:
    """Goes before scikit-learn's mixin, whose `score` pairs rows and targets by position whatever their labels."""

    _model: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or a classifier's accuracy, as in scikit-learn."""
        check_alignment(X=X, y=y, sample_weight=sample_weight)
        if len(self._model.targets) > 1:
            check_order(read_frame(y, "y", allow_vector=True).names, self._model.targets, "y")
        return float(super().score(X, y, sample_weight))  # type: ignore[misc]


def regression_scores(y: Floats, predicted: Floats, w: Floats) -> Scores:
    """Of (rows, targets) values. Several targets have a mean R², and no RMSE because their units differ."""
    r2 = {"r2": r2_score(y, predicted, sample_weight=w)}
    if y.shape[1] > 1:
        return r2
    return r2 | {"rmse": float(np.sqrt(np.average(np.square(y - predicted)[:, 0], weights=w)))}


def class_scores(codes: Ints, chances: Floats, w: Floats) -> Scores:
    """Of (rows, classes) probabilities. R² is the share of deviance explained, against the classes' shares here."""
    loss = -np.average(np.log(np.maximum(chances[np.arange(len(codes)), codes], LEAST_CHANCE)), weights=w)
    totals = np.bincount(codes, w)
    constant = -np.average(np.log(totals[codes] / totals.sum()), weights=w)
    return {
        "r2": float(1 - loss / constant) if constant else np.nan,
        "log_loss": float(loss),
        "accuracy": float(np.average(chances.argmax(axis=1) == codes, weights=w)),
    }


def deviance_scores(
    y: Floats, predicted: Floats, w: Floats, loss: str, quantile: float, exposure: Floats | None
) -> Scores:
    """The share of a loss other than squared error that is explained, against the best constant or constant rate.

    Takes (rows,) values. Huber's loss has a scale of each fit's own, so absolute error stands in for it, as in tuning.
    """
    if loss == "squared_error":
        return {}
    if exposure is not None:
        y, predicted, w = (part[exposure > 0] for part in (y, predicted, w))
        exposure = exposure[exposure > 0]
        y, predicted, w = y / exposure, predicted / exposure, w * exposure
    power = {"poisson": 1, "gamma": 2}.get(loss)
    if len(np.unique(y)) < 2 or (power == 1 and y.min() < 0) or (power == 2 and y.min() <= 0):
        share = np.nan
    elif power:
        share = d2_tweedie_score(y, np.maximum(predicted, 1e-300), sample_weight=w, power=power)
    else:
        share = d2_pinball_score(y, predicted, sample_weight=w, alpha=quantile if loss == "quantile" else 0.5)
    return {"deviance_explained": float(share)}
