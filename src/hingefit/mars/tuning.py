"""Chooses the degree, the size and a ridge by cross-validation.

One forward pass for each fold and degree serves every size and ridge. The size is tuned through GCV's penalty, which
means the same on a fold as on all rows, where a count of terms would not.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit import progress
from hingefit.data.column import Floats, Ints
from hingefit.data.folds import Fold
from hingefit.data.rows import Shard
from hingefit.mars.fit import Job, fit_mars
from hingefit.mars.guard import guarded
from hingefit.mars.problem import pose
from hingefit.mars.settings import default_penalty
from hingefit.mars.trial import BATCHES, PENALTIES, Trial, constant_loss, try_fold
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord, Tuning

ALPHAS = (0.0, 0.03, 0.3, 3.0, 10.0, 30.0)
CLASS_ALPHAS = (0.1, 0.5, 2.5)
DEGREE_LEAN, SIZE_LEAN = 0.7, 0.3  # a simpler setting wins when it is within this many standard errors of the best
IDLE_STEPS = 30  # many effects that are each as weak as noise can add up, and the folds tell whether they do
WORTH_A_DEGREE = 0.005  # the share of the loss that a degree must remove for the next one to be tried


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
    """A tuned search has more parents and a larger budget, and so more chances to fit a thin corner of the data."""
    own = job.settings._replace(max_degree=degree, penalty=default_penalty(degree))
    return job._replace(settings=own._replace(mirrors=True, interaction_span=3.0, idle_steps=IDLE_STEPS))


def tune(job: Job, folds: Sequence[Fold]) -> Tuned:
    """Tries degrees up to the job's, for as long as each is better than the last."""
    alphas, degrees = ALPHAS if job.is_least_squares else CLASS_ALPHAS if job.blank.classes else (0.0,), _degrees(job)
    # Several targets count equally, whatever their units.
    targets = len(job.blank.targets)
    scale = pose(job.space.rows).scale[:, None] / targets**0.5 if targets > 1 else np.ones((1, 1))
    trials: list[list[Trial]] = []
    totals: list[Floats] = []
    for degree in degrees:
        progress.listener.advance("Cross-validating", degree - 1, len(degrees))
        trials.append(job.space.rows.each(partial(try_fold, at_degree(job, degree), alphas, scale), folds))
        totals.append(np.sum([trial.losses for trial in trials[-1]], axis=0))
        if degree > 1 and not totals[-1].sum(axis=0).min() < totals[-2].sum(axis=0).min() * (1 - WORTH_A_DEGREE):
            break
    progress.listener.advance("Cross-validating", len(degrees), len(degrees))
    held_out = job.space.rows.map(_held_out, folds)
    rows, weight = held_out.reduce(_rows_and_weight)
    losses = np.stack(totals, axis=1).reshape(BATCHES, -1) / weight
    sizes = np.mean([[trial.sizes for trial in row] for row in trials], axis=1)
    degree_at, alpha_at, penalty_at = np.indices((len(trials), len(alphas), len(PENALTIES))).reshape(3, -1)
    size, loss = sizes[degree_at, penalty_at], losses.sum(axis=0)
    constant = constant_loss(job.on(held_out), scale) / weight
    close, stderr = _close_to_best(losses, np.arange(len(loss)), DEGREE_LEAN, constant)
    close, _ = _close_to_best(losses, np.flatnonzero(degree_at == degree_at[close].min()), SIZE_LEAN, constant)
    chosen = int(close[np.lexsort((-penalty_at[close], loss[close], size[close]))[0]])
    record = Tuning(
        folds=len(folds),
        rows=rows,
        degree=tuple((degree_at + 1).tolist()),
        penalty=np.take(PENALTIES, penalty_at),
        alpha=np.take(alphas, alpha_at),
        size=size,
        loss=loss,
        stderr=stderr,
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


def _close_to_best(losses: Floats, among: Ints, lean: float, constant: float) -> tuple[Ints, Floats]:
    """Those settings within `lean` standard errors of the best among them, and the errors of all."""
    excess = losses - losses[:, [among[np.nanargmin(losses[:, among].sum(axis=0))]]]
    stderr = excess.std(axis=0, ddof=1) * np.sqrt(BATCHES)
    return among[(excess.sum(axis=0) <= lean * stderr + 1e-12 * constant)[among]], stderr


def _degrees(job: Job) -> range:
    return range(1, 1 + max(1, min(job.settings.max_degree, len({axis.column for axis in job.space.axes}))))


def _held_out(shard: Shard, folds: Sequence[Fold]) -> Shard:
    """Each row, as many times as it is tested."""
    times = np.sum([fold.select(shard, True).w > 0 for fold in folds], axis=0)
    return shard._replace(w=shard.w * times, counts=shard.counts * times)


def _rows_and_weight(shard: Shard) -> tuple[int, float]:
    return int(np.count_nonzero(shard.w)), float(shard.w.sum())
