"""The search's passes over the rows: moments by bin, from which every knot's inner products follow.

For a parent B and a lane v, a bin gets Σ w B v and Σ w B v (x − origin). Only the rows where B ≠ 0 are visited, and a
row's lanes lie side by side, so that they are added as vectors.
"""

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Shard
from hingefit.kernel import kernel, subkernel
from hingefit.linear.intrinsics import LANES, TALL
from hingefit.mars.grid import NUMBER, Codes, Grid, Indexes, locate
from hingefit.mars.intrinsics import add_lanes, add_products, turn_tile
from hingefit.mars.window import SPARE, add_square, add_window
from hingefit.model.basis import BLOCK, Basis, evaluate_term

UNBINNED = -1


def sweep_terms(
    shard: Shard, basis: Basis, grid: Grid, first_axis: int, parents: Ints, lanes: Ints, centre: Floats
) -> tuple[Floats, Floats]:
    """Sweeps each of the terms `parents` against the terms `lanes`, and then the targets less `centre`.

    Gives the (parents, bins, 2 · padded lanes) moments, with the plain sums first, and the (parents, bins, 8) squares:
    w B² times 1, the offset and its square; the rows; the rows at the origin; and padding. An empty `centre` leaves out
    the targets and the squares. `first_axis` says where the grid's codes begin among the shard's. It is `UNBINNED` for
    one parent on a grid of one axis, made for the occasion.
    """
    codes = shard.codes[:0] if first_axis == UNBINNED else shard.codes[first_axis:]
    return _sweep_terms(basis, grid, parents, lanes, centre, shard.x, codes, shard.y, shard.w, shard.counts)


@kernel
def _sweep_terms(
    basis: Basis,
    grid: Grid,
    parents: Ints,
    lanes: Ints,
    centre: Floats,
    x: Floats,
    codes: Codes,
    y: Floats,
    w: Floats,
    counts: Floats,
) -> tuple[Floats, Floats]:
    width, bins, block = len(lanes) + len(centre), len(grid.origins), min(BLOCK, len(w) + LANES)
    padded = (width + LANES - 1) // LANES * LANES
    # Allocated here because Numba aligns its arrays to a whole vector, which NumPy does not.
    moments = np.zeros((len(parents), bins, 2 * padded if width > 2 else 4))
    squares = np.zeros((len(parents), bins if len(centre) else 0, 8))
    values, own = np.zeros((padded + TALL + SPARE, block + 8)), np.zeros((3, block + 8))
    support, heights, gathered = np.empty(len(w), np.uint32), np.empty(len(w)), np.empty((len(x), block))
    slots, offsets, turned = np.empty(block, np.uint32), np.empty(block), np.empty((block + LANES, padded))
    fine = not len(codes) and grid.axes[0, 1] == NUMBER
    outer = np.zeros((len(values) * fine, len(values)))  # the lanes' products with the outer bins' four weights
    for k in range(len(parents)):
        size, sums, own_sums = _find_support(basis, parents[k], x, w, own[0], support, heights), moments[k], squares[k]
        for start in range(0, size, BLOCK):
            rows, scale = support[start : min(start + BLOCK, size)], heights[start:]
            for i in range(len(rows)):
                weighted = scale[i] * w[rows[i]]
                own[0, i], own[1, i], own[2, i] = weighted, weighted * scale[i], counts[rows[i]]
            _fill_lanes(basis, lanes, centre, x, y, rows, gathered, values)
            if fine:
                add_window(grid, x, rows, own, values, outer, sums, own_sums)
                continue
            for lane in range(0, padded, LANES):
                for i in range(0, len(rows), LANES):
                    turn_tile(turned, values, own, lane, i)
            for a in range(len(grid.axes)):
                if width <= 2 and not len(centre) and grid.axes[a, 1] == NUMBER:
                    _scatter_unstaged(sums[grid.axes[a, 2] :], grid, a, x[grid.axes[a, 0]], codes[a], rows, turned)
                    continue
                locate(grid, a, x, codes, rows, slots, offsets)
                _scatter(sums, slots[: len(rows)], offsets, turned)
                for i in range(len(rows) if len(centre) else 0):
                    add_square(own_sums, slots[i], offsets[i], own[1, i], own[2, i])
    half, spare = moments.shape[2] // 2, len(values) - SPARE
    for lane in range(half * fine):
        for side in range(2):
            moments[0, side * (bins - 1), lane] = outer[lane, spare + 2 * side]
            moments[0, side * (bins - 1), half + lane] = outer[lane, spare + 2 * side + 1]
    return moments, squares


@subkernel
def _find_support(
    basis: Basis, term: int, x: Floats, w: Floats, scratch: Floats, rows: Indexes, heights: Floats
) -> int:
    """Lists the rows of positive weight where the term is not zero, with its values there."""
    size = np.uint64(0)
    for start in range(0, len(w), BLOCK):
        weights = w[start : start + BLOCK]
        evaluate_term(basis, term, x, start, scratch[: len(weights)])
        for i in range(len(weights)):
            rows[size], heights[size] = start + i, scratch[i]
            size += np.uint64(scratch[i] * weights[i] != 0)
    return int(np.int64(size))


@subkernel
def _fill_lanes(
    basis: Basis, lanes: Ints, centre: Floats, x: Floats, y: Floats, rows: Indexes, gathered: Floats, out: Floats
) -> None:
    """Terms are evaluated in place where the rows are consecutive, and else on a copy of the columns that they use."""
    size, consecutive = len(rows), rows[-1] - rows[0] == len(rows) - 1
    for term in lanes:
        for f in range(basis.starts[term], basis.starts[term + 1]):
            gathered[int(basis.factors[f, 1]), 0] = np.inf  # marks a column as not yet copied; no data is infinite
    for lane in range(len(lanes)):
        term = lanes[lane]
        for f in range(basis.starts[term], basis.starts[term + 1]):
            source, copy = x[int(basis.factors[f, 1])], gathered[int(basis.factors[f, 1])]
            for i in range(size if copy[0] == np.inf and not consecutive else 0):
                copy[i] = source[rows[i]]
        evaluate_term(basis, term, x if consecutive else gathered, np.int64(rows[0]) * consecutive, out[lane, :size])
    for output in range(len(centre)):
        source, copy = y[output], out[len(lanes) + output]
        for i in range(size):
            copy[i] = source[rows[i]] - centre[output]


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
