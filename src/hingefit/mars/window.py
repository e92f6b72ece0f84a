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
def add_outer_squares(profile: Profile, window: Window, squares: Floats) -> tuple[bool, bool]:
    """Adds the rows outside the window to its first and last bins. Says whether either side has any."""
    state, grid, parent, a = profile
    first, has_below, has_above = grid.axes[a, 2], False, False
    for j in range(grid.axes[a, 4] - first):
        if window.bins[0] <= j <= window.bins[1] or not state.squares[parent, first + j, 0]:
            continue
        below = j < window.bins[0]
        has_below, has_above, slot = has_below or below, has_above or not below, 0 if below else len(squares) - 1
        part, shift = state.squares[parent, first + j], grid.origins[first + j] - window.grid.origins[slot]
        squares[slot, 0] += part[0]
        squares[slot, 1] += part[1] + shift * part[0]
        squares[slot, 2] += part[2] + shift * (2 * part[1] + shift * part[0])
        squares[slot, 3] += part[3]
    return has_below, has_above


@subkernel
def add_outer_moments(
    profile: Profile, window: Window, sides: tuple[bool, bool], totals: Floats, moments: Floats, scratch: Floats
) -> None:
    """The same for the moments, on those `sides`. `totals` are the parent's own products with the lanes."""
    origins, first, half = window.grid.origins, profile.grid.axes[profile.axis, 2], moments.shape[1] // 2
    below, above = first + window.neighbours[0], first + window.neighbours[1]
    low, high = profile.grid.origins[below], profile.grid.origins[above]
    rising, falling = scratch[0, : len(totals)], scratch[1, : len(totals)]  # with x − low and high − x, in the window
    for lane in range(len(totals)):
        rising[lane] = falling[lane] = 0.0
    for j in range(len(origins)):
        masses, offsets = moments[j, :half], moments[j, half:]
        for lane in range(len(totals)):
            rising[lane] += (origins[j] - low) * masses[lane] + offsets[lane]
            falling[lane] += (high - origins[j]) * masses[lane] - offsets[lane]
    for lane in range(len(totals)):
        left_of_low, right_of_low = _both_hinges(profile, lane, below, totals[lane])
        left_of_high, right_of_high = _both_hinges(profile, lane, above, totals[lane])
        if sides[0]:
            mass = (left_of_high - left_of_low - falling[lane]) / (high - low)
            moments[0, lane] += mass
            moments[0, half + lane] += (low - origins[0]) * mass - left_of_low
        if sides[1]:
            mass = (right_of_low - right_of_high - rising[lane]) / (high - low)
            moments[-1, lane] += mass
            moments[-1, half + lane] += (high - origins[-1]) * mass + right_of_high


@subkernel
def _both_hinges(profile: Profile, lane: int, slot: int, total: float) -> tuple[float, float]:
    """A lane's products with a knot's left and right hinge. The heavier is the lighter and a line."""
    state, grid, parent, a = profile
    products, turn, centre = state.products[parent, lane], state.turns[parent, a, 0], state.turns[parent, a, 1]
    lighter, line = products[slot], products[grid.axes[a, 3] - 1] + (grid.origins[centre] - grid.origins[slot]) * total
    return (lighter, lighter + line) if slot < turn else (lighter - line, lighter)
