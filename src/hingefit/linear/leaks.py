"""Finds the few columns that add up to the target, which usually means that they were derived from it."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from hingefit.data.column import Column, Floats, Ints
from hingefit.data.rows import Rows, Shard
from hingefit.linear.gram import gram
from hingefit.linear.powers import expand
from hingefit.linear.solve import least_squares
from hingefit.model.basis import flatten
from hingefit.model.terms import Term

FEW = 8
SPARE_ROWS = 10  # beyond the terms of a fit, so that it is not exact by chance
MAX_TERMS, MAX_STEPS = 2000, 200
MAX_LEVELS, ROWS_PER_LEVEL = 50, 5  # an identifier reproduces any target
EXACT = 1e-12  # of the TSS: passes the rounding of single precision
VISIBLE = 1e-10  # the least share of a sum of squares that a Gram matrix shows reliably


def find_leak(rows: Rows, columns: Sequence[Column], output: int = 0) -> tuple[str, ...]:
    """The names of at most eight columns that give a target exactly, as a linear sum, on all rows where they are known.

    Empty if there are none. Of very wide tables, only the first 2,000 terms are searched.
    """
    size, gaps, sums = rows.reduce(_shard_sums, output)
    centres = sums / np.maximum(size - gaps, 1)
    usable = [j for j, c in enumerate(columns) if len(c.levels) <= min(MAX_LEVELS, size / ROWS_PER_LEVEL)]
    order = np.array(sorted(usable, key=lambda j: gaps[j]), dtype=np.int64)
    complete = rows.reduce(_shard_complete, order) if gaps.any() else np.full(len(order), size)
    # Columns with many gaps are given up until enough complete rows are left to tell the rest apart.
    enough = complete >= np.minimum(size / 2, np.arange(len(order)) + 3 * SPARE_ROWS)
    order, complete = order[enough], complete[enough]
    if not len(order):
        return ()
    degrees = np.bincount(order, minlength=len(columns)).tolist()
    terms = expand(columns, degrees, centres.tolist(), [1.0] * len(centres))[:MAX_TERMS]
    products = gram(rows.map(_known, order, output), flatten(terms, columns), centres[-1:])
    chosen = [terms[t] for t in _select(products, min(MAX_STEPS, int(complete[-1]) - SPARE_ROWS))]
    used = sorted({factor.column for term in chosen for factor in term})
    if 0 < len(used) <= FEW and _is_exact(rows.map(_known, np.array(used), output), chosen, columns, centres[-1:]):
        return tuple(columns[j].name for j in used)
    return ()


def _select(products: Floats, steps: int) -> list[int]:
    """Adds the best term until the target, which is last, is reproduced. Gives the constant and the terms needed."""
    if not np.isfinite(products).all():
        return []
    squares = products.diagonal()
    left, shared = squares.copy(), products[-1].copy()  # of each term's part that the chosen ones do not explain
    factor, chosen, best = np.zeros((max(steps, 0), len(products))), [], 0
    for step in range(steps):
        factor[step] = (products[best] - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
        left -= factor[step] ** 2
        shared -= factor[step] * factor[step, -1]
        chosen.append(best)
        if left[-1] <= VISIBLE * squares[-1]:
            coef = linalg.solve_triangular(factor[: step + 1, chosen], factor[: step + 1, -1])
            needed = coef**2 * squares[chosen] > EXACT * squares[-1]
            return [t for t, need in zip(chosen, needed, strict=True) if need or not t]
        gains = shared[:-1] ** 2 / np.where(left > VISIBLE * squares, left, np.inf)[:-1]
        best = int(gains.argmax())
        if not gains[best]:
            break
    return []


def _is_exact(rows: Rows, terms: Sequence[Term], columns: Sequence[Column], centre: Floats) -> bool:
    products = gram(rows, flatten(terms, columns), centre)
    tss = products[-1, -1] - products[0, -1] ** 2 / products[0, 0]
    return bool(least_squares(rows, terms, columns, centre=centre, products=products).rss[0] < EXACT * tss)


def _shard_sums(shard: Shard, output: int) -> tuple[int, Ints, Floats]:
    """The rows, and the gaps and the sum of each column and then of the target."""
    gaps, sums = np.zeros(len(shard.x) + 1, np.int64), np.append(shard.x.sum(axis=1), shard.y[output].sum())
    gappy = np.flatnonzero(np.isnan(sums[:-1]))
    gaps[gappy], sums[gappy] = np.isnan(shard.x[gappy]).sum(axis=1), np.nansum(shard.x[gappy], axis=1)
    return len(shard.w), gaps, sums


def _shard_complete(shard: Shard, order: Ints) -> Ints:
    """How many rows have no gap in the first column of `order`, in the first two, and so on."""
    counts: Ints = np.logical_and.accumulate(~np.isnan(shard.x)[order]).sum(axis=1)
    return counts


def _known(shard: Shard, columns: Ints, output: int) -> Shard:
    """One target, on the rows where the columns have no gaps."""
    return shard._replace(y=shard.y[output : output + 1], w=shard.w * ~np.isnan(shard.x)[columns].any(axis=0))
