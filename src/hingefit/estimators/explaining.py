"""The methods that explain a fitted model, which every estimator has."""

import warnings
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from hingefit.data.column import Column, Floats, quoted
from hingefit.data.dataset import Dataset, Reading, read_part
from hingefit.data.folds import read_groups, read_times
from hingefit.data.frame import Frame, check_order
from hingefit.data.rows import LocalRows
from hingefit.data.threads import Threads
from hingefit.errors import InputError
from hingefit.estimators.base import Estimator, check_number, draw_seed
from hingefit.estimators.examples import check_in_memory, groups_or_time
from hingefit.explain import anova, tables
from hingefit.explain.effects import Bootstrap
from hingefit.explain.explanation import Explanation
from hingefit.explain.sample import Sample
from hingefit.mars.bootstrap import Plan, Scheme, fixed_plan, periods, resample
from hingefit.model.apply import apply
from hingefit.wording import counted

FEWEST_UNITS = 5  # rows, groups or periods to resample
NOT_TRAINING = (
    "These are not the rows and weights that the model was fitted on, so there are no intervals: "
    "resampling other rows would describe another fit."
)


class Explaining(Estimator):
    """Tables are dicts of arrays. Effects are on the link's scale: log odds for classes, logs for Poisson and gamma."""

    def term_table(self) -> tables.Columns:
        """Each term, the constant included: term, group (its columns), degree and coef."""
        return tables.terms(self._model)

    def segments(self) -> tables.Columns:
        """Each column's ranges with their slopes, and its levels and gap with their steps, as in a MARS summary."""
        return tables.model_segments(self._model, self.record_)

    def importances(self) -> tables.Columns:
        """Each column and its share of what only one column explains, the most important first."""
        shares = tables.importances(self._model, self.record_)
        order = np.argsort(-shares, kind="stable")
        return tables.table("column importance", [(self._model.columns[j].name, shares[j]) for j in order])

    def contributions(self, X: Any) -> dict[str, Floats]:
        """For each group of columns, its part of each row's prediction. On the link's scale the parts sum to it."""
        model = self._model
        return _named(anova.contribution_names(model), self._apply(X, partial(anova.contributions, model)))

    def derivatives(self, X: Any) -> dict[str, Floats]:
        """For each column of numbers or dates, the slope of each row's prediction: to the right, and NaN at a gap."""
        model = self._model
        numeric = [j for j, c in enumerate(model.columns) if c.kind != "category" and j != model.exposure]
        slopes = self._apply(X, partial(anova.derivatives, model, numeric))
        return _named([model.columns[j].name for j in numeric], slopes)

    def explain(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        resamples: int | None = None,
        level: float = 0.9,
        random_state: Any = 0,
    ) -> Explanation:
        """Effects, slopes and knots with bootstrap intervals, plots and a report.

        Intervals need the rows and weights of the fit. `groups` resamples whole groups, and `time` blocks of
        consecutive times. `resamples` is by default from 20 to 100, fewer on large tables; 0 gives no intervals.
        """
        check_number("level", level, 0.5, 0.999)
        if resamples not in (None, 0):
            check_number("resamples, unless 0,", resamples, FEWEST_UNITS, 10_000, whole=True)
        seed = draw_seed(random_state)
        with Threads(self.n_jobs) as threads:
            dataset, sample = self._read(X, y, sample_weight, threads)
            groups, time = groups_or_time(getattr(self, "cv", None), X, y, groups, time)
            units = None if groups is None else read_groups(groups, len(y), dataset.kept).values
            if time is not None:
                times = read_times(time, len(y), dataset.kept)
                sample.times = Column("Time", times.kind), times.values.astype(float)
            bootstrap = self._bootstrap(dataset, sample, units, resamples, seed)
        return Explanation(sample, bootstrap._replace(level=float(level)), self.summary())

    def report(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        path: str | PathLike[str] | None = None,
        title: str | None = None,
        **options: Any,
    ) -> str:
        """One self-contained HTML page about the model, which is also written to `path`. `options` go to `explain`."""
        return self.explain(X, y, sample_weight, **options).report(path, title=title)

    def _plan(self, dataset: Dataset) -> Plan:
        """How a resample is fitted."""
        return fixed_plan(dataset, self._model)

    def _read(self, X: Any, y: Any, weights: Any, threads: Threads) -> tuple[Dataset, Sample]:
        """The rows of positive weight, encoded as the model's were."""
        model = self._model
        check_in_memory(X, "An explanation")
        if y is None:
            raise InputError("An explanation needs the target y, which is None.")
        reading = Reading(True, (), self.weight_kind == "frequency", allow_vector=self._allow_vector)
        part = read_part(X, y, weights, reading)
        self._check_columns(part.x.names, part.x.width)
        if not part.size:
            raise InputError("All weights are zero, so no rows are left to explain.")
        if part.y.width != len(model.targets):
            raise InputError(f"y must hold the model's targets, in order: {', '.join(map(quoted, model.targets))}.")
        check_order(part.y.names, model.targets, "y")
        x, kept = part.x, part.kept
        present = x if kept is None else Frame(x.names, None, [x.vector(j).take(kept) for j in range(x.width)])
        apply(model, present, lambda block: block[:1], self.n_jobs)  # warns of, or refuses, what training lacked
        whole = part.outline()._replace(columns=model.columns, targets=model.targets, classes=model.classes)
        loaders = part.loaders(whole)
        arrays = zip(*threads.map(lambda load: load()[:4], loaders), strict=True)
        dataset = Dataset(*whole[:4], LocalRows(loaders, threads), whole.size, whole.n, kept)
        return dataset, Sample(model, self.record_, *(np.concatenate(each, axis=-1) for each in arrays))

    def _bootstrap(self, dataset: Dataset, sample: Sample, groups: Any, count: int | None, seed: int) -> Bootstrap:
        if count == 0:
            return Bootstrap(method="No resamples were asked for, so there are no intervals.")
        if sample.times is not None:
            scheme, unit = Scheme(periods(sample.times[1], sample.residuals(0))), "period"
        elif groups is not None:
            scheme, unit = Scheme(np.unique(groups, return_inverse=True)[1]), "group"
        else:
            scheme, unit = Scheme(counts=sample.counts), "row"
        if not sample.is_training or scheme.size < FEWEST_UNITS:
            too_few = f"Intervals need at least {FEWEST_UNITS} {unit}s to resample, and there are {scheme.size}."
            reason = too_few if sample.is_training else NOT_TRAINING
            warnings.warn(reason, UserWarning, stacklevel=3)
            return Bootstrap(method=reason)
        plan = self._plan(dataset)
        models = resample(plan, scheme, count or plan.resamples, seed)
        drawn = f"the {counted(scheme.size, unit)}" + " of consecutive times" * (unit == "period")
        method = f"Intervals come from {len(models)} bootstrap resamples of {drawn}. {plan.method}"
        return Bootstrap(models, scheme.size, method=method)


def _named(names: list[str], values: Floats) -> dict[str, Floats]:
    """From (rows, outputs, names) values."""
    return {name: values[:, 0, k] if values.shape[1] == 1 else values[:, :, k] for k, name in enumerate(names)}
