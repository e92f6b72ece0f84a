"""The sweep of every parent against the model's two newest orthonormal directions.

It visits all of each parent's rows, but needs nothing remembered. The moments are those of `sweep`.
"""

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Shard
from hingefit.kernel import kernel, subkernel
from hingefit.mars.grid import NUMBER, Codes, Grid, Indexes
from hingefit.mars.intrinsics import add_products
from hingefit.model.basis import BLOCK, Basis, evaluate_term, or_fill

TILE = 12  # axes at a time, so that one parent's bins stay in the first-level cache


def sweep_directions(shard: Shard, basis: Basis, grid: Grid, first_axis: int, parents: Ints, mix: Floats) -> Floats:
    """The (parents, bins, 4) moments against two lanes: the terms, combined by the one or two rows of `mix`."""
    return _sweep_directions(basis, grid, parents, mix, shard.x, shard.codes[first_axis:], shard.w)


@kernel
def _sweep_directions(
    basis: Basis, grid: Grid, parents: Ints, mix: Floats, x: Floats, codes: Codes, w: Floats
) -> Floats:
    terms, axes, block = mix.shape[1], len(grid.axes), min(2 * BLOCK, len(w)) + 8
    moments = np.zeros((len(parents), len(grid.origins), 4))
    values, mixed = np.empty((terms, block)), np.empty((2, block))
    support, sizes = np.empty((len(parents), block), np.uint32), np.empty(len(parents), np.int64)
    slots, offsets = np.empty((TILE, block), np.uint32), np.empty((TILE, block))
    for start in range(0, len(w), 2 * BLOCK):
        part, one, two = slice(start, start + 2 * BLOCK), mixed[0], mixed[1]
        weights = w[part]
        for i in range(len(weights)):
            one[i] = two[i] = 0.0
        for term in range(terms):
            row, first, second = values[term, : len(weights)], mix[0, term], mix[1, term] if len(mix) > 1 else 0.0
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
                _locate(grid, lead + a, x[grid.axes[lead + a, 0], part], codes[lead + a, part], slots[a], offsets[a])
            for k in range(len(parents)):
                _scatter_tile(moments[k], support[k, : sizes[k]], values[parents[k]], mixed, slots[:width], offsets)
    return moments


@subkernel
def _locate(grid: Grid, a: int, values: Floats, codes: Codes, slots: Indexes, offsets: Floats) -> None:
    """Some rows' bins on the whole grid, and their offsets from the origins."""
    first, number, fill = np.uint32(grid.axes[a, 2]), grid.axes[a, 1] == NUMBER, grid.fills[a]
    for i in range(len(values)):
        slots[i] = first + codes[i]
        offsets[i] = or_fill(values[i], fill) - grid.origins[slots[i]] if number else 0.0


@subkernel
def _scatter_tile(sums: Floats, rows: Indexes, parent: Floats, lanes: Floats, slots: Indexes, offsets: Floats) -> None:
    for k in range(len(rows)):
        i = rows[k]
        first, second = parent[i] * lanes[0, i], parent[i] * lanes[1, i]
        for a in range(len(slots)):
            add_products(sums, slots[a, i], (first, second, first, second), (1.0, 1.0, offsets[a, i], offsets[a, i]))
