"""Moments on a fine grid, whose knots lie in a narrow window of one column."""

import numpy as np

from hingefit.data.column import Floats
from hingefit.kernel import subkernel, summing
from hingefit.linear.intrinsics import LANES, TALL, add_tile
from hingefit.mars.grid import Grid, Indexes, inner_bin
from hingefit.mars.intrinsics import add_products

SPARE = 5  # rows of scratch under a block of lanes


@subkernel
def add_square(sums: Floats, slot: int, offset: float, square: float, count: float) -> None:
    """Adds one row's w B² and count to a bin's squares."""
    add_products(sums, slot, (square, square, square * offset, count), (1.0, offset, offset, 1.0))
    if offset == 0:
        sums[slot, 4] += count


@subkernel
def add_window(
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
        slot, edge = side * last, most if side else least
        plain, shifted = values[spare + 2 * side], values[spare + 2 * side + 1]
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
            add_square(squares, slot, offset, square[i], count[i])
            for lane in range(half):
                sums[slot, lane] += weighted[i] * values[lane, i]
                sums[slot, half + lane] += weighted[i] * values[lane, i] * offset


@summing
def _outer_squares(
    position: Floats, low: float, high: float, edge: float, square: Floats, count: Floats
) -> tuple[float, float, float, float, float]:
    """What `add_square` would gather from the rows between `low` and `high`."""
    mass = first = second = rows = ties = 0.0
    for i in range(len(position)):
        inside, offset = (low <= position[i]) & (position[i] <= high), position[i] - edge
        part, number = square[i] if inside else 0.0, count[i] if inside else 0.0
        mass, first, second = mass + part, first + part * offset, second + part * offset * offset
        rows, ties = rows + number, ties + (number if offset == 0 else 0.0)
    return mass, first, second, rows, ties
