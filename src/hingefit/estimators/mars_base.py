"""What the MARS estimators share: from parameters and data to a job, and from a fitted model to attributes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.utils.validation import _check_feature_names_in

from hingefit.data.column import Floats
from hingefit.data.dataset import Dataset, Reading, open_dataset
from hingefit.estimators.base import listed
from hingefit.estimators.explaining import Explaining
from hingefit.estimators.mars_options import CLASSIFIER_ALPHA, Options, check_options, make_job
from hingefit.explain import tables
from hingefit.explain.document import Document
from hingefit.explain.mars import summarize
from hingefit.mars.bootstrap import Plan, mars_plan
from hingefit.mars.fit import Job
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord
from hingefit.model.terms import NamedTerm, knots_by_column, name_term

CURES = {
    "log_loss": "If the classes are separable, use MARSClassifier with a larger alpha.",
    "poisson": "If the counts are zero throughout some group, its rate has no logarithm. Try fewer terms.",
}


class MARSBase(TransformerMixin, Explaining):
    record_: MARSRecord
    _record_type = MARSRecord
    _classifies: ClassVar[bool] = False

    @property
    def terms_(self) -> list[NamedTerm]:
        """The terms without the constant."""
        return [name_term(term, self._model.columns) for term in self._model.terms[1:]]

    @property
    def term_coef_(self) -> Floats:
        """A coefficient for each of `terms_`, with a column for each output where there are several."""
        coef = self._model.coef[1:].copy()
        return coef[:, 0] if coef.shape[1] == 1 else coef

    @property
    def intercept_(self) -> float | Floats:
        constant = self._model.coef[0]
        return float(constant[0]) if len(constant) == 1 else constant.copy()

    @property
    def knots_(self) -> dict[str, NDArray[Any]]:
        """Each numeric or date column's sorted distinct knots, for the columns that have any."""
        knots = {}
        for j, values in knots_by_column(self._model.terms).items():
            column = self._model.columns[j]
            dates = column.kind == "date"
            knots[column.name] = (
                np.round(np.multiply(values, 86_400e3)).astype("datetime64[ms]") if dates else np.array(values)
            )
        return knots

    @property
    def gcv_(self) -> float:
        return self._record.gcv

    @property
    def stop_reason_(self) -> str:
        """Why the forward pass stopped: "max_terms", "tol", "r2", "gcv", "noise" or "numerical"."""
        return self._record.stop_reason

    @property
    def feature_importances_(self) -> Floats:
        """For each column, how much of the fit the other terms could not reproduce without it, as shares of one."""
        return self._record.importances.copy()

    def summary(self, full: bool = False) -> Document:
        """The fit, the equation and each column's slopes, cut to one screen unless `full`. Print it, or show it."""
        return summarize(self._model, self.record_, full, getattr(self, "quantile", None))

    def forward_trace(self) -> tables.Columns:
        """Each step of the search: step, the terms that it added, how many that made, and r2. Empty if bagged."""
        return tables.forward(self._model, self.record_)

    def pruning_trace(self) -> tables.Columns:
        """Each size from the largest down: terms, those dropped to reach it, r2, gcv and chosen. Empty if bagged."""
        return tables.pruning(self._model, self.record_)

    def transform(self, X: Any) -> Floats:
        """The value of each of `terms_` on each row."""
        model = self._model
        return self._apply(X, lambda x: model.transform(x)[1:])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The terms, with as many digits as it takes to tell them apart."""
        model = self._model
        _check_feature_names_in(self, input_features)
        names = [name_term(term, model.columns).text for term in model.terms[1:]]
        if len(set(names)) < len(names):
            names = [name_term(term, model.columns, 17).text for term in model.terms[1:]]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _record(self) -> MARSRecord:
        self._check_fitted()
        return self.record_

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's arguments as they are, as scikit-learn asks."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    @contextmanager
    def _open(self, X: Any, y: Any, sample_weight: Any) -> Iterator[tuple[Job, Dataset]]:
        options = self._options()
        frequency = options.weight_kind == "frequency"
        reading = Reading(True, listed(options.categorical), frequency, self._classifies, n_jobs=options.n_jobs)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,) and (self._classifies or options.loss != "squared_error"):
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 4)
        with open_dataset(X, y, sample_weight, reading) as dataset:
            yield self._job(options, dataset), dataset

    def _plan(self, dataset: Dataset) -> Plan:
        job = self._job(self._options(), dataset)
        return mars_plan(job, dataset.size, self.model_, self.record_, tuned=hasattr(self, "cv"))

    def _job(self, options: Options, dataset: Dataset) -> Job:
        return make_job(options, dataset, self._default_terms(dataset))

    def _options(self) -> Options:
        return check_options({"alpha": CLASSIFIER_ALPHA * self._classifies} | vars(self))

    def _default_terms(self, dataset: Dataset) -> int:
        raise NotImplementedError

    def _keep(self, model: Model, record: MARSRecord) -> Self:
        if not record.converged:
            cure = CURES.get(record.loss, "Try fewer terms.")
            warnings.warn(
                f"The final fit did not converge, so its coefficients are inexact. {cure}", ConvergenceWarning, 3
            )
        self.model_, self.record_ = model, record
        return self
