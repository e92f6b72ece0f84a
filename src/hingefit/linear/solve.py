"""Least squares on any terms: factorise, solve, and refine until the digits are right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Column, Floats, Ints
from hingefit.data.rows import Rows
from hingefit.kernel import kernel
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
    factors = by_cholesky(gram(rows, basis, centre) if products is None else products, basis, REFINABLE)
    factors = factors or by_qr(rows, basis, centre)
    solution = estimate(factors, centre)
    refine(rows, basis, factors, solution, settled=1e-15)
    return solution


def estimate(factors: Factors, centre: Floats | None) -> Solution:
    """The fit as the factors give it, with the RSS by subtraction."""
    coef, low = np.zeros((2, len(factors.norms), len(factors.total)))
    if centre is not None:
        coef[0] = centre
    gain = _advance(factors.root, factors.explained, coef, low)
    return Solution(coef, factors.total - gain, factors.aliased, factors.root, low)


def refine(rows: Rows, basis: Basis, factors: Factors, solution: Solution, settled: float = SETTLED) -> None:
    """Corrects a solution in place by fitting its residuals. One pass does, unless the fit is exact or ill-posed."""
    coef, rss, _, root, low = solution
    # A step is itself off by about `error` in each term.
    slack = (settled / (factors.error * len(coef))) ** 2
    for _ in range(MAX_STEPS):
        found = residuals(rows, basis, coef, low)
        gain = _advance(root, root @ found.gradient, coef, low)
        if _settle(coef, low, rss, found.rss, gain, factors.total, factors.norms, slack):
            break


@kernel
def _advance(root: Floats, step: Floats, coef: Floats, low: Floats) -> Floats:
    """Adds a (rank, outputs) step in the orthonormal basis to the coefficients. Gives the RSS that it removes."""
    gain = np.zeros(step.shape[1])
    for k in range(len(gain)):
        for i in range(len(root)):
            gain[k] += step[i, k] * step[i, k]
        for t in range(len(coef)):
            change = 0.0
            for i in range(len(root)):
                change += root[i, t] * step[i, k]
            high, error = two_sum(coef[t, k], change)
            coef[t, k], low[t, k] = two_sum(high, error + low[t, k])
    return gain


@kernel
def _settle(
    coef: Floats, low: Floats, rss: Floats, before: Floats, gain: Floats, total: Floats, norms: Floats, slack: float
) -> bool:
    """Writes the RSS after a step, makes zero what only rounding keeps from it, and says whether the step was small."""
    done = True
    for k in range(len(rss)):
        floor = EXACT * EXACT * total[k] + (EXACT * coef[0, k] * norms[0]) * (EXACT * coef[0, k] * norms[0])
        rss[k] = before[k] - gain[k] if before[k] - gain[k] > floor else 0.0
        for t in range(len(coef)):
            if abs(coef[t, k]) * norms[t] <= np.sqrt(floor):
                coef[t, k] = low[t, k] = 0.0
        if before[k] > floor and (gain[k] > 1e-3 * rss[k] or gain[k] > slack * total[k]):
            done = False
    return done
