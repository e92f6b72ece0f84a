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
from hingefit.model.basis import BLOCK

NUMBER, CATEGORY, GAP = range(3)
Indexes = NDArray[np.uint32]
Codes = NDArray[np.uint16]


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


@subkernel
def locate(grid: Grid, a: int, x: Floats, codes: Codes, rows: Indexes, slots: Indexes, offsets: Floats) -> None:
    """Some rows' bins on one axis, and their offsets from the origins.

    Without `codes` it searches, which is quick where most rows lie in the two outer bins, as on a fine grid.
    """
    kind, first, split, last = grid.axes[a, 1], np.uint32(grid.axes[a, 2]), grid.axes[a, 3], grid.axes[a, 4] - 1
    values, fill, origins = x[grid.axes[a, 0]], grid.fills[a], grid.origins
    if kind != NUMBER:
        for i in range(len(rows)):
            value = values[rows[i]]
            slots[i], offsets[i] = first + (np.uint32(value != value) if kind == GAP else np.uint32(value)), 0.0
    elif len(codes):
        bins = codes[a]
        for i in range(len(rows)):
            value, slot = values[rows[i]], first + bins[rows[i]]
            slots[i], offsets[i] = slot, (value if value == value else fill) - origins[slot]
    else:
        least, most = origins[first], origins[last]
        for i in range(len(rows)):
            value = values[rows[i]]
            offsets[i] = value if value == value else fill
        for i in range(len(rows)):
            slots[i] = last if offsets[i] >= most else first + (offsets[i] > least)
        for i in range(len(rows)):
            if slots[i] == first + 1 and first + 1 < last:
                low, high = np.int64(first + 1), last
                while high - low > 1:
                    middle = (low + high) // 2
                    above = offsets[i] >= origins[middle] if middle >= split else offsets[i] > origins[middle - 1]
                    low, high = (middle, high) if above else (low, middle)
                slots[i] = low
            offsets[i] -= origins[slots[i]]


@kernel
def bin_codes(grid: Grid, x: Floats) -> Codes:
    """Each row's bin along each axis of numbers, counted from the axis's first. Other axes need no codes."""
    codes, filled, found = (
        np.zeros((len(grid.axes), x.shape[1]), np.uint16),
        np.empty(BLOCK),
        np.empty(BLOCK, np.uint32),
    )
    for a in range(len(grid.axes)):
        kind, first, split, stop = grid.axes[a, 1], grid.axes[a, 2], grid.axes[a, 3], grid.axes[a, 4]
        values, out, fill = x[grid.axes[a, 0]], codes[a], grid.fills[a]
        if kind != NUMBER:
            continue
        half = 1
        while 2 * half < stop - first:
            half *= 2
        edges = np.empty(2 * half)  # the least value of each bin
        for k in range(1, 2 * half):
            j = first + k
            edges[k] = (
                np.inf if j >= stop else grid.origins[j] if j >= split else np.nextafter(grid.origins[j - 1], np.inf)
            )
        # A binary search of a block of rows in step has no branches to mispredict.
        for start in range(0, len(values), BLOCK):
            part, jump = values[start : start + BLOCK], np.uint32(half)
            for i in range(len(part)):
                filled[i], found[i] = part[i] if part[i] == part[i] else fill, 0
            while jump:
                for i in range(len(part)):
                    found[i] += jump * np.uint32(edges[found[i] + jump] <= filled[i])
                jump = np.uint32(jump // 2)
            for i in range(len(part)):
                out[np.uint64(start + i)] = found[i]
    return codes
