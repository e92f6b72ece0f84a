"""Running statistics of every candidate, kept up to date from the sweep's moments without touching a row.

Each bin of a parent B holds one candidate h: a level's indicator, or the lighter of the two hinges at the bin's origin.
The middle knot has two bins, and the spare one holds the line ℓ = B · (x − c). With u the coordinates of h in the
model's orthonormal basis, and z those of y:

    free = ‖h‖² − ‖u‖²        pull = ⟨h, y⟩ − u·z        cross = ⟨h, ℓ⟩ − u·u_ℓ
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from hingefit.data.column import Floats, Ints
from hingefit.kernel import kernel, subkernel, summing
from hingefit.mars.grid import NUMBER, Grid
from hingefit.mars.hinges import scan_axes, scan_squares

TIE = 1e-7  # relative differences below this may be rounding, so a fixed rule decides
SQUARES = 5  # sums for each bin, as `sweep_terms` lists them


class Candidates(NamedTuple):
    """Lanes are the targets and then the terms. `products` and `squares` are kept while the lanes fit in the former."""

    axes: Ints  # these two as in the grid
    origins: Floats
    norm: Floats  # (parents, bins) ‖h‖²; zero strikes a candidate
    free: Floats  # (parents, bins)
    cross: Floats  # (parents, bins); for a level, its rows
    pull: Floats  # (parents, outputs, bins)
    level_u: Floats  # (parents, levels of all categories, terms) as a set's `free` is not the sum of its levels'
    products: Floats  # (parents, lanes + 1, bins) ⟨h, lane⟩
    squares: Floats  # (parents, bins, SQUARES)
    turns: Ints  # (parents, axes, 2) the first bin whose lighter hinge is the right one, and the bin of c


@register_jitable  # type: ignore[untyped-decorator]
def allocate(grid: Grid, levels: int, parents: int, outputs: int, terms: int, lanes: int) -> Candidates:
    """Pages are touched only as parents and terms come."""
    bins = len(grid.origins)
    return Candidates(
        grid.axes,
        grid.origins,
        np.empty((parents, bins)),
        np.empty((parents, bins)),
        np.empty((parents, bins)),
        np.empty((parents, outputs, bins)),
        np.empty((parents, levels, terms + 1)),
        np.empty((parents, lanes + 1, bins)),
        np.empty((parents, bins, SQUARES)),
        np.empty((parents, len(grid.axes), 2), np.int64),
    )


@kernel
def open_parent(
    state: Candidates,
    parent: int,
    moments: Floats,
    squares: Floats,
    inverse: Floats,
    z: Floats,
    least_rows: tuple[float, float],
) -> None:
    """Starts a parent's candidates from its moments against every lane. `inverse` is L⁻¹, for G = L Lᵀ."""
    (terms, outputs), bins = z.shape, len(state.origins)
    scratch, remembered = np.empty((2, 3, bins)), outputs + terms < state.products.shape[1]
    _measure(state, parent, squares, least_rows[0], least_rows[1], scratch)
    products = state.products[parent] if remembered else np.empty((outputs + terms + 1, bins))
    for j in range(bins * remembered):
        for k in range(SQUARES):
            state.squares[parent, j, k] = squares[j, k]
    for lane in range(0, outputs + terms, 2):
        scan_axes(moments, lane, state.axes, state.origins, state.turns[parent], products[lane], products[lane + 1])
    for output in range(outputs):
        for j in range(bins):
            state.pull[parent, output, j] = products[output, j]
    one, two = scratch[0, 0], scratch[0, 1]
    for first in range(0, terms, 2):
        _mix(products[outputs:], inverse, first, one, two)
        _absorb(state, parent, one, two, z, first)


@kernel
def update(state: Candidates, moments: Floats, z: Floats, first: int) -> None:
    """Takes the last one or two directions out of every candidate, from the parents' moments against them."""
    one, two = np.empty(len(state.origins)), np.empty(len(state.origins))
    for parent in range(len(moments)):
        scan_axes(moments[parent], 0, state.axes, state.origins, state.turns[parent], one, two)
        _absorb(state, parent, one, two, z, first)


@kernel
def update_from_memory(
    state: Candidates, moments: Floats, lanes: Ints, parents: Ints, inverse: Floats, z: Floats
) -> None:
    """The same, from the newest terms' own moments against `lanes`, among which are the old `parents`.

    A term's moments against a parent are the parent's against the term. The rest of each direction is in `products`.
    """
    bins, half, first, lane = len(state.origins), moments.shape[2] // 2, len(z) - len(moments), 0
    pair, one, two = np.zeros((bins, 4)), np.empty(bins), np.empty(bins)
    for parent in range(len(parents)):
        while lanes[lane] != parents[parent]:
            lane += 1
        for k in range(len(moments)):
            sums, mass, moment = moments[k], np.uint64(lane), np.uint64(half + lane)
            for j in range(bins):
                pair[j, k], pair[j, 2 + k] = sums[j, mass], sums[j, moment]
        products = state.products[parent, z.shape[1] :]
        scan_axes(pair, 0, state.axes, state.origins, state.turns[parent], products[first], products[first + 1])
        _mix(products, inverse, first, one, two)
        _absorb(state, parent, one, two, z, first)


