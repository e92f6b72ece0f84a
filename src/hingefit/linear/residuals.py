"""Residuals and their products with the terms, in double-double arithmetic.

A number is the unevaluated sum of a high and a low double, which together carry about 32 digits.
"""

from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.rows import Rows, Shard
from hingefit.kernel import kernel, subkernel
from hingefit.linear.intrinsics import fma
from hingefit.model.basis import POWER, Basis, evaluate_term, or_fill

BLOCK = 256  # each term has four rows of scratch, so this is less than other passes take


class Residuals(NamedTuple):
    gradient: Floats  # (terms, outputs) Σ w · term · residual
    low: Floats  # what rounding took from it
    rss: Floats  # (outputs,)


def residuals(rows: Rows, basis: Basis, coef: Floats, low: Floats) -> Residuals:
    """Of the fit with the (terms, outputs) coefficients `coef` + `low`."""
    return rows.reduce(_shard_residuals, basis, coef, low, merge=_merge)


@subkernel
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@subkernel
def add_product(high: float, low: float, a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """(high + low) + (a + a_low) · (b + b_low)."""
    product = a * b
    total, error = two_sum(high, product)
    return total, low + (error + fma(a_low, b, fma(a, b_low, fma(a, b, -product))))


def _shard_residuals(shard: Shard, basis: Basis, coef: Floats, low: Floats) -> Residuals:
    out, rss = np.empty((2, *coef.shape)), np.empty(coef.shape[1])
    for k in range(len(rss)):
        scratch = np.zeros((4, len(coef) + 1, min(BLOCK, len(shard.w))))
        rss[k] = _residuals(basis, shard.x, shard.y[k], shard.w, coef, low, k, scratch, out)
    return Residuals(out[0], out[1], rss)


def _merge(first: Residuals, second: Residuals) -> Residuals:
    _add_exactly(first.gradient, first.low, second.gradient, second.low)
    return first._replace(rss=first.rss + second.rss)


@kernel
def _add_exactly(high: Floats, low: Floats, more: Floats, more_low: Floats) -> None:
    for t in range(len(high)):
        for k in range(high.shape[1]):
            total, error = two_sum(high[t, k], more[t, k])
            high[t, k], low[t, k] = two_sum(total, error + low[t, k] + more_low[t, k])


@kernel
def _residuals(
    basis: Basis, x: Floats, y: Floats, w: Floats, coef: Floats, coef_low: Floats, k: int, scratch: Floats, out: Floats
) -> float:
    """Gives the RSS of output `k`, and writes its high and low gradient into `out`.

    `scratch` holds the high and low values, then the high and low running sums, of each term and of the residual.
    """
    terms, rss = len(coef), 0.0
    r, r_low = scratch[0, terms], scratch[1, terms]
    for start in range(0, len(y), BLOCK):
        size = len(y[start : start + BLOCK])
        for i in range(size):
            r[i], r_low[i] = y[start + i], 0.0
        for t in range(terms):
            v, v_low, c, c_low = scratch[0, t, :size], scratch[1, t], -coef[t, k], -coef_low[t, k]
            if not _evaluate_powers(basis, t, x, start, v, v_low):
                evaluate_term(basis, t, x, start, v)
            for i in range(size):
                r[i], r_low[i] = add_product(r[i], r_low[i], v[i], v_low[i], c, c_low)
        part = 0.0
        for i in range(size):
            high, low = two_sum(r[i], r_low[i])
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
            high, error = two_sum(high, scratch[2, t, i])
            low += error + scratch[3, t, i]
        out[0, t, k], out[1, t, k] = two_sum(high, low)
    return rss


@subkernel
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
                u, u_low = two_sum(or_fill(values[i], fill), -centre)
                high[i], low[i] = add_product(0.0, 0.0, high[i], low[i], u * scale, u_low * scale)
    return True
