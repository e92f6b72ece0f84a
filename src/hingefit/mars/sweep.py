"""The search's passes over the rows: moments by bin, from which every knot's inner products follow.

For a parent B and a lane v, a bin gets Σ w B v and Σ w B v (x − origin). Only the rows where B ≠ 0 are visited, and a
row's lanes lie side by side, so that they are added as vectors.
"""

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Shard
from hingefit.kernel import kernel, subkernel
from hingefit.linear.intrinsics import LANES
from hingefit.mars.grid import NUMBER, Codes, Grid, Indexes, find_bins, locate, write_edges
from hingefit.mars.intrinsics import add_lanes, add_products, turn_tile
from hingefit.model.basis import BLOCK, Basis, evaluate_term

NO_WINDOW = (0, -1)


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
    squared, narrow, fine = lanes[0] < 0, len(lanes) <= 2, window[0] <= window[1]
    # Allocated here because Numba aligns its arrays to a whole vector, which NumPy does not.
    moments = np.zeros((len(parents), bins, 4 if narrow else 2 * padded))
    squares = np.zeros((len(parents), bins * squared, 8))
    values, own = np.zeros((padded, block + 8)), np.zeros((3, block + 8))
    support, heights, gathered = np.empty(len(w), np.uint32), np.empty(len(w)), np.empty((len(x), block))
    slots, offsets, turned = np.empty(block, np.uint32), np.empty(block), np.empty((block + LANES, padded))
    edges = np.empty(2 * bins)
    edges = edges[: write_edges(grid, 0, edges) if fine else 0]
    for k in range(len(parents)):
        size = _find_support(basis, parents[k], x, w, codes[0], window, own[0], support, heights)
        sums, own_sums = moments[k], squares[k]
        for start in range(0, size, BLOCK):
            rows, scale = support[start : min(start + BLOCK, size)], heights[start:]
            for i in range(len(rows)):
                weighted = scale[i] * w[rows[i]]
                own[0, i], own[1, i], own[2, i] = weighted, weighted * scale[i], counts[rows[i]]
            _fill_lanes(basis, lanes, coding, x, y, rows, gathered, values)
            for lane in range(0, padded, LANES):
                for i in range(0, len(rows), LANES):
                    turn_tile(turned, values, own, lane, i)
            for a in range(len(grid.axes)):
                if narrow and not squared and grid.axes[a, 1] == NUMBER:
                    _scatter_unstaged(sums[grid.axes[a, 2] :], grid, a, x[grid.axes[a, 0]], codes[a], rows, turned)
                    continue
                if fine:
                    _search(grid, edges, x[grid.axes[0, 0]], rows, slots, offsets)
                else:
                    locate(grid, a, x, codes, rows, slots, offsets)
                _scatter(sums, slots[: len(rows)], offsets, turned)
                for i in range(len(rows) * squared):
                    _add_square(own_sums, slots[i], offsets[i], own[1, i], own[2, i])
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
    """Lists the rows of positive weight, in any window, where the term is not zero, with its values there."""
    size, (low, high) = np.uint64(0), window
    for start in range(0, len(w), BLOCK):
        weights, bins = w[start : start + BLOCK], codes[start : start + BLOCK]
        evaluate_term(basis, term, x, start, scratch[: len(weights)])
        for i in range(len(bins) * (low <= high)):
            scratch[i] *= (low <= bins[i]) & (bins[i] <= high)
        for i in range(len(weights)):
            rows[size], heights[size] = start + i, scratch[i]
            size += np.uint64(scratch[i] * weights[i] != 0)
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
def _search(grid: Grid, edges: Floats, values: Floats, rows: Indexes, slots: Indexes, offsets: Floats) -> None:
    """`locate`, on a grid of one axis for which the rows have no codes."""
    for i in range(len(rows)):
        offsets[i] = values[rows[i]] if values[rows[i]] == values[rows[i]] else grid.fills[0]
    find_bins(edges, offsets[: len(rows)], slots)
    for i in range(len(rows)):
        offsets[i] -= grid.origins[slots[i]]


@subkernel
def _add_square(sums: Floats, slot: int, offset: float, square: float, count: float) -> None:
    """Adds one row's w B² and count to a bin's squares."""
    add_products(sums, slot, (square, square, square * offset, count), (1.0, offset, offset, 1.0))
    if offset == 0:
        sums[slot, 4] += count


@subkernel
def _scatter(sums: Floats, slots: Indexes, offsets: Floats, lanes: Floats) -> None:
    if sums.shape[1] == 4:
        for i in range(len(slots)):
            first, second = lanes[i, 0], lanes[i, 1]
            add_products(sums, slots[i], (first, second, first, second), (1.0, 1.0, offsets[i], offsets[i]))
    else:
        for i in range(len(slots)):
            add_lanes(sums, slots[i], lanes, i, offsets[i])


@subkernel
def _scatter_unstaged(
    sums: Floats, grid: Grid, a: int, values: Floats, bins: Codes, rows: Indexes, lanes: Floats
) -> None:
    """`locate` and `_scatter` in one loop, which saves an additive search about a fifth of this sweep."""
    origins, fill = grid.origins[grid.axes[a, 2] :], grid.fills[a]
    for i in range(len(rows)):
        value, slot, first, second = values[rows[i]], bins[rows[i]], lanes[i, 0], lanes[i, 1]
        offset = (value if value == value else fill) - origins[slot]
        add_products(sums, slot, (first, second, first, second), (1.0, 1.0, offset, offset))
