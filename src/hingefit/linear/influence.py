"""What depends on single rows: leverage, Cook's distance, and standard errors that allow unequal variances."""

from collections.abc import Iterator

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.rows import Rows, Shard
from hingefit.linear.powers import to_user_units
from hingefit.linear.record import Robust
from hingefit.model.basis import BLOCK, evaluate
from hingefit.model.model import Model, NormalIntervals

INFLUENCE = "residual", "standardized", "leverage", "cooks_distance"
PINNED = 1e-9  # with a leverage this near to one, the fit passes through the row whatever its target


def normal_intervals(model: Model) -> NormalIntervals:
    assert isinstance(model.intervals, NormalIntervals)
    return model.intervals


def user_root(model: Model) -> Floats:
    """(terms, rank), and times its transpose the covariance of the coefficients in the user's units, over sigma²."""
    return to_user_units(model.terms, normal_intervals(model).root.T)


def shard_influence(shard: Shard, model: Model) -> list[Floats]:
    """The (figures, outputs, rows) values that `INFLUENCE` names, in a list so that adding joins the shards."""
    intervals, precision = normal_intervals(model), shard.w / shard.counts
    residual = shard.y - model.predict(shard.x)
    leverage = precision * np.concatenate([np.square(q).sum(axis=0) for _, q in _orthonormal(model, shard.x)])
    spare = np.where(leverage < 1 - PINNED, 1 - leverage, np.nan)
    sigma = np.where(intervals.sigma > 0, intervals.sigma, np.nan)
    standardized = residual * np.sqrt(precision / spare) / sigma[:, None]
    cook = standardized**2 * leverage / spare / max(1, len(intervals.root))
    return [np.array(np.broadcast_arrays(residual, standardized, leverage, cook))]


def robust_errors(rows: Rows, model: Model, explained: Floats) -> Robust:
    """HC3. `explained` is the (rank, outputs) fit in the orthonormal basis."""
    intervals = normal_intervals(model)
    sigma = np.where(intervals.sigma > 0, intervals.sigma, 1.0)
    *spreads, pinned = rows.reduce(_shard_spreads, model, sigma)
    root = user_root(model)
    lengths = np.hypot.reduce(root, axis=1)
    root /= np.where(lengths > 0, lengths, np.nan)[:, None]
    shares = np.array([((root @ spread) * root).sum(axis=1) for spread in (*spreads, pinned)]).T
    # A pinned row says nothing of its own variance, so what depends on it has no standard error.
    stderr = np.sqrt(np.where(shares[:, -1:] < PINNED, np.abs(shares[:, :-1]), np.nan)) * lengths[:, None]
    first, f = int(not model.terms[0]), np.full(len(sigma), np.nan)
    for k, spread in enumerate(spreads):
        z, tested = explained[first:, k] / sigma[k], spread[first:, first:]
        if len(z) and intervals.sigma[k] > 0 and not pinned.any() and np.linalg.matrix_rank(tested) == len(z):
            f[k] = z @ np.linalg.solve(tested, z) / len(z)
    return Robust(stderr * intervals.sigma, f)


def _shard_spreads(shard: Shard, model: Model, sigma: Floats) -> Floats:
    """For each output, the covariance of the fit in the orthonormal basis over sigma². Last, the pinned rows' part."""
    rank = len(normal_intervals(model).root)
    total = np.zeros((len(sigma) + 1, rank, rank))
    residual, precision = (shard.y - model.predict(shard.x)) / sigma[:, None], shard.w / shard.counts
    for part, q in _orthonormal(model, shard.x):
        spare = 1 - precision[part] * np.square(q).sum(axis=0)
        left_out = residual[:, part] * precision[part] / np.where(spare > PINNED, spare, np.inf)
        for k, size in enumerate([*left_out, (spare <= PINNED) * np.sqrt(precision[part])]):
            if size.any():
                scaled = q * (size * np.sqrt(shard.counts[part]))
                total[k] += scaled @ scaled.T
    return total


def _orthonormal(model: Model, x: Floats) -> Iterator[tuple[slice, Floats]]:
    """Blocks of rows, with their (rank, rows) values in the basis that is orthonormal on the training rows."""
    for start in range(0, x.shape[1], 4 * BLOCK):
        stop = min(start + 4 * BLOCK, x.shape[1])
        yield slice(start, stop), normal_intervals(model).root @ evaluate(model.basis, x, start, stop)
