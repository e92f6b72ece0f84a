"""How far a fit can be trusted: its score on rows that it has not seen, and columns that give the target away."""

import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from hingefit.data.column import Floats
from hingefit.data.dataset import Reading, open_dataset
from hingefit.data.folds import Fold, TimeFolds
from hingefit.data.frame import find_column
from hingefit.errors import InputError
from hingefit.estimators.base import Estimator, listed
from hingefit.estimators.examples import Examples, read_examples, tuning_folds
from hingefit.estimators.scores import Scores, class_scores, deviance_scores, regression_scores
from hingefit.linear.leaks import find_leak


class Fitted(NamedTuple):
    """Any model, fitted to one fold's training rows."""

    predict: Callable[[Examples], Floats]  # (rows, targets), or (rows, classes of the training rows)
    size: int  # terms beside the constant, or leaves
    interval: Callable[[Examples, float], Floats] | None = None


Learner = Callable[[Examples], Fitted]


class Trial(NamedTuple):
    """One model on one fold's held-out rows."""

    test: Examples
    predicted: Floats  # (rows, targets or classes)
    size: int
    seconds: float  # of the fit
    covered: Floats  # (rows,) whether the interval held the target, or NaN without one


def validate(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, *, cv: Any = None, groups: Any = None, time: Any = None
) -> Scores:
    """A hingefit estimator's scores over all held-out rows. Each fold fits and tunes a copy from the start.

    Gives rows, folds and r2; then rmse for one target, log_loss and accuracy for classes, and deviance_explained
    under another loss. `cv`, `groups` and `time` are as in `compare`.
    """
    if not isinstance(estimator, Estimator):
        raise InputError(f"validate takes a hingefit estimator, such as MARSRegressor(), but was given {estimator!r}.")
    given = estimator.get_params()
    frequency, classify = given["weight_kind"] == "frequency", is_classifier(estimator)
    reading = Reading(True, listed(given["categorical"]), frequency, classify, estimator._allow_vector, given["n_jobs"])
    examples, folds = read_examples(X, y, sample_weight, reading, cv, groups, time)
    trials = [try_fold(learner(estimator), examples, fold) for fold in folds]
    scores = {"rows": sum(len(trial.test.w) for trial in trials), "folds": len(folds)} | pooled(trials)
    if "loss" not in given:
        return scores
    exposure = None
    if given["exposure"] is not None:
        j = find_column([column.name for column in examples.columns], given["exposure"], "exposure")
        exposure = np.concatenate([trial.test.x[:, j] for trial in trials])
    true, predicted, w = _joined(trials)
    return scores | deviance_scores(true[:, 0], predicted[:, 0], w, given["loss"], given["quantile"], exposure)


def find_leaks(X: Any, y: Any, *, classify: bool = False) -> dict[str, list[str]]:
    """For each target that is exactly a linear sum of at most eight columns, their names."""
    with open_dataset(X, y, None, Reading(gaps=True, classify=classify)) as dataset:
        found: list[list[str]] = []
        for output in range(len(dataset.classes) if len(dataset.classes) > 2 else len(dataset.targets)):
            found.append(list(find_leak(dataset.rows, dataset.columns, output)))
            if classify and not found[-1]:
                return {}
    if classify:
        found = [list(dict.fromkeys(name for names in found for name in names))]
    return {target: names for target, names in zip(dataset.targets, found, strict=True) if names}


def fit_within(estimator: Any, X: Any, y: Any, weights: Any, time: Any = None, groups: Any = None) -> Any:
    """Fits the estimator. Unless it has a splitter of its own, its tuning follows `time` or keeps `groups` whole."""
    cv, groups = tuning_folds(time, groups)
    if groups is None or not hasattr(estimator, "cv") or isinstance(estimator.cv, str):
        return estimator.fit(X, y, weights)
    if cv and isinstance(estimator.cv, Integral | None):
        estimator.set_params(cv=cv if estimator.cv is None else TimeFolds(int(estimator.cv)))
    return estimator.fit(X, y, weights, groups)


def learner(estimator: Any) -> Learner:
    """Fits copies of a hingefit estimator."""
    takes_gaps = get_tags(estimator).input_tags.allow_nan
    # A simple regression has no room for columns that mark gaps, and nor has a list with a degree for each column.
    marked = not (estimator._allow_vector or np.ndim(getattr(estimator, "degree", 1)))

    def learn(train: Examples) -> Fitted:
        def prepared(rows: Examples) -> Examples:
            return rows if takes_gaps else rows.filled(train, marked=marked)

        ready = prepared(train)
        model = clone(estimator).set_params(categorical=ready.categorical)
        fit_within(model, ready.table, train.y, train.w, train.time, train.groups)
        predict = model.predict_proba if train.classes else model.predict

        def interval(rows: Examples, level: float) -> Floats:
            return model.predict_interval(prepared(rows).table, level)  # type: ignore[no-any-return]

        return Fitted(
            lambda rows: predict(prepared(rows).table).reshape(len(rows.w), -1),
            len(model.terms_),
            interval if hasattr(model, "predict_interval") else None,
        )

    return learn


def constant(train: Examples) -> Fitted:
    """The mean, or each class's share."""
    values = train.y[:, None] == np.unique(train.y) if train.classes else train.y
    mean = np.average(values, axis=0, weights=train.w)
    return Fitted(lambda rows: np.tile(mean, (len(rows.w), 1)), 0)


def try_fold(learn: Learner, examples: Examples, fold: Fold, level: float | None = None) -> Trial:
    """Fits on the fold's training rows and predicts the others, with intervals at `level`."""
    train, test = examples.split(fold)
    # What a fold's model warns of, such as a level that it has not seen, shows in its score.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        start = perf_counter()
        fitted = constant(train) if train.classes and np.ptp(train.y) == 0 else learn(train)
        seconds = perf_counter() - start
        predicted = fitted.predict(test)
        covered = _covered(fitted, test, level)
    return Trial(
        test, _for_all_classes(predicted, train) if train.classes else predicted, fitted.size, seconds, covered
    )


def pooled(trials: Sequence[Trial]) -> Scores:
    """The scores of the folds' held-out rows, taken together."""
    return class_scores(*_joined(trials)) if trials[0].test.classes else regression_scores(*_joined(trials))


def _joined(trials: Sequence[Trial]) -> tuple[Any, Floats, Floats]:
    y, predicted, w = map(np.concatenate, zip(*((t.test.y, t.predicted, t.test.w) for t in trials), strict=True))
    return y, predicted, w


def _for_all_classes(chances: Floats, train: Examples) -> Floats:
    """A class that the training rows lack gets the chance of one row among them."""
    every = np.full((len(chances), len(train.classes)), 1 / len(train.y))
    every[:, np.unique(train.y)] = chances
    return every / every.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _covered(fitted: Fitted, test: Examples, level: float | None) -> Floats:
    unknown = np.full(len(test.w), np.nan)
    if level is None or fitted.interval is None:
        return unknown
    try:
        low, high = fitted.interval(test, level).T
    except InputError:  # too few rows for this level
        return unknown
    return np.where(np.isnan(low), np.nan, (low <= test.y[:, 0]) & (test.y[:, 0] <= high))
