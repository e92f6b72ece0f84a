"""Factorises the terms' Gram matrix G, and decides which terms are aliased.

Both routes give a `root` with rootᵀ root = G⁻¹. Its row for a term is that term, less its fit by the earlier ones,
scaled to length one. So with `noise` the rounding error in each term, |row| · noise is the share of what the term adds
that could be rounding, and the term is aliased when that reaches one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Rows, Shard
from hingefit.model.basis import Basis, evaluate
from hingefit.model.terms import Power, Term

EPSILON = float(np.finfo(float).eps)
ARITHMETIC = 1e-12  # of a term's length: well above the error of a QR, and above the rounding of 15-digit files
STORAGE = 4 * EPSILON  # of a column's uncentred size: a few roundings of the values as the user holds them
QR_CELLS = 2**16
NONE = np.empty(0, np.int64)


class Factors(NamedTuple):
    root: Floats  # (rank, terms), zero in the columns of aliased terms
    aliased: Ints
    explained: Floats  # (rank, outputs) the targets in the orthonormal basis, so that rootᵀ explained is the fit
    total: Floats  # (outputs,) the targets' sums of squares
    norms: Floats  # (terms,)
    error: float  # the relative error to expect in that fit


def by_cholesky(products: Floats, terms: Sequence[Term], tolerance: float) -> Factors | None:
    """From the Gram matrix of terms and targets. None unless the rank is plainly full and the error tolerable."""
    size, squares = len(terms), products.diagonal()
    if not squares[:size].all():  # constant columns are common, and need no QR to be found
        live = np.flatnonzero(squares[:size])
        lanes = np.append(live, np.arange(size, len(products)))
        found = by_cholesky(products[np.ix_(lanes, lanes)], [terms[t] for t in live], tolerance) if len(live) else None
        return found and _among(found, live, np.sqrt(squares[:size]))
    lower, failed = lapack.dpotrf(products[:size, :size], lower=True)
    if failed:
        return None
    root, norms = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0], np.sqrt(squares[:size])
    error = _inflation(root, norms) * EPSILON
    if not (error <= tolerance and (np.abs(root) @ _noise(terms, norms)).max() < 0.5):
        return None
    return Factors(root, NONE, root @ products[:size, size:], squares[size:], norms, error)


def by_qr(rows: Rows, basis: Basis, terms: Sequence[Term], centre: Floats | None) -> Factors:
    """From the rows, dropping each term that the earlier ones reproduce."""
    return _reveal(rows.reduce(_shard_triangle, basis, centre, merge=_stack), terms)


def _reveal(r: Floats, terms: Sequence[Term]) -> Factors:
    """From the R factor of terms and targets, which is overwritten."""
    size, lengths = len(terms), np.linalg.norm(r, axis=0)
    noise, kept = _noise(terms, lengths[:size]), np.empty(size, np.int64)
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
    root, kept = root[:rank, :rank], kept[:rank]
    error = np.sqrt(_inflation(root, lengths[kept])) * EPSILON
    return _among(Factors(root, NONE, r[:rank, size:], lengths[size:] ** 2, lengths[kept], error), kept, lengths[:size])


def _among(factors: Factors, kept: Ints, norms: Floats) -> Factors:
    """The factors of the kept terms, as those of all terms."""
    root = np.zeros((len(kept), len(norms)))
    root[:, kept] = factors.root
    return factors._replace(root=root, aliased=np.setdiff1d(np.arange(len(norms)), kept), norms=norms)


def _inflation(root: Floats, norms: Floats) -> float:
    """The largest variance inflation factor, which is within a factor of `terms`² of the condition number."""
    return float(np.square(root * norms).sum(axis=0).max(initial=1))


def _noise(terms: Sequence[Term], norms: Floats) -> Floats:
    """The length of each term's rounding error. Centring a column hides how coarsely its values were stored."""
    lengths, coarseness = norms.tolist(), {}
    for term, length in zip(terms, lengths, strict=True):
        if len(term) == 1 and isinstance(factor := term[0], Power) and factor.power == 1 and length and not terms[0]:
            coarseness[factor.column] = STORAGE * abs(factor.centre * factor.scale) * lengths[0] / length
    shares = [ARITHMETIC] * len(terms)
    for t, term in enumerate(terms):
        for factor in term:
            if isinstance(factor, Power):
                shares[t] += factor.power * coarseness.get(factor.column, 0.0)
    return norms * shares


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
    return np.linalg.qr(np.hstack([first.T, second.T]).T, mode="r")
