"""The stretch of an axis between a winning knot's two neighbours, within which it is placed finely.

Only the rows in the window are swept again. On the rows to either side of it, every hinge in the window is a straight
line, so two sums for each lane describe them, and those follow from the products of the two neighbours' hinges.
"""

from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats
from hingefit.kernel import subkernel
from hingefit.mars.candidates import Candidates
from hingefit.mars.grid import NUMBER, Axis, Grid
from hingefit.mars.hinges import line_products, line_squares


class Profile(NamedTuple):
    """One parent along one axis, in a state that holds its products with every lane."""

    state: Candidates
    grid: Grid
    parent: int
    axis: int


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
    origins = np.concatenate((fine[start : middle + 1], fine[middle:stop]))
    grid = Grid(np.array([(axis.column, NUMBER, 0, middle + 1 - start, len(origins))]), np.array([axis.fill]), origins)
    return Window(grid, (below, above), (below + (below < lower), above - (above >= lower)))


@subkernel
def add_outer_rows(
    profile: Profile, window: Window, totals: Floats, moments: Floats, squares: Floats, scratch: Floats
) -> None:
    """Adds the rows outside the window to its first and last bins. `totals` is the parent's Gram row."""
    state, grid, parent, a = profile
    fine, first, half = window.grid.origins, grid.axes[a, 2], moments.shape[1] // 2
    neighbours = first + window.neighbours[0], first + window.neighbours[1]
    width = grid.origins[neighbours[1]] - grid.origins[neighbours[0]]
    for side in range(2):  # below and above, where the left and the right hinges are lines
        slot, sign, near, far = side * (len(fine) - 1), 2 * side - 1, neighbours[side], neighbours[1 - side]
        outside = slice(first + window.bins[1] + 1, grid.axes[a, 4]) if side else slice(first, first + window.bins[0])
        outer = line_squares(state.squares[parent, outside], grid.origins[outside], fine[slot])
        for k in range(4):
            squares[slot, k] += outer[k]
        line_products(moments, fine, grid.origins[far], sign, scratch[0, : len(totals)])
        for lane in range(len(totals)):
            # The far neighbour's hinge is the near one's, a step of the window's width, and a ramp within the window.
            beyond = _hinge(profile, lane, near, sign, totals[lane])
            mass = (_hinge(profile, lane, far, sign, totals[lane]) - beyond - scratch[0, lane]) / width
            moment = sign * beyond + (grid.origins[near] - fine[slot]) * mass
            scratch[1 + side, lane], scratch[1 + side, half + lane] = (mass, moment) if outer[0] else (0.0, 0.0)
    for lane in range(2 * half):
        moments[0, lane] += scratch[1, lane]
        moments[-1, lane] += scratch[2, lane]


@subkernel
def _hinge(profile: Profile, lane: int, slot: int, sign: int, total: float) -> float:
    """A lane's product with one of a knot's hinges. The heavier is the lighter and a line."""
    state, grid, parent, a = profile
    products, turn, centre = state.products[parent, lane], state.turns[parent, a, 0], state.turns[parent, a, 1]
    line = products[grid.axes[a, 3] - 1] + (grid.origins[centre] - grid.origins[slot]) * total
    return products[slot] + (0.0 if (slot < turn) == (sign < 0) else sign * line)  # type: ignore[no-any-return]
