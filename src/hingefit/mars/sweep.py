"""The search's passes over the rows: moments by bin, from which every knot's inner products follow.

For a parent B and a lane v, a bin gets Σ w B v and Σ w B v (x − origin). Only the rows where B ≠ 0 are visited, and a
row's lanes lie side by side, so that they are added as vectors.
"""

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Shard
from hingefit.kernel import ONE, kernel, subkernel
from hingefit.linear.intrinsics import LANES
from hingefit.mars.grid import FAN, NUMBER, Codes, Grid, Indexes, find_bins, write_edges
from hingefit.mars.intrinsics import add_products, add_rows, lowest_bit, turn_tile
from hingefit.model.basis import BLOCK, Basis, evaluate_term, or_fill

NO_WINDOW = (0, 2**16 - 1)
WORD = 64  # bits


def sweep_terms(
    shard: Shard,
    basis: Basis,
    grid: Grid,
    first_axis: int,
    parents: Ints,
    lanes: Ints,
    coding: Floats,
    window: tuple[int, int] = NO_WINDOW,
) -> tuple[Floats, Floats]:
    """Sweeps each of the terms `parents` against the `lanes`: a term's position, or a target's counted from the end.

    Gives the (parents, bins, 2 · padded lanes) moments, with the plain sums first. Where the first lane is a target, it
    also gives the (parents, bins, 8) squares: w B² times 1, the offset and its square; the rows; the rows at the
    origin; and padding. `coding` holds the targets' centres and scales.

    The grid's axes are the shard's from `first_axis` on. With a `window`, only the rows in that range of the first
    one's bins are swept, and the grid divides them more finely.
    """
    x, y, w, counts, _, codes = shard
    return _sweep_terms(basis, grid, parents, lanes, coding, window, x, codes[first_axis:], y, w, counts)


@kernel
def _sweep_terms(
    basis: Basis,
    grid: Grid,
    parents: Ints,
    lanes: Ints,
    coding: Floats,
    window: tuple[int, int],
    x: Floats,
    codes: Codes,
    y: Floats,
    w: Floats,
    counts: Floats,
) -> tuple[Floats, Floats]:
    bins, block, padded = len(grid.origins), min(BLOCK, len(w) + LANES), (len(lanes) + LANES - 1) // LANES * LANES
    squared, fine = lanes[0] < 0, window != NO_WINDOW
    narrow = len(lanes) <= 2 and not squared
    # Allocated here because Numba aligns its arrays to a whole vector, which NumPy does not.
    moments = np.zeros((len(parents), bins, 4 if narrow else 2 * padded))
    squares = np.zeros((len(parents), bins * squared, 8))
    values, weighted, own = np.zeros((padded, block + 8)), np.zeros((1, block + 8)), np.empty((block, LANES))
    support, heights, gathered = np.empty(len(w), np.uint32), np.empty(len(w)), np.empty((len(x), block))
    turned, edges = np.empty((block + LANES, padded)), np.empty(2 * bins + FAN)
    slots, offsets = np.empty(block, np.uint32), np.empty(block)
    edges = edges[: write_edges(grid, 0, edges) if fine else 0]
    for k in range(len(parents)):
        size = _find_support(basis, parents[k], x, w, codes[0], window, weighted[0], support, heights)
        sums, own_sums = moments[k], squares[k]
        for start in range(0, size, BLOCK):
            rows, scale = support[start : min(start + BLOCK, size)], heights[start:]
            for i in range(len(rows)):
                weighted[0, i] = scale[i] * w[rows[i]]
            for i in range(len(rows) * squared):
                own[i, 0] = own[i, 1] = own[i, 2] = weighted[0, i] * scale[i]
                own[i, 3] = counts[rows[i]]
            _fill_lanes(basis, lanes, coding, x, y, rows, gathered, values)
            for lane in range(0, padded, LANES):
                for i in range(0, len(rows), LANES):
                    turn_tile(turned, values, weighted, lane, i)
            for a in range(len(grid.axes)):
                column, first = x[grid.axes[a, 0]], grid.axes[a, 2]
                if narrow:
                    _scatter_two(sums[first:], grid, a, column, codes[a], rows, turned)
                    continue
                _locate(grid, a, column, codes[a], edges, rows, slots, offsets)
                add_rows(sums[first:], slots[: len(rows)], offsets, turned)
                if squared:
                    _add_squares(own_sums[first:], slots[: len(rows)], offsets, own)
    return moments, squares


