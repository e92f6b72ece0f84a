"""The stretch of an axis between a winning knot's two neighbours, within which it is placed finely.

Only the rows in the window are swept again. On the rows to either side of it, every hinge in the window is a straight
line, so two sums for each lane describe them, and those follow from the products of the two neighbours' hinges.
"""

from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.kernel import kernel, subkernel
from hingefit.mars.candidates import Candidates
from hingefit.mars.grid import NUMBER, Axis, Grid
from hingefit.mars.hinges import line_products, line_squares

Profile = tuple[Candidates, int, int]  # a parent and an axis, in a state that holds their products with every lane


class Window(NamedTuple):
    """Bins are counted from the first of the coarse axis."""

    grid: Grid  # one axis, with the fine knots between the neighbours
    neighbours: tuple[int, int]  # their bins
    bins: tuple[int, int]  # the first and the last that hold the rows between them


def open_window(axis: Axis, slot: int, fine: Floats) -> Window:
    """Around the knot in a bin, which is not at an end of the axis. `fine` are the column's fine knots."""
    lower, place = axis.lower, axis.places.item
    below, above = slot - 1 - (slot == lower), slot + 1 + (slot == lower - 2)  # past the middle knot's spare bin
    start, stop = place(below) + 1, place(above)
    middle = min(max(place(lower), start), stop - 1)  # so that origins lie towards the column's middle here too
    grid = Grid(*_fine_grid(axis.column, axis.fill, fine[start:stop], middle + 1 - start))
    return Window(grid, (below, above), (below + (below < lower), above - (above >= lower)))


@kernel
def _fine_grid(column: int, fill: float, knots: Floats, lower: int) -> tuple[Ints, Floats, Floats]:
    """The fields of a grid of one axis. NumPy takes three times as long to make them."""
    axes, fills, origins = np.empty((1, 5), np.int64), np.empty(1), np.empty(len(knots) + 1)
    axes[0, 0], axes[0, 1], axes[0, 2], axes[0, 3], axes[0, 4], fills[0] = column, NUMBER, 0, lower, len(origins), fill
    for j in range(len(origins)):
        origins[j] = knots[j - (j >= lower)]
    return axes, fills, origins


@subkernel
def neighbour(profile: Profile, window: Window, side: int) -> float:
    """The coarse knot below the window, or for side 1 the one above."""
    state, _, a = profile
    return state.origins[state.axes[a, 2] + window.neighbours[side]]  # type: ignore[no-any-return]


@subkernel
def add_outer_rows(
    profile: Profile, window: Window, totals: Floats, moments: Floats, squares: Floats, scratch: Floats
) -> None:
    """Adds the rows outside the window to its first and last bins. `totals` is the parent's Gram row.

    `scratch` holds three rows of zeros, as wide as the moments.
    """
    state, parent, a = profile
    fine, first, half = window.grid.origins, state.axes[a, 2], moments.shape[1] // 2
    neighbours = first + window.neighbours[0], first + window.neighbours[1]
    width = neighbour(profile, window, 1) - neighbour(profile, window, 0)
    for side in range(2):  # below and above, where the left and the right hinges are lines
        slot, sign, near, far = side * (len(fine) - 1), 2 * side - 1, neighbours[side], neighbours[1 - side]
        outside = slice(first + window.bins[1] + 1, state.axes[a, 4]) if side else slice(first, first + window.bins[0])
        outer = line_squares(state.squares[parent, outside], state.origins[outside], fine[slot])
        for k in range(4):
            squares[slot, k] += outer[k]
        line_products(moments, fine, state.origins[far], sign, scratch[0, : len(totals)])
        for lane in range(len(totals)):
            # The far neighbour's hinge is the near one's, a step of the window's width, and a ramp within the window.
            beyond = _hinge(profile, lane, near, sign, totals[lane])
            mass = (_hinge(profile, lane, far, sign, totals[lane]) - beyond - scratch[0, lane]) / width
            moment = sign * beyond + (state.origins[near] - fine[slot]) * mass
            # On a side without rows, these would be nothing but rounding.
            scratch[1 + side, lane], scratch[1 + side, half + lane] = (mass, moment) if outer[0] else (0.0, 0.0)
    for lane in range(2 * half):
        moments[0, lane] += scratch[1, lane]
        moments[-1, lane] += scratch[2, lane]


@subkernel
def _hinge(profile: Profile, lane: int, slot: int, sign: int, total: float) -> float:
    """A lane's product with one of a knot's hinges. The heavier is the lighter and a line."""
    state, parent, a = profile
    products, turn, centre = state.products[parent, lane], state.turns[parent, a, 0], state.turns[parent, a, 1]
    line = products[state.axes[a, 3] - 1] + (state.origins[centre] - state.origins[slot]) * total
    return products[slot] + (0.0 if (slot < turn) == (sign < 0) else sign * line)  # type: ignore[no-any-return]
