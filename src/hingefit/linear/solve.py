"""Least squares on any terms: factorise, solve, and refine until the digits are right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Column, Floats, Ints
from hingefit.data.rows import Rows
from hingefit.linear.factor import Factors, by_cholesky, by_qr
from hingefit.linear.gram import gram
from hingefit.linear.residuals import residuals, two_sum
from hingefit.model.basis import Basis, flatten
from hingefit.model.terms import Term

REFINABLE = 1e-6  # a Cholesky solve with this relative error still gains several digits from each refinement
SETTLED = 1e-21  # of the target's length: an error that leaves five digits to spare for a change of units
EXACT = 1e-27  # of the target's length: this little is the rounding of double-double arithmetic
MAX_STEPS = 6


class Solution(NamedTuple):
    coef: Floats  # (terms, outputs), zero for aliased terms
    rss: Floats  # (outputs,)
    aliased: Ints  # the terms that earlier ones reproduce
    root: Floats  # (rank, terms), with rootᵀ root the inverse of the kept terms' Gram matrix
    low: Floats  # (terms, outputs) what rounding took from `coef`


def least_squares(
    rows: Rows,
    terms: Sequence[Term],
    columns: Sequence[Column],
    *,
    centre: Floats | None = None,
    products: Floats | None = None,
    basis: Basis | None = None,
) -> Solution:
    """The weighted fit of the targets, with the RSS from real residuals.

    A caller that has `products`, which is `gram(rows, basis, centre)`, saves a pass. `centre` lies near the targets'
    mean and needs the constant to be the first term. `basis` is `flatten(terms, columns)`.
    """
    basis = basis or flatten(terms, columns)
    factors = by_cholesky(gram(rows, basis, centre) if products is None else products, terms, REFINABLE)
    factors = factors or by_qr(rows, basis, terms, centre)
    return refine(rows, basis, factors, estimate(factors, centre), settled=1e-15)


def estimate(factors: Factors, centre: Floats | None) -> Solution:
    """The fit as the factors give it, with the RSS by subtraction."""
    coef = factors.root.T @ factors.explained
    low = np.zeros(coef.shape)
    if centre is not None:
        coef[0], low[0] = two_sum(coef[0], centre)
    return Solution(coef, factors.total - np.square(factors.explained).sum(axis=0), factors.aliased, factors.root, low)


def refine(rows: Rows, basis: Basis, factors: Factors, start: Solution, settled: float = SETTLED) -> Solution:
    """Corrects an estimate by fitting its residuals, which takes one pass unless the fit is exact or ill-posed."""
    coef, rss, aliased, root, low = start
    floor = EXACT**2 * (factors.total + np.square(coef[0] * factors.norms[0]))
    for _ in range(MAX_STEPS):
        found = residuals(rows, basis, coef, low)
        step = root @ found.gradient
        coef, low = two_sum(coef, low + root.T @ step)
        gain = np.square(step).sum(axis=0)
        rss = found.rss - gain
        # The step is itself off by about `error`, and so is the RSS that it claims to remove.
        converged = (gain <= rss * 1e-3) & (gain * (factors.error * len(coef) / settled) ** 2 <= factors.total)
        if (converged | (found.rss <= floor)).all():
            break
    real = np.square(coef * factors.norms[:, None]) > floor
    return Solution(np.where(real, coef, 0.0), np.where(rss > floor, rss, 0.0), aliased, root, low * real)
