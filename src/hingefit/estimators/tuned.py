"""MARS that chooses its own settings."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.data.dataset import Dataset
from hingefit.data.folds import Fold, make_folds
from hingefit.estimators.base import check_number, draw_seed
from hingefit.estimators.mars import Classifier, Regressor
from hingefit.estimators.mars_base import MARSBase
from hingefit.mars.bagging import Sample, bag, keeping_outliers
from hingefit.mars.fit import fit_mars
from hingefit.mars.intervals import calibrate, held_out
from hingefit.mars.tuning import tune, tune_by_gcv
from hingefit.model.model import Model

SMALL = 400  # rows, below which the default folds are drawn twice
ENOUGH = 5000  # held-out rows: the default stops at the fold that reaches this many, as more would change no choice
TERMS_PER_ROOT_ROW, FEWEST_TERMS, MOST_TERMS = 3.0, 21, 251
PARTS = 3  # each deal of the rows into parts gives as many members, each trained on all parts but one
FEWEST_DEALS, MOST_DEALS = 3, 10


class Tuned(MARSBase):
    @property
    def max_degree_(self) -> int:
        """The chosen degree."""
        return self._record.max_degree

    @property
    def cv_results_(self) -> dict[str, Any]:
        """The settings tried, with their mean size and their loss on held-out rows, as columns. Empty under GCV."""
        if not (tuning := self._record.tuning):
            return {}
        return {
            "max_degree": np.array(tuning.degree),
            "penalty": tuning.penalty.copy(),
            "alpha": tuning.alpha.copy(),
            "terms": tuning.size - 1,
            "loss": tuning.loss.copy(),
            "stderr": tuning.stderr.copy(),
            "chosen": np.arange(len(tuning.degree)) == tuning.chosen,
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` go to the splitter. With the default folds, rows of one group stay together."""
        with self._open(X, y, sample_weight) as (job, dataset):
            job = job._replace(move_knots=True)
            if isinstance(self.cv, str) and self.cv == "gcv":
                return self._keep(*tune_by_gcv(job))
            folds = self._folds(dataset, X, y, groups)
            tuned = tune(job, folds)
            model, record = fit_mars(tuned.job, tuned.penalty)
            if not self._classifies:
                # Repeats would average several models' predictions, and so understate one model's error.
                once = folds[: len(folds) // self._repeats(dataset)]
                residuals = held_out(job.space.rows, dataset.size, once, tuned.fold_models(once))
                model = replace(model, intervals=calibrate(residuals, model))
            return self._keep(model, replace(record, tuning=tuned.record))

    def _folds(self, dataset: Dataset, X: Any, y: Any, groups: Any) -> list[Fold]:
        folds = make_folds(self.cv, dataset, X, y, groups, repeats=self._repeats(dataset))
        return folds[: math.ceil(len(folds) * ENOUGH / dataset.size)] if self.cv is None and groups is None else folds

    def _repeats(self, dataset: Dataset) -> int:
        return 2 if self.cv is None and dataset.size < SMALL else 1

    def _default_terms(self, dataset: Dataset) -> int:
        return int(np.clip(TERMS_PER_ROOT_ROW * dataset.size**0.5, FEWEST_TERMS, MOST_TERMS))


class IntervalRegressor(Regressor):
    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """The (rows, 2) ends of intervals that hold a new observation with chance `level`."""
        return self._predict_interval(X, level)


class MARSRegressorCV(IntervalRegressor, Tuned):
    """MARS that chooses its degree, size and a little shrinkage by cross-validation, then fine-tunes its knots.

    Parameters
    ----------
    max_degree, max_terms : bounds on the search. By default the term budget grows with the rows.
    cv : a number of folds, a scikit-learn splitter, pairs of (train, test) indexes, or "gcv" to choose by GCV alone,
        which is quicker but gives no intervals. By default five seeded folds, of which a large table needs few.

    The others are those of `MARSRegressor`.
    """

    def __init__(
        self,
        max_degree: int = 4,
        max_terms: int | None = None,
        *,
        cv: Any = None,
        max_kept: int | None = None,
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


class MARSClassifierCV(Classifier, Tuned):
    """`MARSClassifier` that chooses its degree, size and ridge by the log loss on held-out rows.

    The parameters are those of `MARSRegressorCV`.
    """

    def __init__(
        self,
        max_degree: int = 3,
        max_terms: int | None = None,
        *,
        cv: Any = None,
        max_kept: int | None = None,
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

    def _default_terms(self, dataset: Dataset) -> int:
        return int(np.clip(dataset.size**0.5 * 1.5, 21, 101))


class BaggedMARSRegressor(IntervalRegressor, Tuned):
    """The mean of many tuned MARS models on subsamples, merged into one long sum of terms. The most accurate model.

    Parameters
    ----------
    n_estimators : how many members. By default 30, and down to 9 on large tables, where they differ less.
    random_state : seeds the subsamples.

    The others are those of `MARSRegressorCV`.
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        random_state: Any = 0,
        max_degree: int = 4,
        max_terms: int | None = None,
        cv: Any = None,
        loss: str = "squared_error",
        quantile: float = 0.5,
        exposure: Any = None,
        linear: Any = None,
        categorical: Any = None,
        forced: Any = None,
        interaction_cst: Any = None,
        monotonic_cst: Any = None,
        smooth: bool = False,
        extrapolation: str = "auto",
        weight_kind: str = "precision",
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` go to the splitter. With the default folds, rows of one group stay together."""
        if self.n_estimators is not None:
            check_number("n_estimators", self.n_estimators, 1, 1000, whole=True)
        seed = draw_seed(self.random_state)
        with self._open(X, y, sample_weight) as (job, dataset):
            folds, size = self._folds(dataset, X, y, groups), dataset.size
            tuned = tune(job, folds)
            count = self.n_estimators or PARTS * int(np.clip(400 / size**0.5, FEWEST_DEALS, MOST_DEALS))
            # A splitter of the user's says which rows are a fair test, and the members' left-out rows may not be.
            own = self.cv is None or isinstance(self.cv, Integral)
            deals = math.ceil(count / min(PARTS, size))
            subsets = make_folds(None, dataset, X, y, groups if own else None, default=PARTS, repeats=deals, seed=seed)[
                :count
            ]
            samples = keeping_outliers(subsets, job.space)
            model, record, members = bag(tuned, self.max_degree, samples, seed)
            testers: tuple[Sequence[Fold | Sample], list[Model]] = (
                (samples, members) if own else (folds, tuned.fold_models(folds))
            )
            intervals = calibrate(held_out(job.space.rows, size, *testers), model)
            return self._keep(replace(model, intervals=intervals), record)
