"""The first pass of a fit: ranges, means and, for a linear model, the whole Gram matrix.

Nobody knows the means before the pass, so each shard centres on its own and the merge moves the centres.
"""

from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Rows, Shard
from hingefit.kernel import kernel
from hingefit.linear.gram import shard_gram
from hingefit.linear.intrinsics import LANES, scan
from hingefit.model.basis import Basis


class Survey(NamedTuple):
    """Arrays run over the columns and then the targets, except `shift` and `products`."""

    low: Floats
    high: Floats
    mean: Floats  # weighted, and exact for a constant
    shift: Floats  # what was taken from each term and target: its source's mean
    products: Floats  # their Gram matrix, which overflows if they are huge
    sources: Ints
    log_weights: float  # Σ log w over observations, for the likelihood


def survey(rows: Rows, basis: Basis, sources: Ints) -> Survey:
    """The constant comes first in `basis`. `sources` gives the position of each term's and target's mean, or -1."""
    return rows.reduce(_shard_survey, basis, sources, merge=_merge)


def _shard_survey(shard: Shard, basis: Basis, sources: Ints) -> Survey:
    low, high, mean, shift = _describe(shard.x, shard.y, shard.w, sources)
    log_weights = 0.0 if shard.w is shard.counts else float(shard.counts @ np.log(shard.w / shard.counts))
    return Survey(low, high, mean, shift, shard_gram(shard, basis, shift), sources, log_weights)


def _merge(first: Survey, second: Survey) -> Survey:
    _absorb(first, second)
    return first._replace(log_weights=first.log_weights + second.log_weights)


@kernel
def _describe(x: Floats, y: Floats, w: Floats, sources: Ints) -> tuple[Floats, Floats, Floats, Floats]:
    size, whole = len(x) + len(y), len(w) // (4 * LANES) * (4 * LANES)
    low, high, mean, shift = np.empty(size), np.empty(size), np.empty(size), np.empty(len(sources))
    weight = 0.0
    for i in range(len(w)):
        weight += w[i]
    for j in range(size):
        values = x[j] if j < len(x) else y[j - len(x)]
        least, most, total = scan(values, w, whole)
        for i in range(whole, len(w)):
            least, most, total = min(least, values[i]), max(most, values[i]), total + w[i] * values[i]
        low[j], high[j], mean[j] = least, most, min(most, total / weight) if total / weight > least else least
    for t in range(len(sources)):
        shift[t] = mean[sources[t]] if sources[t] >= 0 else 0.0
    return low, high, mean, shift


@kernel
def _absorb(total: Survey, part: Survey) -> None:
    share = part.products[0, 0] / (total.products[0, 0] + part.products[0, 0])
    for j in range(len(total.mean)):
        total.low[j], total.high[j] = min(total.low[j], part.low[j]), max(total.high[j], part.high[j])
        total.mean[j] += share * (part.mean[j] - total.mean[j])
    for side in (part, total):
        products = side.products
        for t in range(len(products) - 1, 0, -1):
            if total.sources[t] >= 0:
                # Moving a centre adds a multiple of the constant to that term.
                move, side.shift[t] = side.shift[t] - total.mean[total.sources[t]], total.mean[total.sources[t]]
                for u in range(len(products)):
                    products[t, u] += move * products[0, u]
                for u in range(len(products)):
                    products[u, t] += move * products[u, 0]
    for t in range(len(total.products)):
        for u in range(len(total.products)):
            total.products[t, u] += part.products[t, u]
