"""Simple and multiple linear regression, and what they share with polynomials."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin

from hingefit.data.column import Floats
from hingefit.data.containers import as_table
from hingefit.data.dataset import Dataset, Reading, open_dataset
from hingefit.data.folds import make_folds
from hingefit.data.threads import Threads
from hingefit.errors import InputError
from hingefit.estimators.base import check_choice, check_level, listed
from hingefit.estimators.explaining import Explaining
from hingefit.estimators.scores import MatchedScore
from hingefit.explain.document import Document
from hingefit.explain.least_squares import summarize
from hingefit.linear import inference
from hingefit.linear.fit import Form, fit
from hingefit.linear.influence import INFLUENCE, normal_intervals, shard_influence
from hingefit.linear.record import Record
from hingefit.linear.search import score_columns
from hingefit.model.terms import NamedTerm


class LeastSquares(MatchedScore, MultiOutputMixin, RegressorMixin, Explaining):
    """With several targets, `coef_` and `stderr_` have a row for each, and the intercept is an array."""

    record_: Record
    _record_type = Record

    def predict(self, X: Any) -> Floats:
        return self._predict(X)

    def predict_interval(self, X: Any, level: float = 0.9, *, of_mean: bool = False) -> Floats:
        """The (rows, 2) ends of the interval for a new observation of average weight, or for the mean."""
        return self._predict_interval(X, level, of_mean=of_mean)

    @property
    def terms_(self) -> list[NamedTerm]:
        """What each value of `coef_` multiplies."""
        return [term for term in inference.named_terms(self._model) if term.factors]

    @property
    def coef_(self) -> Floats:
        return self._slopes(inference.coef(self._model, self.record_))

    @property
    def intercept_(self) -> Any:
        return self._constant(inference.coef(self._model, self.record_))

    @property
    def stderr_(self) -> Floats:
        return self._slopes(inference.stderr(self._model, self.record_))

    @property
    def intercept_stderr_(self) -> Any:
        return self._constant(inference.stderr(self._model, self.record_))

    @property
    def aliased_(self) -> list[str]:
        """The terms that were dropped, as constant or as combinations of earlier ones."""
        terms = inference.named_terms(self._model)
        return [terms[t].text for t in self.record_.aliased]

    def summary(self, level: float = 0.95, *, full: bool = True) -> Document:
        """The coefficients with their inference, and the quality of the fit. It has every term, `full` or not."""
        check_level(self._model, level)
        return summarize(self._model, self.record_, level)

    def coefficients(self, level: float = 0.95) -> dict[str, NDArray[Any]]:
        """A table with the columns term, coef, stderr, t, p, low, high and vif. The intercept is its first row."""
        check_level(self._model, level)
        found = inference.coefficients(self._model, self.record_, level)
        names = np.array([[term.text for term in inference.named_terms(self._model)]] * len(self._model.targets))
        return self._table({"term": names} | {name: values.T for name, values in found._asdict().items()})

    def statistics(self) -> dict[str, Any]:
        """n, freedom, r2, adjusted_r2, sigma, f, f_p, log_likelihood, aic and bic."""
        found = inference.statistics(self._model, self.record_)._asdict()
        counts = {"n": self.record_.n, "freedom": normal_intervals(self._model).freedom}
        return counts | {name: _per_target(values) for name, values in found.items()}

    def influence(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, NDArray[Any]]:
        """For the data that was given to `fit`, a table of residual, standardized, leverage and cooks_distance."""
        X, y, sample_weight = map(as_table, (X, y, sample_weight))
        with Threads(self.n_jobs) as threads:
            dataset, sample = self._read(X, y, sample_weight, threads)
            if not sample.is_training:
                raise InputError("influence needs the same X, y and sample_weight that the model was fitted on.")
            parts = dataset.rows.reduce(shard_influence, self._model)
        found = np.zeros((len(INFLUENCE), len(sample.y), len(y)))
        found[0] = np.nan  # a row of no weight has no influence, and may have no prediction
        found[..., slice(None) if dataset.kept is None else dataset.kept] = np.concatenate(parts, axis=-1)
        return self._table(dict(zip(INFLUENCE, found, strict=True)))

    def _open(self, X: Any, y: Any, weights: Any) -> AbstractContextManager[Dataset]:
        check_choice("covariance", self.covariance, "classical", "hc3")
        check_choice("weight_kind", self.weight_kind, "precision", "frequency")
        reading = Reading(
            categorical=listed(self.categorical),
            frequency=self.weight_kind == "frequency",
            allow_vector=self._allow_vector,
            n_jobs=self.n_jobs,
        )
        return open_dataset(X, y, weights, reading)

    def _fit(self, dataset: Dataset, form: Form) -> Self:
        check_choice("fit_intercept", form.intercept, True, False)
        self.model_, self.record_ = fit(dataset, form, robust=self.covariance == "hc3")
        return self

    def _slopes(self, values: Floats) -> Floats:
        slopes = values[int(inference.has_intercept(self._model)) :].T
        return slopes if len(slopes) > 1 else slopes.ravel()

    def _constant(self, values: Floats) -> Any:
        return _per_target(values[0] if inference.has_intercept(self._model) else np.zeros(values.shape[1]))

    def _table(self, columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Columns of shape (targets, rows) laid end to end, and labelled if there are several targets."""
        table, targets = {name: values.ravel() for name, values in columns.items()}, self._model.targets
        height = next(iter(columns.values())).shape[1]
        return table if len(targets) == 1 else {"target": np.repeat(targets, height)} | table


