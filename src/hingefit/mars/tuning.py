"""Chooses the degree, the size and a ridge by cross-validation.

One forward pass for each fold and degree serves every size and ridge. The size is tuned through GCV's penalty, which
means the same on a fold as on all rows, where a count of terms would not.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit import progress
from hingefit.data.column import Floats, Ints
from hingefit.data.folds import Fold
from hingefit.data.rows import Shard
from hingefit.linear.losses import Loss
from hingefit.mars.fit import Job, fit_mars
from hingefit.mars.guard import guarded, widened, widest
from hingefit.mars.path import Path
from hingefit.mars.settings import default_penalty
from hingefit.model.basis import BLOCK, Basis, evaluate, flatten
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord, Tuning

PENALTIES = (0.0, 1.0, 2.0, 3.0, 4.5, 7.0, 10.0, 15.0, 25.0, 50.0, 150.0)
ALPHAS = (0.0, 0.03, 0.3, 3.0, 10.0, 30.0)
CLASS_ALPHAS = (0.1, 0.5, 2.5)
LEAN = 0.3  # a simpler setting wins when it is within this many standard errors of the best
WORTH_A_DEGREE = 0.005  # the share of the loss that a degree must remove for the next one to be tried
BATCHES = 20  # of the held-out rows, whose spread gives those errors


class Trial(NamedTuple):
    """One fold at one degree."""

    path: Path
    losses: Floats  # (batches, alphas, penalties) summed over the held-out rows
    constant: float  # the same for the training rows' constant
    weight: float  # of the held-out rows


class Tuned(NamedTuple):
    job: Job  # at the chosen degree and ridge
    penalty: float
    record: Tuning
    trials: list[Trial]  # at the chosen degree

    def fold_models(self, folds: Sequence[Fold]) -> list[Model]:
        """What the training rows of the first few folds give at the chosen setting."""
        models = []
        for fold, trial in zip(folds, self.trials, strict=False):
            at = trial.path.best(self.penalty, self.job.settings.max_kept)
            terms, coef = trial.path.terms[: trial.path.sizes[at]], trial.path.coefs(self.job.alpha, [at])[0]
            model = replace(self.job.blank, terms=tuple(terms), coef=coef[: len(terms)].copy())
            models.append(guarded(model, fold.train(self.job.space.rows), self.job.extrapolation))
        return models


def at_degree(job: Job, degree: int) -> Job:
    return job._replace(
        settings=job.settings._replace(max_degree=degree, penalty=default_penalty(degree), mirrors=True)
    )


def tune(job: Job, folds: Sequence[Fold]) -> Tuned:
    """Tries degrees up to the job's, for as long as each is better than the last."""
    alphas, degrees = ALPHAS if job.is_least_squares else CLASS_ALPHAS if job.blank.classes else (0.0,), _degrees(job)
    trials: list[list[Trial]] = []
    totals: list[Floats] = []
    for degree in degrees:
        progress.listener.advance("Cross-validating", degree - 1, len(degrees))
        trials.append(job.space.rows.each(partial(_try, at_degree(job, degree), alphas), folds))
        totals.append(np.sum([trial.losses for trial in trials[-1]], axis=0))
        if degree > 1 and not totals[-1].sum(axis=0).min() < totals[-2].sum(axis=0).min() * (1 - WORTH_A_DEGREE):
            break
    progress.listener.advance("Cross-validating", len(degrees), len(degrees))
    weight, losses = sum(trial.weight for trial in trials[0]), np.stack(totals, axis=1).reshape(BATCHES, -1)
    sizes = [
        [np.mean([t.path.sizes[t.path.best(p, job.settings.max_kept)] for t in row]) for p in PENALTIES]
        for row in trials
    ]
    degree_at, alpha_at, penalty_at = np.indices((len(trials), len(alphas), len(PENALTIES))).reshape(3, -1)
    size, loss = np.array(sizes)[degree_at, penalty_at], losses.sum(axis=0) / weight
    excess = losses - losses[:, [np.nanargmin(loss)]]
    stderr = excess.std(axis=0, ddof=1) * np.sqrt(BATCHES) / weight
    constant = sum(trial.constant for trial in trials[0]) / weight
    close = np.flatnonzero(loss <= np.nanmin(loss) + LEAN * stderr + 1e-12 * constant)
    chosen = int(close[np.lexsort((-penalty_at[close], loss[close], size[close], degree_at[close]))[0]])
    unit = 1.0 if len(job.blank.targets) == 1 else 1 / len(job.blank.targets)
    record = Tuning(
        folds=len(folds),
        rows=job.space.rows.reduce(_count_held_out, folds),
        degree=tuple((degree_at + 1).tolist()),
        penalty=np.take(PENALTIES, penalty_at),
        alpha=np.take(alphas, alpha_at),
        size=size,
        loss=loss * unit,
        stderr=stderr * unit,
        chosen=chosen,
        r2=float(1 - loss[chosen] / constant) if constant else np.nan,
    )
    job = at_degree(job, record.degree[chosen])._replace(alpha=float(record.alpha[chosen]))
    return Tuned(job, float(record.penalty[chosen]), record, trials[degree_at[chosen]])


def tune_by_gcv(job: Job) -> tuple[Model, MARSRecord]:
    """The degree and size of least GCV, without folds."""
    best: tuple[Model, MARSRecord] | None = None
    for degree in _degrees(job):
        fitted = fit_mars(at_degree(job, degree))
        if best and not fitted[1].gcv < best[1].gcv:
            break
        best = fitted
    assert best
    return best


def _degrees(job: Job) -> range:
    return range(1, 1 + max(1, min(job.settings.max_degree, len({axis.column for axis in job.space.axes}))))


def _count_held_out(shard: Shard, folds: Sequence[Fold]) -> int:
    return int(np.count_nonzero(sum(fold.select(shard, True).w for fold in folds)))


def _try(job: Job, alphas: Sequence[float], fold: Fold) -> Trial:
    train, test = fold.train(job.space.rows).keep(), fold.test(job.space.rows)
    method = job.on(train).method()
    _, path = method.explore()
    at = [path.best(penalty, job.settings.max_kept) for penalty in PENALTIES]
    size = path.sizes[max(at)]
    coefs = np.concatenate(
        [path.coefs(alpha, at)[:, :size] for alpha in alphas] + [method.constant[None] * np.eye(size, 1)]
    )
    basis, bounds = flatten(path.terms[:size], job.space.columns), None
    if job.extrapolation == "hold" or (job.extrapolation == "auto" and job.settings.max_degree > 1):
        # Stands in for each setting's own range guard, by holding the whole sum.
        bounds = widened(*train.reduce(_extents, basis, coefs, merge=widest))
    # Several targets count equally, whatever their units.
    scale = method.problem.scale[:, None] if len(job.blank.targets) > 1 else np.ones((1, 1))
    losses, weight = test.reduce(_losses, basis, coefs, bounds, job.loss, scale)
    return Trial(path, losses[:, :-1].reshape(BATCHES, len(alphas), -1), losses[:, -1].sum(), weight)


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
) -> tuple[Floats, float]:
    totals = np.zeros((BATCHES, len(coefs)))
    for rows, sums in _sums(shard, basis, coefs):
        if bounds:
            sums = np.clip(sums, bounds[0][:, :, None], bounds[1][:, :, None])
        y = (shard.y[:, rows] * scale)[:, None]
        weights = ((shard.start + rows) % BATCHES == np.arange(BATCHES)[:, None]) * shard.w[rows]
        totals += weights @ loss.validation(y, sums.swapaxes(0, 1) * scale[:, :, None]).T
    return totals, float(shard.w.sum())
