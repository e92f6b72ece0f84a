"""Conformal prediction intervals from residuals on rows that the predicting model never saw.

A small MARS model of the residuals' sizes makes the intervals wider where the noise is. The quantiles of residual /
size are kept for both tails, which makes them asymmetric where it is skewed.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Column, Floats
from hingefit.data.folds import Fold
from hingefit.data.rows import Rows, Shard
from hingefit.linear.losses import Poisson
from hingefit.mars.bagging import Sample
from hingefit.mars.fit import Job, fit_mars
from hingefit.mars.guard import guarded
from hingefit.mars.problem import pose
from hingefit.mars.settings import Settings
from hingefit.mars.space import FINE_KNOTS, build_space
from hingefit.model.merge import weighted_sum
from hingefit.model.model import ConformalIntervals, Model, inverse_link

MAX_ROWS = 30_000  # enough to place a tail's share within a tenth of a percent
SPREAD_SEARCH = Settings(
    max_terms=9, penalty=12.0, tol=0.0
)  # the calibration reuses these rows, so it must not overfit
FLOOR = 0.02  # of the mean size of a residual
TAIL_SHARES = np.array([0.0005, 0.001, 0.0025, *np.arange(1, 100) / 200])


def held_out(rows: Rows, n: float, folds: Sequence[Fold | Sample], models: Sequence[Model]) -> Rows:
    """The rows that some fold tests, thinned if many. x gains the mean held-out predictions, and y is the residuals."""
    return rows.map(_held_out, folds, models, math.ceil(n / MAX_ROWS)).keep()


def calibrate(residuals: Rows, blank: Model) -> ConformalIntervals | None:
    """None where too few rows were held out for any interval."""
    n, outputs = residuals.reduce(_count), len(blank.targets)
    if n < 4:
        return None
    columns = (*blank.columns, *(Column(f"predicted {name}") for name in blank.targets))
    settings = SPREAD_SEARCH._replace(end_span=max(20, round(n / 50)))
    space = build_space(residuals, columns, n, settings)
    spread = Model(space.columns, (), np.empty((0, 0)), link="log")
    parts, floor = [], np.empty(outputs)
    for output in range(outputs):
        sizes = space.rows.map(_sizes, output).keep()
        floor[output] = max(FLOOR * pose(sizes).centre[0], 1e-300)
        job = Job(space, settings, Poisson(), 0.0, spread, "linear")
        parts.append(fit_mars(job.on(sizes))[0])
    spread = replace(weighted_sum(parts, np.eye(outputs)[:, None]), targets=blank.targets)
    spread = guarded(spread, space.rows, "hold")
    lower = np.append(1 / (n + 1), TAIL_SHARES[1 / (n + 1) < TAIL_SHARES])
    # The k-th of n sorted scores leaves a new one below it with chance k / (n + 1). Ranks round outwards.
    ranks = np.floor(lower * (n + 1) + 1e-9)
    ranks = np.concatenate([ranks, n + 1 - ranks[::-1]])
    quantiles = [
        tally.values[np.minimum(tally.ranks.searchsorted(ranks - 1e-9), len(tally.values) - 1)]
        for tally in space.rows.map(_scores, spread, floor).tallies(outputs, FINE_KNOTS)
    ]
    return ConformalIntervals(spread, floor, np.concatenate([lower, 1 - lower[::-1]]), np.array(quantiles).T)


def _held_out(shard: Shard, folds: Sequence[Fold | Sample], models: Sequence[Model], stride: int) -> Shard:
    rows = np.arange(len(shard.w))
    if stride > 1:  # at random, as a fixed stride could fall in step with a cycle in the data
        rows = rows[np.random.default_rng(shard.start).random(len(rows)) * stride < 1]
    total, times = np.zeros((len(shard.y), len(rows))), np.zeros(len(rows))
    for fold, model in zip(folds, models, strict=True):
        tested = np.flatnonzero(fold.select(shard, testing=True).w[rows])
        total[:, tested] += model.linear(shard.x.take(rows[tested], axis=1))
        times[tested] += 1
    rows, model = rows[times > 0], models[0]
    x, counts = shard.x.take(rows, axis=1), shard.counts[rows]
    exposure = 1 if model.exposure is None else x[model.exposure]
    predicted = inverse_link(model.link, total.compress(times > 0, axis=1) / times[times > 0]) * exposure
    return Shard(
        np.vstack([x, predicted]), shard.y.take(rows, axis=1) * exposure - predicted, counts, counts, shard.start
    )


def _count(shard: Shard) -> float:
    return float(shard.counts.sum())


def _sizes(shard: Shard, output: int) -> Shard:
    return shard._replace(y=np.abs(shard.y[[output]]))


def _scores(shard: Shard, spread: Model, floor: Floats) -> Shard:
    return shard._replace(x=shard.y / np.maximum(spread.predict(shard.x), floor[:, None]))
