"""MARS with the settings that the user gives."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from hingefit.data.column import Floats
from hingefit.data.dataset import Dataset
from hingefit.estimators.mars_base import MARSBase
from hingefit.estimators.mars_options import CLASSIFIER_ALPHA
from hingefit.estimators.scores import MatchedScore
from hingefit.mars.fit import fit_mars

TERMS_PER_DEGREE = 20


class Regressor(MatchedScore, RegressorMixin, MARSBase):
    def predict(self, X: Any) -> Floats:
        """One prediction a row, or a column for each of several targets."""
        return self._predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.loss == "squared_error"
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma")
        return tags


class Classifier(MatchedScore, ClassifierMixin, MARSBase):
    _classifies = True

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self._model.classes)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Floats:
        """A column of probabilities for each of `classes_`."""
        shares = self._apply(X, self._model.predict)
        return np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class, or with more than two a column of log scores for each."""
        sums = self._apply(X, self._model.linear)
        return sums[:, 0] if sums.shape[1] == 1 else sums


class Plain(MARSBase):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._open(X, y, sample_weight) as (job, _):
            return self._keep(*fit_mars(job))

    def _default_terms(self, dataset: Dataset) -> int:
        return min(200, max(TERMS_PER_DEGREE * self.max_degree, 2 * len(dataset.columns))) + 1


class MARSRegressor(Regressor, Plain):
    """Multivariate adaptive regression splines: a sum of products of hinges, grown greedily and pruned by GCV.

    Columns are given by name or position. See docs/api.md for more on each parameter.

    Parameters
    ----------
    max_degree : the most factors in a term. One gives an additive model.
    max_terms : the most terms in the forward pass, counting the constant. By default it grows with the columns.
    penalty : GCV's cost of a knot: by default 2 at degree one, else 3.
    tol : stop when R² gains less than this, or reaches 1 − tol. None is 0.001, but takes any step that removes 1% of
        the remaining error, and also stops after five steps that gain no more than noise would.
    prune, max_kept : whether to prune, and the most terms to keep, counting the constant.
    min_span, end_span : the fewest rows between two knots, and beyond a knot. By default Friedman's rules.
    loss : "squared_error", "poisson", "gamma", "huber" or "quantile".
    quantile : which one, under the quantile loss.
    exposure : under the Poisson loss, a column that the expected count is proportional to.
    linear, categorical, forced : columns that get no knots, that are read as levels, and that are always in the model.
    max_knots : a dict from columns to the most knots that each may have.
    interaction_cst : groups of columns that may interact. Those in no group form one more.
    monotonic_cst : a dict from columns to 1 (rising) or −1 (falling), or a value for each column.
    smooth : round the hinges, for a continuous slope.
    extrapolation : "auto" holds interactions near the training range, "hold" holds everything, "linear" nothing.
    weight_kind : "precision", or "frequency" where weights count rows.
    n_jobs : threads; by default all cores.
    """

    def __init__(
        self,
        max_degree: int = 1,
        max_terms: int | None = None,
        *,
        penalty: float | None = None,
        tol: float | None = None,
        prune: bool = True,
        max_kept: int | None = None,
        min_span: int | None = None,
        end_span: int | None = None,
        loss: str = "squared_error",
        quantile: float = 0.5,
        exposure: Any = None,
        linear: Any = None,
        categorical: Any = None,
        forced: Any = None,
        max_knots: Any = None,
        interaction_cst: Any = None,
        monotonic_cst: Any = None,
        smooth: bool = False,
        extrapolation: str = "auto",
        weight_kind: str = "precision",
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())


class MARSClassifier(Classifier, Plain):
    """MARS for two or more classes. Terms are chosen, pruned and fitted by the log loss.

    `alpha` is a ridge on the standardised terms, which keeps probabilities finite where the classes are separable.
    The other parameters are those of `MARSRegressor`.
    """

    def __init__(
        self,
        max_degree: int = 1,
        max_terms: int | None = None,
        *,
        alpha: float = CLASSIFIER_ALPHA,
        penalty: float | None = None,
        tol: float | None = None,
        prune: bool = True,
        max_kept: int | None = None,
        min_span: int | None = None,
        end_span: int | None = None,
        linear: Any = None,
        categorical: Any = None,
        forced: Any = None,
        max_knots: Any = None,
        interaction_cst: Any = None,
        monotonic_cst: Any = None,
        smooth: bool = False,
        extrapolation: str = "auto",
        weight_kind: str = "precision",
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())
