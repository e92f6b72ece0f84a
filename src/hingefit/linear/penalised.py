"""Solves on a Gram matrix, with a ridge or with signs that the coefficients must respect."""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from hingefit.data.column import Floats

JITTER = 1e-12  # of the diagonal: keeps a matrix that is positive up to rounding factorisable


def inverse_root(matrix: Floats) -> Floats:
    """L⁻¹, where L Lᵀ is the positive semi-definite `matrix`. A zero on its diagonal gives a row of zeros."""
    diagonal = matrix.diagonal()
    scale = np.divide(1, np.sqrt(np.maximum(diagonal, 0)), out=np.zeros(len(matrix)), where=diagonal > 0)
    unit, jitter, failed = matrix * scale * scale[:, None], JITTER, True
    while failed and jitter < len(matrix):
        np.fill_diagonal(unit, 1 + jitter)
        lower, failed = lapack.dpotrf(unit, lower=True)
        jitter *= 100
    root: Floats = lapack.dtrtri(lower, lower=True)[0] * scale
    return root


def variances(gram: Floats) -> Floats:
    """Of each term, from a Gram matrix whose first term is the constant. A ridge is in these units."""
    spread: Floats = np.maximum(gram.diagonal() / gram[0, 0] - np.square(gram[0, : len(gram)] / gram[0, 0]), 0)
    return spread


def nested_solutions(matrix: Floats, products: Floats) -> Floats:
    """The (sizes, terms, outputs) solutions on the first term, the first two, and so on, from one factorisation."""
    root = inverse_root(matrix)
    return np.cumsum(root[:, :, None] * (root @ products)[:, None, :], axis=0)


def bounded_step(matrix: Floats, gradient: Floats, coef: Floats, bounds: Floats) -> Floats:
    """The step that minimises ½ sᵀ matrix s − gradientᵀ s while bounds · (coef + s) ≥ 0.

    Its dual is least squares with multipliers that may not be negative, one for each bound.
    """
    root = inverse_root(matrix)
    free = root @ gradient
    if len(bounds) and (slack := bounds @ (coef + root.T @ free)).min() < 0:
        pushes = root @ bounds.T
        pushes /= (lengths := np.maximum(np.linalg.norm(pushes, axis=0), 1e-300))
        # Any vector whose products with the pushes are the slacks will do as the target.
        target = np.linalg.lstsq(pushes.T, slack / lengths)[0]
        free = free + pushes @ nnls(pushes, -target, maxiter=50 * len(bounds))[0]
    step: Floats = root.T @ free
    return step
