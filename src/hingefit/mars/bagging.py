"""Many MARS fits on subsamples, merged into one sum of terms."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit import progress
from hingefit.data.column import Floats
from hingefit.data.folds import Fold
from hingefit.data.rows import Shard
from hingefit.linear.losses import Loss
from hingefit.mars.fit import fit_mars
from hingefit.mars.guard import guarded
from hingefit.mars.space import Space
from hingefit.mars.tuning import Tuned, at_degree
from hingefit.model.merge import weighted_sum
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord

# Averaging removes variance but not bias, so members are freer than one model should be, and made to differ.
SOFTER_PENALTY = 0.5  # of the tuned one
COLUMN_SHARE = 0.5  # offered at each step
TAIL_ROWS = 10  # an end of a column with more rows than this reaches every member anyway


class Sample(NamedTuple):
    """A fold whose training rows take in every row with a value beyond the fences."""

    fold: Fold
    fences: Floats  # (2, columns, 1)

    def select(self, shard: Shard, testing: bool) -> Shard:
        part = self.fold.select(shard, testing)
        outside = ((shard.x < self.fences[0]) | (shard.x > self.fences[1])).any(axis=0)
        w, counts = (
            np.where(outside, whole * (not testing), own)
            for whole, own in [(shard.w, part.w), (shard.counts, part.counts)]
        )
        return shard._replace(w=w, counts=counts)


def keeping_outliers(folds: Sequence[Fold], space: Space) -> list[Sample]:
    """A member that never saw a far outlier would extrapolate to it, and spoil the mean on a row that we know."""
    fences = np.tile([[[-np.inf]], [[np.inf]]], (1, len(space.columns), 1))
    for j, tally in enumerate(space.tallies):
        if space.columns[j].kind != "category" and len(tally.values):
            share = min(TAIL_ROWS / tally.ranks[-1], 0.25)
            low, high = tally.quantile(share), tally.quantile(1 - share)
            fences[:, j, 0] = low - (high - low), high + (high - low)
    return [Sample(fold, fences) for fold in folds]


def bag(tuned: Tuned, max_degree: int, samples: Sequence[Sample], seed: int) -> tuple[Model, MARSRecord, list[Model]]:
    """The merged model, its record and its members, one for the training rows of each sample."""
    job, rows = tuned.job, tuned.job.space.rows

    def member(k: int) -> tuple[Model, MARSRecord]:
        degree = min(max_degree, job.settings.max_degree + k % 2)  # every other member goes one higher
        own = at_degree(job.on(rows.map(samples[k].select, False).keep()), degree)
        own = own._replace(settings=own.settings._replace(column_share=COLUMN_SHARE, seed=seed + k))
        fitted = fit_mars(own, tuned.penalty * SOFTER_PENALTY)
        progress.listener.advance("Bagging", k + 1, len(samples))
        return fitted

    members, records = zip(*rows.each(member, range(len(samples))), strict=True)
    model = guarded(weighted_sum(members, np.full(len(members), 1 / len(members))), rows, job.extrapolation)
    method = job.method()
    deviance, total = rows.reduce(_deviances, model, job.loss, method.constant)
    record = replace(
        records[0],
        n=method.problem.n,
        r2=1 - deviance / total if total else np.nan,
        deviance=deviance,
        gcv=np.nan,
        importances=(shares := np.sum([record.importances for record in records], axis=0)) / (shares.sum() or 1),
        max_degree=max(record.max_degree for record in records),
        stop_reason=Counter(record.stop_reason for record in records).most_common(1)[0][0],
        converged=all(record.converged for record in records),
        forward=(),
        pruning=None,
        tuning=tuned.record,
        members=len(members),
        counts=job.space.counts(model.terms),
    )
    return model, record, list(members)


def _deviances(shard: Shard, model: Model, loss: Loss, constant: Floats) -> tuple[float, float]:
    deviance, total = (float(loss.validation(shard.y, eta) @ shard.w) for eta in (model.linear(shard.x), constant.T))
    return deviance, total
