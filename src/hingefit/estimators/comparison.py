"""Every kind of model on the same rows and folds."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hingefit import progress
from hingefit.data.dataset import Reading
from hingefit.data.frame import read_frame
from hingefit.errors import InputError
from hingefit.estimators import rivals
from hingefit.estimators.base import check_choice, check_number, listed
from hingefit.estimators.examples import check_in_memory, read_examples
from hingefit.estimators.least_squares import MultipleLinearRegression
from hingefit.estimators.mars import MARSClassifier, MARSRegressor
from hingefit.estimators.polynomial import PolynomialRegressionCV
from hingefit.estimators.scores import Scores
from hingefit.estimators.tuned import BaggedMARSRegressor, MARSClassifierCV, MARSRegressorCV
from hingefit.estimators.validation import Learner, Trial, constant, learner, pooled, try_fold
from hingefit.explain.document import Document, Table, Text
from hingefit.wording import counted

# Each figure's heading and format.
SHOWN = {
    "rmse": ("RMSE", "#.4g"),
    "rmse_sd": ("±", "#.2g"),
    "log_loss": ("log loss", ".4f"),
    "log_loss_sd": ("±", ".3f"),
    "accuracy": ("accuracy", ".1%"),
    "r2": ("R²", ".3f"),
    "size": ("size", ".0f"),
    "seconds": ("fit, s", ".3f"),
    "coverage": ("coverage", ".0%"),
}


class Comparison(dict[str, NDArray[Any]]):
    """A table as a dict of columns, with a row for each model. Print it, or pass it to `pandas.DataFrame`."""

    rows: int  # that were held out
    folds: int
    level: float

    def __repr__(self) -> str:
        return repr(self._document())

    def _repr_html_(self) -> str:
        return self._document()._repr_html_()

    def _document(self) -> Document:
        keys = [key for key in SHOWN if key in self]
        cells = [[_cell(value, SHOWN[key][1]) for value in self[key]] for key in keys]
        table = Table(["model", *(SHOWN[key][0] for key in keys)], list(zip(self["model"], *cells, strict=True)))
        last = f"Coverage is the share of rows inside their {self.level * 100:g}% interval."
        return Document(
            table,
            Text(
                f"Scores are over {counted(self.rows, 'held-out row')} in {counted(self.folds, 'fold')}, and ± is "
                "the standard deviation between folds. Models are tuned inside each fold. Size counts terms or leaves. "
                + (last if "coverage" in self else "R² is the share of deviance explained.")
            ),
        )


def compare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
    classify: bool | None = None,
    level: float = 0.9,
    categorical: Any = None,
    weight_kind: str = "precision",
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validates the mean, least squares, MARS and a tree, or their like for classes, on the same rows and folds.

    The columns are model, rmse, rmse_sd, r2, size, seconds and coverage; for classes, log_loss, log_loss_sd and
    accuracy replace RMSE and coverage. Size and seconds are medians over the folds. A model that cannot be fitted has
    NaN, and a warning says why.

    Parameters
    ----------
    cv : a number of folds, a splitter or pairs of (train, test) indexes. By default five, or fewer on tiny tables.
    groups : a value for each row. Whole groups are held out, in tuning too.
    time : a number or date for each row. Later rows are held out, in tuning too.
    classify : by default, whether y holds text or booleans.
    level : of the prediction intervals whose coverage is measured.

    The others are those of `MARSRegressor`.
    """
    check_number("level", level, 0.001, 0.999)
    check_choice("weight_kind", weight_kind, "precision", "frequency")
    check_in_memory(X, "A comparison")
    if classify is None:
        classify = read_frame(y, "y", allow_vector=True).vector(0).kind == "category"
    reading = Reading(True, listed(categorical), weight_kind == "frequency", classify, True, n_jobs)
    examples, folds = read_examples(X, y, sample_weight, reading, cv, groups, time)
    if len(examples.classes) == 1:
        raise InputError("The target has only one class, so there is nothing to compare.")
    if not classify and examples.y.shape[1] > 1:
        raise InputError(f"compare takes one target, but was given {examples.y.shape[1]}.")

    models = (_classifiers if classify else _regressors)({"weight_kind": weight_kind, "n_jobs": n_jobs})
    found: list[Scores] = []
    for name, learn in models.items():
        progress.listener.advance(f"Comparing: {name}", len(found), len(models))
        try:
            found.append(_figures([try_fold(learn, examples, fold, level) for fold in folds]))
        except InputError as error:
            warnings.warn(f'"{name}" has no score. {error}', stacklevel=2)
            found.append({})
    table = Comparison(model=np.array(list(models), dtype=object))
    table.update({key: np.array([row.get(key, np.nan) for row in found]) for key in SHOWN if key in found[0]})
    table.rows = sum(int(fold.times(slice(0, len(examples.w)), True).sum()) for fold in folds)
    table.folds, table.level = len(folds), level
    return table


def _regressors(shared: dict[str, Any]) -> dict[str, Learner]:
    return {
        "mean": constant,
        "simple regression": partial(rivals.best_line, **shared),
        "multiple regression": learner(MultipleLinearRegression(**shared)),
        "polynomial regression": learner(PolynomialRegressionCV(**shared)),
        "MARS, degree 1": learner(MARSRegressor(1, **shared)),
        "MARS, degree 2": learner(MARSRegressor(2, **shared)),
        "tuned MARS": learner(MARSRegressorCV(**shared)),
        "bagged MARS": learner(BaggedMARSRegressor(**shared)),
        "tuned tree": rivals.tuned_tree,
    }


def _classifiers(shared: dict[str, Any]) -> dict[str, Learner]:
    return {
        "commonest class": constant,
        "logistic regression": rivals.logistic,
        "MARS, degree 1": learner(MARSClassifier(1, **shared)),
        "MARS, degree 2": learner(MARSClassifier(2, **shared)),
        "tuned MARS": learner(MARSClassifierCV(**shared)),
        "tuned tree": rivals.tuned_tree,
    }


def _figures(trials: list[Trial]) -> Scores:
    figures = pooled(trials)
    loss = "rmse" if "rmse" in figures else "log_loss"
    figures[f"{loss}_sd"] = float(np.std([pooled([t])[loss] for t in trials], ddof=1)) if len(trials) > 1 else np.nan
    figures["size"] = float(np.median([trial.size for trial in trials]))
    figures["seconds"] = float(np.median([trial.seconds for trial in trials]))  # the first also loads the kernels
    if loss == "rmse":
        covered, w = np.hstack([(trial.covered, trial.test.w) for trial in trials])
        known = ~np.isnan(covered)
        figures["coverage"] = float(np.average(covered[known], weights=w[known])) if known.any() else np.nan
    return figures


def _cell(value: float, spec: str) -> str:
    if np.isnan(value):
        return "-"
    if spec.endswith("g") and 10 ** int(spec[-2]) <= value < 1e15:  # whole numbers read better than exponents
        return f"{value:.0f}"
    return format(value, spec).removesuffix(".")