@summing
def _mix(products: Floats, inverse: Floats, first: int, one: Floats, two: Floats) -> None:
    """The candidates' coordinates along two directions from `first`, or along the last one and none."""
    last = min(first + 1, len(inverse) - 1)
    for j in range(len(one)):
        one[j] = two[j] = 0.0
    for term in range(0, last + 1, 4):  # four at a time, for a quarter of the stores
        a, a_one, a_two = products[term], *_shares(inverse, first, last, term)
        b, b_one, b_two = products[min(term + 1, last)], *_shares(inverse, first, last, term + 1)
        c, c_one, c_two = products[min(term + 2, last)], *_shares(inverse, first, last, term + 2)
        d, d_one, d_two = products[min(term + 3, last)], *_shares(inverse, first, last, term + 3)
        for j in range(len(one)):
            one[j], two[j] = (
                one[j] + a_one * a[j] + b_one * b[j] + c_one * c[j] + d_one * d[j],
                two[j] + a_two * a[j] + b_two * b[j] + c_two * c[j] + d_two * d[j],
            )


@subkernel
def _shares(inverse: Floats, first: int, last: int, term: int) -> tuple[float, float]:
    return (inverse[first, term], inverse[last, term] * (last - first)) if term <= last else (0.0, 0.0)


@summing
def _absorb(state: Candidates, parent: int, one: Floats, two: Floats, z: Floats, first: int) -> None:
    """Takes out the directions `first` and the next, along which the candidates have the coordinates given."""
    free, last, level = state.free[parent], min(first + 1, len(z) - 1), 0
    for j in range(len(free)):
        free[j] -= one[j] * one[j] + two[j] * two[j]
    for output in range(z.shape[1]):
        pull, z_one, z_two = state.pull[parent, output], z[first, output], z[last, output]
        for j in range(len(pull)):
            pull[j] -= one[j] * z_one + two[j] * z_two
    cross, level_u = state.cross[parent], state.level_u[parent]
    for a in range(len(state.axes)):
        bins = range(np.uint64(state.axes[a, 2]), np.uint64(state.axes[a, 4]))
        if state.axes[a, 1] == NUMBER:
            line_one, line_two = one[state.axes[a, 3] - 1], two[state.axes[a, 3] - 1]
            for j in bins:
                cross[j] -= one[j] * line_one + two[j] * line_two
        else:
            for j in bins:
                level_u[level, first], level_u[level, first + 1] = one[j], two[j]
                level += 1


@subkernel
def _measure(
    state: Candidates, parent: int, squares: Floats, end_span: float, min_rows: float, scratch: Floats
) -> None:
    """Chooses each knot's lighter side and the line's centre, and sets the statistics for an empty model."""
    norm, free, cross = state.norm[parent], state.free[parent], state.cross[parent]
    left, right = scratch[0], scratch[1]
    for a in range(len(state.axes)):
        first, split, stop = state.axes[a, 2], state.axes[a, 3], state.axes[a, 4]
        if state.axes[a, 1] != NUMBER:
            for j in range(first, stop):
                norm[j], free[j], cross[j] = squares[j, 0], squares[j, 0], squares[j, 3]
            continue
        scan_squares(squares, state.axes[a], state.origins, -1, left)
        scan_squares(squares, state.axes[a], state.origins, 1, right)
        turn = first
        while turn < stop and (left[0, turn] < right[0, turn] * (1 - TIE) or turn == split - 1):
            turn += 1
        # ‖B (x − c)‖ is within a factor of √2 of its least at one of the two knots beside the turn.
        below, above = max(turn - 1, first), min(turn, stop - 1)
        nearer_above = left[0, above] + right[0, above] < (left[0, below] + right[0, below]) * (1 - TIE)
        centre = above if nearer_above else below
        centre += centre == split - 1
        state.turns[parent, a, 0], state.turns[parent, a, 1] = turn, centre
        for side, sign, start, end in (left, -1, first, turn), (right, 1, turn, stop):
            for j in range(np.uint64(start), np.uint64(end)):
                free[j] = side[0, j]
                norm[j] = side[0, j] if min(left[2, j], right[2, j]) >= end_span else 0.0
                cross[j] = sign * side[0, j] + (state.origins[j] - state.origins[centre]) * side[1, j]
        free[split - 1] = left[0, centre] + right[0, centre]
        norm[split - 1] = free[split - 1] if left[2, centre] + right[2, centre] >= min_rows else 0.0
