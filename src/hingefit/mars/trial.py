"""One fold at one degree: a pruning path, and its loss on the held-out rows at every penalty and ridge."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.folds import Fold
from hingefit.data.rows import Shard
from hingefit.linear.losses import Loss
from hingefit.mars.fit import Job
from hingefit.mars.guard import widened, widest
from hingefit.mars.path import Path
from hingefit.model.basis import BLOCK, Basis, evaluate, flatten

PENALTIES = (0.0, 1.0, 2.0, 3.0, 4.5, 7.0, 10.0, 15.0, 25.0, 50.0, 150.0)
BATCHES = 20  # of the held-out rows, whose spread gives standard errors


class Trial(NamedTuple):
    path: Path
    sizes: list[int]  # that each penalty chooses
    losses: Floats  # (batches, alphas, penalties) summed over the held-out rows


def try_fold(job: Job, alphas: Sequence[float], scale: Floats, fold: Fold) -> Trial:
    """`scale` has a row for each target, by which its errors are multiplied."""
    train, test = fold.train(job.space.rows).keep(), fold.test(job.space.rows)
    _, path = job.on(train).method().explore()
    at = [path.best(penalty, job.settings.max_kept) for penalty in PENALTIES]
    size = path.sizes[max(at)]
    coefs = np.concatenate([path.coefs(alpha, at)[:, :size] for alpha in alphas])
    basis, bounds = flatten(path.terms[:size], job.space.columns), None
    if job.extrapolation == "hold" or (job.extrapolation == "auto" and job.settings.max_degree > 1):
        # Stands in for each setting's own range guard, by holding the whole sum.
        bounds = widened(*train.reduce(_extents, basis, coefs, merge=widest))
    losses = test.reduce(_losses, basis, coefs, bounds, job.loss, scale)
    return Trial(path, [path.sizes[k] for k in at], losses.reshape(BATCHES, len(alphas), -1))


def constant_loss(job: Job, scale: Floats) -> float:
    """Of the best constant for the job's rows, which is what any R² is measured against."""
    basis, coefs = flatten([()], job.space.columns), job.method().constant[None]
    return float(job.space.rows.reduce(_losses, basis, coefs, None, job.loss, scale).sum())


def _sums(shard: Shard, basis: Basis, coefs: Floats) -> Iterator[tuple[Ints, Floats]]:
    """For blocks of the rows that have weight: their positions, and the (settings, outputs, rows) sums."""
    present, flat = np.flatnonzero(shard.w), coefs.swapaxes(1, 2).reshape(-1, coefs.shape[1])
    for start in range(0, len(present), 4 * BLOCK):
        rows = present[start : start + 4 * BLOCK]
        values = evaluate(basis, shard.x.take(rows, axis=1), 0, len(rows))
        yield rows, (flat @ values).reshape(len(coefs), -1, len(rows))


def _extents(shard: Shard, basis: Basis, coefs: Floats) -> tuple[Floats, Floats]:
    extent = np.full((len(coefs), coefs.shape[2]), np.inf), np.full((len(coefs), coefs.shape[2]), -np.inf)
    for _, sums in _sums(shard, basis, coefs):
        extent = widest(extent, (sums.min(axis=2), sums.max(axis=2)))
    return extent


def _losses(
    shard: Shard, basis: Basis, coefs: Floats, bounds: tuple[Floats, Floats] | None, loss: Loss, scale: Floats
) -> Floats:
    totals = np.zeros((BATCHES, len(coefs)))
    for rows, sums in _sums(shard, basis, coefs):
        if bounds:
            sums = np.clip(sums, bounds[0][:, :, None], bounds[1][:, :, None])
        y = (shard.y[:, rows] * scale)[:, None]
        weights = ((shard.start + rows) % BATCHES == np.arange(BATCHES)[:, None]) * shard.w[rows]
        totals += weights @ loss.validation(y, sums.swapaxes(0, 1) * scale[:, :, None]).T
    return totals