class MultipleLinearRegression(LeastSquares):
    """Least squares on every column, with dummies for categories and dates counted in days.

    Parameters
    ----------
    fit_intercept : bool
        False makes the fit pass through the origin.
    covariance : "classical" or "hc3"
        "hc3" gives standard errors that hold when the variance differs from row to row.
    categorical : list of names or positions
        Numeric columns to treat as categories. Text, boolean and categorical columns always are.
    weight_kind : "precision" or "frequency"
        Whether `sample_weight` holds relative precisions, or counts of identical rows.
    n_jobs : int
        Threads. None is all cores.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        covariance: str = "classical",
        categorical: Sequence[str | int] | None = None,
        weight_kind: str = "precision",
        n_jobs: int | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.covariance = covariance
        self.categorical = categorical
        self.weight_kind = weight_kind
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._open(X, y, sample_weight) as dataset:
            return self._fit(dataset, Form([1] * len(dataset.columns), intercept=self.fit_intercept))


class SimpleLinearRegression(MultipleLinearRegression):
    """A straight line in one predictor, which may be one-dimensional. Takes `MultipleLinearRegression`'s parameters."""

    _allow_vector = True

    def _fit(self, dataset: Dataset, form: Form) -> Self:
        if len(dataset.columns) > 1:
            raise InputError(
                f"SimpleLinearRegression takes one predictor, but X has {len(dataset.columns)} columns. "
                "Use MultipleLinearRegression, or pick one with hingefit.rank_predictors."
            )
        return super()._fit(dataset, form)


def rank_predictors(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    categorical: Sequence[str | int] | None = None,
    weight_kind: str = "precision",
    n_jobs: int | None = None,
) -> dict[str, NDArray[Any]]:
    """A table of each column's name, position and cross-validated R² as the only predictor, with the best first."""
    reader = MultipleLinearRegression(categorical=categorical, weight_kind=weight_kind, n_jobs=n_jobs)
    with reader._open(X, y, sample_weight) as dataset:
        r2 = score_columns(dataset, make_folds(cv, dataset, X, y, groups))
    order = np.argsort(-r2.round(10), kind="stable")
    return {"column": np.array([dataset.columns[j].name for j in order]), "position": order, "r2": r2[order]}


def _per_target(values: Floats) -> Any:
    return float(values[0]) if len(values) == 1 else values.copy()
