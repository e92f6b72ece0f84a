"""Factorises the terms' Gram matrix G, and decides which terms are aliased.

Both routes give a `root` with rootᵀ root = G⁻¹. Its row for a term is that term, less its fit by the earlier ones,
scaled to length one. So with `noise` the rounding error in each term, |row| · noise is the share of what the term adds
that could be rounding, and the term is aliased when that reaches one.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Rows, Shard
from hingefit.kernel import kernel
from hingefit.model.basis import POWER, Basis, evaluate

EPSILON = float(np.finfo(float).eps)
ARITHMETIC = 1e-12  # of a term's length: well above the error of a QR, and above the rounding of 15-digit files
STORAGE = 4 * EPSILON  # of a column's uncentred size: a few roundings of the values as the user holds them
QR_CELLS = 2**16


class Factors(NamedTuple):
    root: Floats  # (rank, terms), zero in the columns of aliased terms
    aliased: Ints
    explained: Floats  # (rank, outputs) the targets in the orthonormal basis, so that rootᵀ explained is the fit
    total: Floats  # (outputs,) the targets' sums of squares
    norms: Floats  # (terms,)
    error: float  # the relative error to expect in that fit


def by_cholesky(products: Floats, basis: Basis, tolerance: float) -> Factors | None:
    """From the Gram matrix of terms and targets. None unless the rank is plainly full and the error tolerable."""
    size, squares = len(basis.starts) - 1, products.diagonal().copy()
    norms = np.sqrt(squares[:size])
    kept = norms.nonzero()[0]  # constant columns are common, and need no QR to be found
    own = products[:size] if len(kept) == size else products[kept][:, np.append(kept, range(size, len(products)))]
    lower, failed = lapack.dpotrf(own[:, : len(kept)], lower=True)
    if failed or not len(kept):
        return None
    root = np.ascontiguousarray(lapack.dtrtri(lower, lower=True, overwrite_c=True)[0])
    inflation, doubt = _assess(root, norms[kept], _noise(basis, norms)[kept])
    if not (inflation * EPSILON <= tolerance and doubt < 0.5):
        return None
    explained = root @ own[:, len(kept) :]
    return Factors(*_among(root, kept, size), explained, squares[size:], norms, inflation * EPSILON)


def by_qr(rows: Rows, basis: Basis, centre: Floats | None) -> Factors:
    """From the rows, dropping each term that the earlier ones reproduce."""
    r = rows.reduce(_shard_triangle, basis, centre, merge=_stack)
    size, lengths = len(basis.starts) - 1, np.linalg.norm(r, axis=0)
    noise, kept = _noise(basis, lengths[:size]), np.empty(size, np.int64)
    root, rank = np.zeros((min(len(r), size),) * 2), 0  # over the kept terms only
    for j in range(size):
        rest = r[rank : j + 1, j].copy()
        length, weights = np.linalg.norm(rest), r[:rank, j] @ root[:rank, :rank]
        if length <= noise[j] + np.abs(weights) @ noise[kept[:rank]]:
            continue
        # A Householder reflection closes the hole that the dropped terms left under the diagonal.
        pivot = -np.copysign(length, rest[0])
        rest[0] -= pivot
        r[rank : j + 1, j:] += np.outer(rest / pivot / rest[0], rest @ r[rank : j + 1, j:])
        root[rank, :rank], root[rank, rank], kept[rank] = -weights / pivot, 1 / pivot, j
        rank += 1
        if rank == len(r):
            break
    root, kept = root[:rank, :rank].copy(), kept[:rank]
    error = np.sqrt(_assess(root, lengths[kept], noise[kept])[0]) * EPSILON
    return Factors(*_among(root, kept, size), r[:rank, size:].copy(), lengths[size:] ** 2, lengths[:size], error)


def _among(root: Floats, kept: Ints, size: int) -> tuple[Floats, Ints]:
    """The root of the kept terms as that of all `size`, and the terms that were not kept."""
    if len(kept) == size:
        return root, kept[:0]
    spread = np.zeros((len(kept), size))
    spread[:, kept] = root
    return spread, np.setdiff1d(np.arange(size), kept)


@kernel
def _assess(root: Floats, norms: Floats, noise: Floats) -> tuple[float, float]:
    """The largest variance inflation factor, which stands in for G's condition number, and the largest noise share."""
    inflation, doubt = 1.0, 0.0
    for i in range(len(root)):
        variance = share = 0.0
        for j in range(len(root)):
            variance += (root[j, i] * norms[i]) * (root[j, i] * norms[i])
            share += abs(root[i, j]) * noise[j]
        inflation = inflation if variance <= inflation else variance  # so that a NaN is not passed over
        doubt = doubt if share <= doubt else share
    return inflation, doubt


@kernel
def _noise(basis: Basis, norms: Floats) -> Floats:
    """The length of each term's rounding error. Centring a column hides how coarsely its values were stored."""
    starts, factors, width = basis.starts, basis.factors, 0
    for f in range(len(factors)):
        width = max(width, int(factors[f, 1]) + 1)
    coarseness, noise = np.zeros(width), np.empty(len(norms))
    for t in range(len(norms)):
        share = ARITHMETIC
        for f in range(starts[t], starts[t + 1]):
            if factors[f, 0] == POWER:
                column, offset, power = int(factors[f, 1]), abs(factors[f, 5] * factors[f, 6]), factors[f, 7]
                # A column's plain term gives its spread, and the constant before it the root of the total weight.
                if power == 1 and starts[t + 1] - starts[t] == 1 and starts[1] == 0 and norms[t]:
                    coarseness[column] = STORAGE * offset * norms[0] / norms[t]
                share += power * coarseness[column]
        noise[t] = share * norms[t]
    return noise


def _shard_triangle(shard: Shard, basis: Basis, centre: Floats | None) -> Floats:
    size, height = len(basis.starts) - 1 + len(shard.y), len(shard.w)
    r, step = np.empty((0, size)), max(4 * size, QR_CELLS // size)
    y = shard.y if centre is None else shard.y - centre[:, None]
    for start in range(0, height, step):
        stop = min(start + step, height)
        block = np.vstack([evaluate(basis, shard.x, start, stop), y[:, start:stop]]) * np.sqrt(shard.w[start:stop])
        r = _stack(r, block.T)
    return r


def _stack(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.hstack([first.T, second.T]).T, mode="r"))
