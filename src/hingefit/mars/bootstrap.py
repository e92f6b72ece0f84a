"""Refits on resampled rows, groups or periods. A resample is a weight for each row of one encoded table."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit import progress
from hingefit.data.column import Floats, Ints
from hingefit.data.dataset import Dataset
from hingefit.data.rows import Rows, Shard
from hingefit.linear.solve import least_squares
from hingefit.mars.fit import Job, fit_mars
from hingefit.mars.tuning import at_degree
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord

FEWEST, MOST = 20, 100  # resamples
SEARCH_CELLS, SOLVE_CELLS = 2e6, 1e8  # of all the resamples together, which take a few seconds
POLISHED_ROWS = 10_000  # beyond this, moving the knots would take most of the time
MIN_BLOCKS = 10


class Plan(NamedTuple):
    rows: Rows
    refit: Callable[[Rows], Model]
    resamples: int  # unless the user says
    method: str  # in words


class Scheme(NamedTuple):
    """What is drawn with replacement."""

    units: Ints | None = None  # each row's group or period, numbered from zero; None draws observations
    counts: Floats = np.empty(0)  # how many observations each row stands for

    @property
    def size(self) -> int:
        return round(self.counts.sum()) if self.units is None else int(self.units.max()) + 1

    def draw(self, seed: int, number: int) -> Floats:
        """What each row's weight is multiplied by."""
        rng = np.random.default_rng([seed, number])
        if self.units is None:
            return rng.multinomial(self.size, self.counts / self.counts.sum()) / self.counts
        return np.bincount(rng.integers(self.size, size=self.size), minlength=self.size)[self.units].astype(float)


def periods(times: Floats, residuals: Floats) -> Ints:
    """Cuts the rows into blocks of consecutive times, longer where neighbouring residuals are more alike.

    The length is Carlstein's, the best for a first-order autoregression, and at least the cube root of the times.
    """
    _, moment = np.unique(times, return_inverse=True)
    series = np.bincount(moment, residuals - residuals.mean())
    alike = np.clip(series[1:] @ series[:-1] / (series @ series or 1), 0, 0.999)
    length = max(1.0, 2 * alike / (1 - alike**2)) ** (2 / 3) * len(series) ** (1 / 3)
    blocks = min(len(series), max(MIN_BLOCKS, math.floor(len(series) / length)))
    return moment * blocks // len(series)


def mars_plan(job: Job, rows: int, model: Model, record: MARSRecord, *, tuned: bool) -> Plan:
    """The whole search again. It stops half as far again as the model's size, since more would mostly be pruned."""
    kept, degree, penalty, alpha = float(len(model.terms)), record.max_degree, record.penalty, record.alpha
    method = "Each repeats the search for terms and knots"
    if record.members > 1 and (tuning := record.tuning):
        at = tuning.chosen
        kept, degree, penalty, alpha = tuning.size[at], tuning.degree[at], tuning.penalty[at], tuning.alpha[at]
        method += " for one model, which varies more than the mean of many"
    if tuned:
        job = at_degree(job, degree)._replace(alpha=float(alpha), move_knots=rows <= POLISHED_ROWS)
        method += ", at the tuned degree, penalty and ridge"
        method += ". To save time their knots are not fine-tuned, which errs on the wide side" * (not job.move_knots)
    most = min(job.settings.max_terms, math.ceil(1.5 * kept) + 8)
    job = job._replace(settings=job.settings._replace(max_terms=most), extrapolation="linear")
    count = _affordable(SEARCH_CELLS, rows * (len(model.columns) + 10))
    return Plan(job.space.rows, lambda drawn: fit_mars(job.on(drawn), float(penalty))[0], count, f"{method}.")


def fixed_plan(dataset: Dataset, model: Model) -> Plan:
    """Least squares on the model's own terms."""

    def refit(rows: Rows) -> Model:
        return replace(model, coef=least_squares(rows, model.terms, model.columns).coef, intervals=None)

    count = _affordable(SOLVE_CELLS, dataset.size * len(model.terms))
    return Plan(dataset.rows.keep(), refit, count, "Each fits the same terms again.")


def resample(plan: Plan, scheme: Scheme, count: int, seed: int) -> list[Model]:
    def one(number: int) -> Model:
        model = plan.refit(plan.rows.map(_drawn, scheme.draw(seed, number)).keep())
        progress.listener.advance("Resampling", number + 1, count)
        return model

    return plan.rows.each(one, range(count))


def _affordable(budget: float, cells: float) -> int:
    return int(np.clip(budget / cells, FEWEST, MOST))


def _drawn(shard: Shard, times: Floats) -> Shard:
    """Leaves out the third of the rows that were not drawn, which makes every pass that much shorter."""
    times = times[shard.start : shard.start + len(shard.w)]
    rows = np.flatnonzero(times) if times.any() else np.zeros(1, int)
    return shard._replace(
        x=shard.x.take(rows, axis=1),
        y=shard.y.take(rows, axis=1),
        w=shard.w[rows] * times[rows],
        counts=shard.counts[rows] * times[rows],
        codes=shard.codes.take(rows, axis=1) if shard.codes.size else shard.codes,
    )
