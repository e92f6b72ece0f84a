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
FAN = 8  # ways of a search's first step, which compares vectors of values and looks nothing up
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


def number_axis(column: int, fill: float, fine: Floats, places: Ints) -> Axis:
    """`places` are the positions of its origins among `fine`, and so list the middle knot twice."""
    return Axis(column, NUMBER, fill, fine.take(places), (len(places) + 1) // 2, places)


def level_axis(column: int, kind: int, fill: float, levels: int) -> Axis:
    return Axis(column, kind, fill, np.arange(float(levels)))


def make_grid(axes: Sequence[Axis]) -> Grid:
    table: list[int] = []
    first = 0
    for axis in axes:
        table += axis.column, axis.kind, first, first + axis.lower, first + len(axis.origins)
        first += len(axis.origins)
    origins = np.concatenate([axis.origins for axis in axes] or [np.empty(0)])
    return Grid(np.array(table, np.int64).reshape(-1, 5), np.array([axis.fill for axis in axes]), origins)


@kernel
def choose_knots(ranks: Floats, bins: int, end_span: float) -> Ints:
    """The places of an axis in a tally: the ends, about `bins` order statistics, and more in the tails."""
    size, total = len(ranks), ranks[-1]
    counts, chosen, places = np.empty(size), np.zeros(size, np.bool_), np.empty(size + 1, np.int64)
    counts[0], step, tied = ranks[0], total / bins, ranks[0] > total / bins
    for i in range(1, size):
        counts[i] = ranks[i] - ranks[i - 1]
        tied |= counts[i] > step
    # A repeated value weighs one bin at most, which leaves the other bins to the other values.
    for _ in range(8 * tied):
        capped = 0.0
        for count in counts:
            capped += min(count, step)
        step = capped / bins
    _mark_tails(ranks, end_span, max(end_span, 0.75 * total / bins), chosen)
    used, weight, due = 0, 0.0, step * (1 - 1e-9)
    for i in range(size):
        weight += counts[i] if counts[i] < step else step
        if weight >= due or chosen[i] or counts[i] >= step or size <= bins:
            places[used], used, due = i, used + 1, due + step * (weight >= due)
    for k in range(used, used // 2, -1):
        places[k] = places[k - 1]
    return places[: used + 1]


@subkernel
def _mark_tails(ranks: Floats, rows: float, most: float, chosen: NDArray[np.bool_]) -> None:
    """Marks both ends, and the values with so many rows beyond them, doubling up to `most`."""
    low, high = 0, len(ranks) - 1
    chosen[low] = chosen[high] = True
    while rows <= most:
        while low + 1 < len(ranks) and (not low or ranks[low - 1] < rows):
            low += 1
        while high and ranks[-1] - ranks[high] < rows:
            high -= 1
        chosen[low] = chosen[high] = True
        rows *= 2


@kernel
def bin_codes(grid: Grid, x: Floats) -> Codes:
    """Each row's bin along each axis, counted from the axis's first."""
    codes, scratch = np.empty((len(grid.axes), x.shape[1]), np.uint16), np.empty(2 * len(grid.origins) + FAN)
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
    while size < max(stop - first, FAN):
        size *= 2
    for j in range(first + 1, first + size):
        above = np.inf if j >= stop else grid.origins[j]
        out[j - first] = above if j >= split else np.nextafter(grid.origins[j - 1], np.inf)
    return size


@subkernel
def find_bins(edges: Floats, values: Floats, found: Indexes) -> None:
    """A search of a block of values in step, which has no branches to mispredict."""
    jump = np.uint32(len(edges) // FAN)
    for i in range(len(values)):
        below = 0
        for k in range(1, FAN):
            below += edges[k * jump] <= values[i]
        found[i] = below * jump
    while jump > 1:
        jump = np.uint32(jump // 2)
        for i in range(len(values)):
            found[i] += jump * np.uint32(edges[found[i] + jump] <= values[i])
