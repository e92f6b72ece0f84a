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
from hingefit.kernel import kernel, subkernel
from hingefit.model.basis import BLOCK, or_fill

NUMBER, CATEGORY, GAP = range(3)
Indexes = NDArray[np.uint32]
Codes = NDArray[np.uint16]


class Axis(NamedTuple):
    column: int
    kind: int
    fill: float
    origins: Floats  # of its bins
    lower: int = 0  # how many of them lie below the middle knot
    places: Ints = np.empty(0, np.int64)  # of the origins among the column's fine knots


class Grid(NamedTuple):
    """Several axes, flat."""

    axes: Ints  # (axes, 5) column, kind, first bin, first bin above the middle knot, and one past the last bin
    fills: Floats  # (axes,)
    origins: Floats  # (bins,)


def number_axis(column: int, fill: float, fine: Floats, chosen: Ints) -> Axis:
    """`chosen` are the positions of its knots among `fine`."""
    middle = len(chosen) // 2
    places = np.concatenate((chosen[: middle + 1], chosen[middle:]))
    return Axis(column, NUMBER, fill, fine[places], middle + 1, places)


def level_axis(column: int, kind: int, fill: float, levels: int) -> Axis:
    return Axis(column, kind, fill, np.arange(float(levels)))


def make_grid(axes: Sequence[Axis]) -> Grid:
    table, first = [], 0
    for axis in axes:
        table.append((axis.column, axis.kind, first, first + axis.lower, first + len(axis.origins)))
        first += len(axis.origins)
    return Grid(np.array(table), np.array([a.fill for a in axes]), np.concatenate([a.origins for a in axes]))


@kernel
def choose_knots(ranks: Floats, bins: int, end_span: float) -> Ints:
    """Positions in a tally: its ends, about `bins` order statistics, and more in the tails, down to the end span."""
    total, counts, places = ranks[-1], np.empty(len(ranks)), np.empty(len(ranks), np.int64)
    step, tied = total / bins, False
    for i in range(len(ranks)):
        counts[i], places[i] = ranks[i] - (ranks[i - 1] if i else 0.0), i
        tied |= counts[i] > step
    if len(ranks) <= bins:
        return places
    # A repeated value weighs one bin at most, which leaves the other bins to the other values.
    for _ in range(8 * tied):
        capped = 0.0
        for count in counts:
            capped += min(count, step)
        step = capped / bins
    used, weight, due, tail = 0, 0.0, step * (1 - 1e-9), max(end_span, 0.75 * total / bins)
    low_rank = high_rank = end_span  # the next ranks wanted from the two ends, which double towards the middle
    while 2 * high_rank <= tail:
        high_rank *= 2
    for i in range(len(ranks)):
        weight += min(counts[i], step)
        chosen = counts[i] >= step or i == 0 or i + 1 == len(ranks)
        if weight >= due:
            chosen, due = True, due + step
        while low_rank <= min(ranks[i] - counts[i], tail):
            chosen, low_rank = True, 2 * low_rank
        while i + 1 < len(ranks) and high_rank >= end_span and total - ranks[i + 1] < high_rank:
            chosen, high_rank = True, high_rank / 2
        if chosen:
            places[used] = i
            used += 1
    return places[:used]


@kernel
def bin_codes(grid: Grid, x: Floats) -> Codes:
    """Each row's bin along each axis, counted from the axis's first."""
    codes, scratch = np.empty((len(grid.axes), x.shape[1]), np.uint16), np.empty(2 * len(grid.origins))
    filled, found = np.empty(BLOCK), np.empty(BLOCK, np.uint32)
    for a in range(len(grid.axes)):
        column, kind, fill = x[grid.axes[a, 0]], grid.axes[a, 1], grid.fills[a]
        if kind != NUMBER:
            for i in range(len(column)):
                codes[a, i] = column[i] != column[i] if kind == GAP else np.uint16(column[i])
            continue
        edges = scratch[: write_edges(grid, a, scratch)]
        for start in range(0, len(column), BLOCK):
            values, out = column[start : start + BLOCK], codes[a, start : start + BLOCK]
            for i in range(len(values)):
                filled[i] = or_fill(values[i], fill)
            find_bins(edges, filled[: len(values)], found)
            for i in range(len(out)):
                out[i] = found[i]
    return codes


@subkernel
def write_edges(grid: Grid, a: int, out: Floats) -> int:
    """Writes the least value of each bin of an axis, and infinities up to a power of two, which it returns."""
    first, split, stop, size = grid.axes[a, 2], grid.axes[a, 3], grid.axes[a, 4], 1
    while size < stop - first:
        size *= 2
    for j in range(first + 1, first + size):
        above = np.inf if j >= stop else grid.origins[j]
        out[j - first] = above if j >= split else np.nextafter(grid.origins[j - 1], np.inf)
    return size


@subkernel
def find_bins(edges: Floats, values: Floats, found: Indexes) -> None:
    """A binary search of a block of values in step, which has no branches to mispredict."""
    jump = np.uint32(len(edges) // 2)
    for i in range(len(values)):
        found[i] = 0
    while jump:
        for i in range(len(values)):
            found[i] += jump * np.uint32(edges[found[i] + jump] <= values[i])
        jump = np.uint32(jump // 2)
