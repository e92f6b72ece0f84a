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


@kernel
def number_grid(column: int, fill: float, knots: Floats) -> tuple[Ints, Floats, Floats]:
    """The fields of the grid that has one axis with these knots."""
    axes, fills, origins = np.empty((1, 5), np.int64), np.empty(1), np.empty(len(knots) + 1)
    lower = len(knots) // 2 + 1
    axes[0, 0], axes[0, 1], axes[0, 2], axes[0, 3], axes[0, 4], fills[0] = column, NUMBER, 0, lower, len(origins), fill
    for j in range(len(origins)):
        origins[j] = knots[j - (j >= lower)]
    return axes, fills, origins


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
    """The positions of about `bins` order statistics of a tally, and of more in the tails, down to the end span."""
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
        chosen = counts[i] >= step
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


@subkernel
def locate(grid: Grid, a: int, x: Floats, codes: Codes, rows: Indexes, slots: Indexes, offsets: Floats) -> None:
    """Some rows' bins on one axis, and their offsets from the origins."""
    kind, first = grid.axes[a, 1], np.uint32(grid.axes[a, 2])
    values, fill, origins = x[grid.axes[a, 0]], grid.fills[a], grid.origins
    if kind != NUMBER:
        for i in range(len(rows)):
            value = values[rows[i]]
            slots[i], offsets[i] = first + (np.uint32(value != value) if kind == GAP else np.uint32(value)), 0.0
    else:
        bins = codes[a]
        for i in range(len(rows)):
            value, slot = values[rows[i]], first + bins[rows[i]]
            slots[i], offsets[i] = slot, (value if value == value else fill) - origins[slot]


@subkernel
def inner_bin(grid: Grid, value: float) -> int:
    """On a grid of one axis, the bin of a value between its first and last knots."""
    low, high = 1, len(grid.origins) - 1
    while high - low > 1:
        middle = (low + high) // 2
        above = value >= grid.origins[middle] if middle >= grid.axes[0, 3] else value > grid.origins[middle - 1]
        low, high = (middle, high) if above else (low, middle)
    return low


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
