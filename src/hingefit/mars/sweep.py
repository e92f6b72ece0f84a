"""The search's passes over the rows: moments by bin, from which every knot's inner products follow.

For a parent B and a lane v, a bin gets Σ w B v and Σ w B v (x − origin). Only the rows where B ≠ 0 are visited, and a
row's lanes lie side by side, so that they are added as vectors.
"""

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Shard
from hingefit.kernel import kernel, subkernel, summing
from hingefit.linear.intrinsics import LANES, TALL, add_tile
from hingefit.mars.grid import NUMBER, Codes, Grid, Indexes, inner_bin, locate
from hingefit.mars.intrinsics import add_lanes, add_products, turn_tile
from hingefit.model.basis import BLOCK, Basis, evaluate_term

TILE = 12  # axes at a time, so that one parent's bins stay in the first-level cache
SPARE = 5  # rows of scratch under a block of lanes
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


def sweep_directions(shard: Shard, basis: Basis, grid: Grid, first_axis: int, parents: Ints, mix: Floats) -> Floats:
    """The (parents, bins, 4) moments against two lanes, the combinations of the terms in the (2, terms) `mix`."""
    return _sweep_directions(basis, grid, parents, mix, shard.x, shard.codes[first_axis:], shard.w)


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
                _add_window(grid, x, rows, own, values, outer, sums, own_sums)
                continue
            for lane in range(0, padded, LANES):
                for i in range(0, len(rows), LANES):
                    turn_tile(turned, values, own, lane, i)
            for a in range(len(grid.axes)):
                locate(grid, a, x, codes, rows, slots, offsets)
                _scatter(sums, slots[: len(rows)], offsets, turned)
                for i in range(len(rows) if len(centre) else 0):
                    _add_square(own_sums, slots[i], offsets[i], own[1, i], own[2, i])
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
def _add_square(sums: Floats, slot: int, offset: float, square: float, count: float) -> None:
    add_products(sums, slot, (square, square, square * offset, count), (1.0, offset, offset, 1.0))
    if offset == 0:
        sums[slot, 4] += count


@subkernel
def _add_window(
    grid: Grid, x: Floats, rows: Indexes, own: Floats, values: Floats, outer: Floats, sums: Floats, squares: Floats
) -> None:
    """Adds rows to a fine grid. Nearly all lie in its two outer bins, whose sums are dot products and need no stores.

    The last `SPARE` rows of `values` are scratch.
    """
    size, half, last, spare = len(rows), sums.shape[1] // 2, len(sums) - 1, len(values) - SPARE
    column, fill, least, most = x[grid.axes[0, 0]], grid.fills[0], grid.origins[0], grid.origins[last]
    position = values[-1, :size]
    weighted, square, count = own[0, :size], own[1, :size], own[2, :size]
    for i in range(size):
        position[i] = column[rows[i]] if column[rows[i]] == column[rows[i]] else fill
    for side in range(2):
        slot, edge, plain, shifted = (
            side * last,
            most if side else least,
            values[spare + 2 * side],
            values[spare + 2 * side + 1],
        )
        low, high = (most, np.inf) if side else (-np.inf, least if least < most else np.nextafter(most, -np.inf))
        for i in range(size):
            part = weighted[i] * ((low <= position[i]) & (position[i] <= high))
            plain[i], shifted[i] = part, part * (position[i] - edge)
        for i in range(size, size + LANES):
            plain[i] = shifted[i] = 0.0
        sums_of_squares = _outer_squares(position, low, high, edge, square, count)
        for k in range(5):
            squares[slot, k] += sums_of_squares[k]
    for lane in range(0, half, TALL):
        add_tile(outer, values, lane, spare, (size + LANES - 1) // LANES * LANES)
    for i in range(size):
        if min(position[i] - least, most - position[i]) > 0:  # one branch, and a predictable one
            slot = inner_bin(grid, position[i])
            offset = position[i] - grid.origins[slot]
            _add_square(squares, slot, offset, square[i], count[i])
            for lane in range(half):
                sums[slot, lane] += weighted[i] * values[lane, i]
                sums[slot, half + lane] += weighted[i] * values[lane, i] * offset


@summing
def _outer_squares(
    position: Floats, low: float, high: float, edge: float, square: Floats, count: Floats
) -> tuple[float, float, float, float, float]:
    """What `_add_square` would gather from the rows between `low` and `high`."""
    mass = first = second = rows = ties = 0.0
    for i in range(len(position)):
        inside, offset = (low <= position[i]) & (position[i] <= high), position[i] - edge
        part, number = square[i] if inside else 0.0, count[i] if inside else 0.0
        mass, first, second = mass + part, first + part * offset, second + part * offset * offset
        rows, ties = rows + number, ties + (number if offset == 0 else 0.0)
    return mass, first, second, rows, ties


@kernel
def _sweep_directions(
    basis: Basis, grid: Grid, parents: Ints, mix: Floats, x: Floats, codes: Codes, w: Floats
) -> Floats:
    terms, axes, block = mix.shape[1], len(grid.axes), min(2 * BLOCK, len(w)) + 8
    moments, values, mixed = (
        np.zeros((len(parents), len(grid.origins), 4)),
        np.empty((terms, block)),
        np.empty((2, block)),
    )
    support, sizes = np.empty((len(parents) + 1, block), np.uint32), np.empty(len(parents), np.int64)
    slots, offsets = np.empty((TILE, block), np.uint32), np.empty((TILE, block))
    for start in range(0, len(w), 2 * BLOCK):
        weights, one, two, every = w[start : start + 2 * BLOCK], mixed[0], mixed[1], support[-1]
        for i in range(len(weights)):
            one[i], two[i], every[i] = 0.0, 0.0, start + i
        for term in range(terms):
            row, first, second = values[term, : len(weights)], mix[0, term], mix[1, term]
            evaluate_term(basis, term, x, start, row)
            for i in range(len(row)):
                one[i] += first * row[i]
                two[i] += second * row[i]
        for k in range(len(parents)):
            row, rows, size = values[parents[k]], support[k], np.uint64(0)
            for i in range(len(weights)):
                row[i] *= weights[i]
                rows[size] = i
                size += np.uint64(row[i] != 0)
            sizes[k] = size
        for lead in range(0, axes, TILE):
            width = min(TILE, axes - lead)
            for a in range(width):
                locate(grid, lead + a, x, codes, every[: len(weights)], slots[a], offsets[a])
            for k in range(len(parents)):
                _scatter_tile(moments[k], support[k, : sizes[k]], values[parents[k]], mixed, slots[:width], offsets)
    return moments


@subkernel
def _scatter_tile(sums: Floats, rows: Indexes, parent: Floats, lanes: Floats, slots: Indexes, offsets: Floats) -> None:
    for k in range(len(rows)):
        i = rows[k]
        first, second = parent[i] * lanes[0, i], parent[i] * lanes[1, i]
        for a in range(len(slots)):
            add_products(sums, slots[a, i], (first, second, first, second), (1.0, 1.0, offsets[a, i], offsets[a, i]))