@subkernel
def _find_support(
    basis: Basis,
    term: int,
    x: Floats,
    w: Floats,
    codes: Codes,
    window: tuple[int, int],
    scratch: Floats,
    rows: Indexes,
    heights: Floats,
) -> int:
    """Lists the rows of positive weight, in the window, where the term is not zero, with its values there."""
    size, (low, high) = np.uint64(0), window
    for start in range(0, len(w), BLOCK):
        stop = min(start + BLOCK, len(w))
        evaluate_term(basis, term, x, start, scratch[: stop - start])
        for first in range(start, stop, WORD):  # the test runs on vectors, and only the rows that pass it cost more
            weights, bins, values, mask = w[first : first + WORD], codes[first:], scratch[first - start :], np.uint64(0)
            for i in range(len(weights)):
                mask |= np.uint64((values[i] * weights[i] != 0) & (low <= bins[i]) & (bins[i] <= high)) << np.uint64(i)
            while mask:
                at = lowest_bit(mask)
                rows[size], heights[size] = np.uint64(first) + at, values[at]
                size, mask = size + ONE, mask & (mask - ONE)
    return int(np.int64(size))


@subkernel
def _fill_lanes(
    basis: Basis, lanes: Ints, coding: Floats, x: Floats, y: Floats, rows: Indexes, gathered: Floats, out: Floats
) -> None:
    """Terms are evaluated in place where the rows are consecutive, and else on a copy of the columns that they use."""
    size, consecutive = len(rows), rows[-1] - rows[0] == len(rows) - 1
    for term in lanes:
        for f in range(basis.starts[max(term, 0)], basis.starts[max(term + 1, 0)]):
            gathered[int(basis.factors[f, 1]), 0] = np.inf  # marks a column as not yet copied; no data is infinite
    for lane in range(len(lanes)):
        term, values = lanes[lane], out[lane, :size]
        if term < 0:
            source, centre, scale = y[term], coding[0, term], coding[1, term]
            for i in range(size):
                values[i] = (source[rows[i]] - centre) * scale
            continue
        for f in range(basis.starts[term], basis.starts[term + 1]):
            source, copy = x[int(basis.factors[f, 1])], gathered[int(basis.factors[f, 1])]
            for i in range(size if copy[0] == np.inf and not consecutive else 0):
                copy[i] = source[rows[i]]
        evaluate_term(basis, term, x if consecutive else gathered, np.int64(rows[0]) * consecutive, values)


@subkernel
def _locate(
    grid: Grid, a: int, column: Floats, codes: Codes, edges: Floats, rows: Indexes, slots: Indexes, offsets: Floats
) -> None:
    """Some rows' bins along an axis, by their codes or among any `edges`, and their offsets from the origins."""
    origins, fill = grid.origins[grid.axes[a, 2] :], grid.fills[a]
    if grid.axes[a, 1] != NUMBER:
        for i in range(len(rows)):
            slots[i], offsets[i] = codes[rows[i]], 0.0
    elif len(edges):
        for i in range(len(rows)):
            offsets[i] = or_fill(column[rows[i]], fill)
        find_bins(edges, offsets[: len(rows)], slots)
        for i in range(len(rows)):
            offsets[i] -= origins[slots[i]]
    else:
        for i in range(len(rows)):
            slots[i] = slot = codes[rows[i]]
            offsets[i] = or_fill(column[rows[i]], fill) - origins[slot]


@subkernel
def _add_squares(squares: Floats, slots: Indexes, offsets: Floats, own: Floats) -> None:
    """A row of `own` holds w B² three times, and the count."""
    for i in range(len(slots)):
        slot, offset = slots[i], offsets[i]
        add_products(squares, slot, (own[i, 0], own[i, 1], own[i, 2], own[i, 3]), (1.0, offset, offset * offset, 1.0))
        if offset == 0:
            squares[slot, 4] += own[i, 3]


@subkernel
def _scatter_two(sums: Floats, grid: Grid, a: int, column: Floats, codes: Codes, rows: Indexes, lanes: Floats) -> None:
    """All that an additive search needs: two lanes' sums are one vector, which costs less than locating apart would."""
    origins, number, fill = grid.origins[grid.axes[a, 2] :], grid.axes[a, 1] == NUMBER, grid.fills[a]
    for i in range(len(rows)):
        slot, one, two = codes[rows[i]], lanes[i, 0], lanes[i, 1]
        offset = or_fill(column[rows[i]], fill) - origins[slot] if number else 0.0
        add_products(sums, slot, (one, two, one, two), (1.0, 1.0, offset, offset))
