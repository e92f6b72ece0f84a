"""Candidate knots, and the bins between them.

The search runs along axes: a number, a category, or a number's gap indicator. A category's bins are its levels. A
number with knots t₀ < … < tₖ has one bin for each, and two for the middle knot m:

    (−∞, t₀]  (t₀, t₁]  …  (tₘ₋₁, tₘ)  |  [tₘ, tₘ₊₁)  …  [tₖ, ∞)

A bin's origin is its edge nearer the middle. Moments are taken about the origin, so that an outlier or a sentinel
spoils no bin but its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats, Ints
from hingefit.kernel import kernel
from hingefit.model.basis import BLOCK

NUMBER, CATEGORY, GAP = range(3)


class Axis(NamedTuple):
    column: int
    kind: int
    fill: float
    origins: Floats  # of its bins
    lower: int = 0  # how many of them lie below the middle knot


class Grid(NamedTuple):
    """Several axes, flat."""

    axes: Ints  # (axes, 5) column, kind, first bin, first bin above the middle knot, and one past the last bin
    fills: Floats  # (axes,)
    origins: Floats  # (bins,)


def number_axis(column: int, fill: float, knots: Floats) -> Axis:
    middle = len(knots) // 2
    return Axis(column, NUMBER, fill, np.concatenate((knots[: middle + 1], knots[middle:])), middle + 1)


def level_axis(column: int, kind: int, fill: float, levels: int) -> Axis:
    return Axis(column, kind, fill, np.arange(float(levels)))


def make_grid(axes: Sequence[Axis]) -> Grid:
    table, first = [], 0
    for axis in axes:
        table.append((axis.column, axis.kind, first, first + axis.lower, first + len(axis.origins)))
        first += len(axis.origins)
    return Grid(np.array(table), np.array([a.fill for a in axes]), np.concatenate([a.origins for a in axes]))


@kernel
def choose_knots(values: Floats, counts: Floats, bins: int, end_span: float) -> Floats:
    """About `bins` order statistics of a tally, and more in the tails, down to `end_span` rows from each end."""
    if len(values) <= bins:
        return values
    # A repeated value weighs one bin at most, which leaves the other bins to the other values.
    total = most = 0.0
    for count in counts:
        total, most = total + count, max(most, count)
    step = total / bins
    for _ in range(8 * (most > step)):
        capped = 0.0
        for count in counts:
            capped += min(count, step)
        step = capped / bins
    knots, used = np.empty(len(values)), 0
    weight = below = 0.0
    due, tail = step * (1 - 1e-9), max(end_span, 0.75 * total / bins)
    low_rank = high_rank = end_span  # the next ranks wanted from the two ends, which double towards the middle
    while 2 * high_rank <= tail:
        high_rank *= 2
    for i in range(len(values)):
        weight += min(counts[i], step)
        chosen = weight >= due or counts[i] >= step
        due += step * (weight >= due)
        while low_rank <= min(below, tail):
            chosen, low_rank = True, 2 * low_rank
        below += counts[i]
        while i + 1 < len(values) and high_rank >= end_span and total - below - counts[i + 1] < high_rank:
            chosen, high_rank = True, high_rank / 2
        if chosen:
            knots[used] = values[i]
            used += 1
    return knots[:used]


@kernel
def bin_codes(grid: Grid, x: Floats) -> NDArray[np.uint16]:
    """Each row's bin along each axis, counted from the axis's first."""
    codes = np.empty((len(grid.axes), x.shape[1]), np.uint16)
    rows, inner, found = np.empty(BLOCK, np.uint32), np.empty(BLOCK), np.empty(BLOCK, np.uint32)
    for a in range(len(grid.axes)):
        kind, first, split, stop = grid.axes[a, 1], grid.axes[a, 2], grid.axes[a, 3], grid.axes[a, 4]
        if kind != NUMBER:
            values, out = x[grid.axes[a, 0]], codes[a]
            for i in range(len(values)):
                out[i] = values[i] != values[i] if kind == GAP else values[i]
            continue
        half = 1
        while 2 * half < stop - first:
            half *= 2
        edges = np.empty(2 * half)  # the least value of each bin, padded to a power of two
        for k in range(1, 2 * half):
            j = first + k
            edges[k] = (
                np.inf if j >= stop else grid.origins[j] if j >= split else np.nextafter(grid.origins[j - 1], np.inf)
            )
        low, high, fill = edges[1], edges[stop - first - 1], grid.fills[a]
        for start in range(0, x.shape[1], BLOCK):
            values, out = x[grid.axes[a, 0], start : start + BLOCK], codes[a, start : start + BLOCK]
            size = np.uint64(0)
            # On a fine grid nearly all rows lie in the two outer bins, and need no search.
            for i in range(len(values)):
                value = values[i] if values[i] == values[i] else fill
                out[i] = (stop - first - 1) * (value >= high)
                rows[size], inner[size], found[size] = i, value, 0
                size += np.uint64((value >= low) & (value < high))
            # A binary search of all rows in step has no branches to mispredict.
            jump = np.uint32(half)
            while jump:
                for k in range(size):
                    found[k] += jump * np.uint32(edges[found[k] + jump] <= inner[k])
                jump = np.uint32(jump // 2)
            for k in range(size):
                out[rows[k]] = found[k]
    return codes
