"""Polynomial regression, with given degrees or with degrees chosen by cross-validation."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Column, Ints
from hingefit.data.folds import make_folds
from hingefit.data.frame import find_column
from hingefit.errors import InputError
from hingefit.estimators.base import check_choice, check_number
from hingefit.estimators.least_squares import LeastSquares
from hingefit.linear.fit import Form
from hingefit.linear.record import Search
from hingefit.linear.search import search_degrees

MAX_DEGREE = 20  # higher powers of one column can hardly be told apart in double precision


class PolynomialRegression(LeastSquares):
    """Least squares on powers of the columns. `coef_` is in the user's units, by column and then rising power.

    Parameters
    ----------
    degree : int, list or dict
        One for all columns, one for each, or a dict from some columns to theirs, with 1 for the rest.
        A degree of 0 leaves a column out. Categories have dummies and no powers.
    interactions : bool
        Adds, after the powers, the products of columns up to a total of the highest degree, and at least 2.

    The other parameters are those of `MultipleLinearRegression`.
    """

    def __init__(
        self,
        degree: int | Sequence[int] | Mapping[Any, int] = 2,
        *,
        interactions: bool = False,
        fit_intercept: bool = True,
        covariance: str = "classical",
        categorical: Sequence[str | int] | None = None,
        weight_kind: str = "precision",
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.interactions = interactions
        self.fit_intercept = fit_intercept
        self.covariance = covariance
        self.categorical = categorical
        self.weight_kind = weight_kind
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_choice("interactions", self.interactions, True, False)
        with self._open(X, y, sample_weight) as dataset:
            degrees = _degrees(self.degree, dataset.columns)
            return self._fit(dataset, Form(degrees, self.interactions, self.fit_intercept))


class PolynomialRegressionCV(LeastSquares):
    """Chooses each column's degree by cross-validation, preferring the simpler model within the noise.

    Parameters
    ----------
    max_degree : int
        Degrees from 1 to this are tried.
    cv : int, splitter or pairs of (train, test) indexes
        None is five seeded, shuffled folds, of whole groups if `fit` is given `groups`.

    The other parameters are those of `PolynomialRegression`.
    """

    def __init__(
        self,
        max_degree: int = 5,
        *,
        cv: Any = None,
        interactions: bool = False,
        covariance: str = "classical",
        categorical: Sequence[str | int] | None = None,
        weight_kind: str = "precision",
        n_jobs: int | None = None,
    ) -> None:
        self.max_degree = max_degree
        self.cv = cv
        self.interactions = interactions
        self.covariance = covariance
        self.categorical = categorical
        self.weight_kind = weight_kind
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        check_number("max_degree", self.max_degree, 1, MAX_DEGREE, whole=True)
        check_choice("interactions", self.interactions, True, False)
        with self._open(X, y, sample_weight) as dataset:
            folds = make_folds(self.cv, dataset, X, y, groups)
            search = search_degrees(dataset, folds, int(self.max_degree), self.interactions)
            self._fit(dataset, Form(search.degrees[0], self.interactions))
        self.record_ = replace(self.record_, search=search)
        return self

    @property
    def degree_(self) -> Ints:
        return np.array(self._search.degrees[0])

    @property
    def cv_results_(self) -> dict[str, list[Any]]:
        """A table of the best hundred candidates' degree, terms and held-out r2, with the chosen one first."""
        return {"degree": list(self._search.degrees), "terms": list(self._search.terms), "r2": list(self._search.r2)}

    @property
    def _search(self) -> Search:
        self._check_fitted()
        assert self.record_.search
        return self.record_.search


def _degrees(degree: Any, columns: Sequence[Column]) -> list[int]:
    if isinstance(degree, Mapping):
        given = {find_column([c.name for c in columns], key, "degree"): value for key, value in degree.items()}
        degrees = [given.get(j, 1) for j in range(len(columns))]
    else:
        degrees = list(degree) if np.ndim(degree) else [degree] * len(columns)
    if len(degrees) != len(columns):
        raise InputError(f"degree has {len(degrees)} values, but X has {len(columns)} columns.")
    for value in degrees:
        check_number("degree", value, 0, MAX_DEGREE, whole=True)
    if not any(degrees):
        raise InputError("degree must be at least 1 for some column.")
    return [min(1, int(d)) if column.levels else int(d) for d, column in zip(degrees, columns, strict=True)]
