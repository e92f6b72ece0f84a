"""Residuals and their products with the terms, in double-double arithmetic.

A number is the unevaluated sum of a high and a low double, which together carry about 32 digits.
"""

from typing import Any, NamedTuple

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.rows import Rows, Shard
from hingefit.kernel import kernel
from hingefit.linear.intrinsics import fma
from hingefit.model.basis import POWER, Basis, evaluate_term

BLOCK = 256  # each term has four rows of scratch, so this is less than other passes take


class Residuals(NamedTuple):
    gradient: Floats  # (terms, outputs) Σ w · term · residual
    low: Floats  # what rounding took from it
    rss: Floats  # (outputs,)


def residuals(rows: Rows, basis: Basis, coef: Floats, low: Floats) -> Residuals:
    """Of the fit with the (terms, outputs) coefficients `coef` + `low`."""
    return rows.reduce(_shard_residuals, basis, coef, low, merge=_merge)


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its exact error (Knuth), of numbers or of arrays."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


_two_sum = kernel(two_sum)


@kernel
def add_product(high: float, low: float, a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """(high + low) + (a + a_low) · (b + b_low)."""
    product = a * b
    total, error = _two_sum(high, product)
    return total, low + (error + fma(a_low, b, fma(a, b_low, fma(a, b, -product))))


def _shard_residuals(shard: Shard, basis: Basis, coef: Floats, low: Floats) -> Residuals:
    sums, rss = np.empty((coef.shape[1], 2, len(coef))), np.empty(coef.shape[1])
    for k, y in enumerate(shard.y):
        scratch = np.zeros((4, len(coef) + 1, min(BLOCK, len(y))))
        rss[k] = _residuals(basis, shard.x, y, shard.w, np.array([coef[:, k], low[:, k]]), scratch, sums[k])
    return Residuals(sums[:, 0].T, sums[:, 1].T, rss)


def _merge(first: Residuals, second: Residuals) -> Residuals:
    gradient, error = two_sum(first.gradient, second.gradient)
    return Residuals(gradient, error + first.low + second.low, first.rss + second.rss)


@kernel
def _residuals(basis: Basis, x: Floats, y: Floats, w: Floats, coef: Floats, scratch: Floats, out: Floats) -> float:
    """Gives the RSS, and writes the gradient into `out`. It and `coef` are (2, terms), high and low.

    `scratch` holds the high and low values, then the high and low running sums, of each term and of the residual.
    """
    terms, rss = coef.shape[1], 0.0
    r, r_low = scratch[0, terms], scratch[1, terms]
    for start in range(0, len(y), BLOCK):
        size = len(y[start : start + BLOCK])
        for i in range(size):
            r[i], r_low[i] = y[start + i], 0.0
        for t in range(terms):
            v, v_low, c, c_low = scratch[0, t, :size], scratch[1, t], -coef[0, t], -coef[1, t]
            if not _evaluate_powers(basis, t, x, start, v, v_low):
                evaluate_term(basis, t, x, start, v)
            for i in range(size):
                r[i], r_low[i] = add_product(r[i], r_low[i], v[i], v_low[i], c, c_low)
        part = 0.0
        for i in range(size):
            high, low = _two_sum(r[i], r_low[i])
            r[i], r_low[i] = add_product(0.0, 0.0, high, low, w[start + i], 0.0)
            part += r[i] * high
        rss += part
        for t in range(terms):
            v, v_low, g, g_low = scratch[0, t, :size], scratch[1, t], scratch[2, t], scratch[3, t]
            for i in range(size):
                g[i], g_low[i] = add_product(g[i], g_low[i], v[i], v_low[i], r[i], r_low[i])
    for t in range(terms):
        high = low = 0.0
        for i in range(len(r)):
            high, error = _two_sum(high, scratch[2, t, i])
            low += error + scratch[3, t, i]
        out[0, t], out[1, t] = _two_sum(high, low)
    return rss


@kernel
def _evaluate_powers(basis: Basis, term: int, x: Floats, start: int, high: Floats, low: Floats) -> bool:
    """Evaluates a term if it is a product of powers, where rounding would cost digits in the user's units."""
    for f in range(basis.starts[term], basis.starts[term + 1]):
        if basis.factors[f, 0] != POWER:
            return False
    for i in range(len(high)):
        high[i], low[i] = 1.0, 0.0
    for f in range(basis.starts[term], basis.starts[term + 1]):
        row = basis.factors[f]
        values, fill, centre, scale = x[int(row[1]), start : start + len(high)], row[2], row[5], row[6]
        for _ in range(int(row[7])):
            for i in range(len(high)):
                u, u_low = _two_sum(values[i] if values[i] == values[i] else fill, -centre)
                high[i], low[i] = add_product(0.0, 0.0, high[i], low[i], u * scale, u_low * scale)
    return True
