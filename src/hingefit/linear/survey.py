"""The first pass of a fit: ranges, means and, for a linear model, the whole Gram matrix.

Nobody knows the means before the pass, so each shard centres on its own and the merge moves the centres.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.dataset import Dataset
from hingefit.data.rows import Shard
from hingefit.kernel import kernel
from hingefit.linear.gram import shard_gram
from hingefit.linear.intrinsics import LANES, scan
from hingefit.model.basis import Basis, flatten
from hingefit.model.terms import Power, Term


class Survey(NamedTuple):
    low: Floats  # of each column and then each target
    high: Floats
    mean: Floats  # weighted, and exact for a constant
    basis: Basis  # the terms, centred on those means
    products: Floats  # the Gram matrix of them and the centred targets, which overflows if they are huge
    log_weights: float  # Σ log w over observations, for the likelihood


class _Part(NamedTuple):
    low: Floats
    high: Floats
    mean: Floats  # with a zero at the end, for what is not centred
    products: Floats
    log_weights: Floats  # (1,)
    sources: Ints  # for each term and target, the position of the mean that it is centred on, or -1


def survey(dataset: Dataset, terms: Sequence[Term]) -> Survey:
    """`terms` are the constant, and then any uncentred columns and dummies."""
    width, basis = len(dataset.columns), flatten(terms, dataset.columns)
    listed = [term[0].column if term and type(term[0]) is Power else -1 for term in terms]
    sources = np.array([*listed, *range(width, width + len(dataset.targets))])
    found = dataset.rows.reduce(_shard_survey, basis, sources, merge=_merge)
    basis.factors[:, 5] = found.mean[sources[1 : len(terms)]]  # each factor's centre, which spares flattening again
    return Survey(found.low, found.high, found.mean[:-1], basis, found.products, float(found.log_weights[0]))


def _shard_survey(shard: Shard, basis: Basis, sources: Ints) -> _Part:
    low, high, mean = _describe(shard.x, shard.y, shard.w)
    log_weights = 0.0 if shard.w is shard.counts else shard.counts @ np.log(shard.w / shard.counts)
    return _Part(low, high, mean, shard_gram(shard, basis, mean[sources]), np.array([log_weights]), sources)


def _merge(first: _Part, second: _Part) -> _Part:
    _absorb(first, second)
    return first


@kernel
def _describe(x: Floats, y: Floats, w: Floats) -> tuple[Floats, Floats, Floats]:
    size, whole = len(x) + len(y), len(w) // (4 * LANES) * (4 * LANES)
    low, high, mean = np.empty(size), np.empty(size), np.zeros(size + 1)
    weight = 0.0
    for i in range(len(w)):
        weight += w[i]
    for j in range(size):
        values = x[j] if j < len(x) else y[j - len(x)]
        least, most, total = scan(values, w, whole)
        for i in range(whole, len(w)):
            least, most, total = min(least, values[i]), max(most, values[i]), total + w[i] * values[i]
        low[j], high[j], mean[j] = least, most, min(most, total / weight) if total / weight > least else least
    return low, high, mean


@kernel
def _absorb(total: _Part, part: _Part) -> None:
    share, mean = part.products[0, 0] / (total.products[0, 0] + part.products[0, 0]), np.empty(len(total.mean))
    for j in range(len(mean)):
        mean[j] = total.mean[j] + share * (part.mean[j] - total.mean[j])
    for side in (total, part):
        products = side.products
        for t, source in enumerate(total.sources):
            if source >= 0:
                move = side.mean[source] - mean[source]  # which adds a multiple of the constant to that term
                for u in range(len(products)):
                    products[t, u] += move * products[0, u]
                for u in range(len(products)):
                    products[u, t] += move * products[u, 0]
    for t in range(len(total.products)):
        for u in range(len(total.products)):
            total.products[t, u] += part.products[t, u]
    for j in range(len(total.low)):
        total.mean[j] = mean[j]
        total.low[j], total.high[j] = min(total.low[j], part.low[j]), max(total.high[j], part.high[j])
    total.log_weights[0] += part.log_weights[0]
