"""Running statistics of every candidate, kept up to date from the sweep's moments without touching a row.

Each bin of a parent B holds one candidate h: a level's indicator, or the lighter of the two hinges at the bin's origin.
The middle knot has two bins, and the spare one holds the line ℓ = B · (x − c). With u the coordinates of h in the
model's orthonormal basis, and z those of y:

    free = ‖h‖² − ‖u‖²        pull = ⟨h, y⟩ − u·z        cross = ⟨h, ℓ⟩ − u·u_ℓ
"""

from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.kernel import kernel, subkernel
from hingefit.mars.grid import NUMBER, Grid

TIE = 1e-7  # relative differences below this may be rounding, so a fixed rule decides
ONE = np.uint64(1)  # unsigned indexes spare Numba its check for negative ones


class Candidates(NamedTuple):
    norm: Floats  # (parents, bins) ‖h‖²; zero strikes a candidate
    free: Floats  # (parents, bins)
    cross: Floats  # (parents, bins); for a level, its rows
    pull: Floats  # (parents, outputs, bins)
    level_u: Floats  # (parents, levels of all categories, terms) as a set's `free` is not the sum of its levels'
    products: Floats  # (parents, terms, bins) ⟨h, term⟩, for as many of the first terms as are worth remembering
    turns: Ints  # (parents, axes, 2) the first bin whose lighter hinge is the right one, and the bin of c


def allocate(grid: Grid, levels: int, parents: int, outputs: int, terms: int, remembered: int) -> Candidates:
    bins = len(grid.origins)
    norm, free, cross = np.empty((3, parents, bins))
    pull, level_u = np.empty((parents, outputs, bins)), np.empty((parents, levels, terms))
    products, turns = np.empty((parents, remembered, bins)), np.empty((parents, len(grid.axes), 2), np.int64)
    return Candidates(norm, free, cross, pull, level_u, products, turns)


@kernel
def open_parent(
    state: Candidates,
    parent: int,
    grid: Grid,
    moments: Floats,
    squares: Floats,
    inverse: Floats,
    z: Floats,
    scale: Floats,
    least_rows: tuple[float, float],
) -> None:
    """Starts a parent's candidates from its moments against every term and target. `inverse` is L⁻¹, for G = L Lᵀ."""
    terms, bins = len(z), len(grid.origins)
    _measure(state, parent, grid, squares, least_rows[0], least_rows[1], np.empty((2, 3, bins)))
    lanes = terms + len(scale) + 1
    products = state.products[parent] if lanes <= state.products.shape[1] else np.empty((lanes, bins))
    for lane in range(0, terms + len(scale), 2):
        _products(moments, lane, grid, state.turns[parent], products[lane], products[lane + 1])
    for output in range(len(scale)):
        for j in range(bins):
            state.pull[parent, output, j] = products[terms + output, j] * scale[output]
    _absorb(state, parent, grid, np.dot(inverse, products[:terms]), z, 0)


@kernel
def update(state: Candidates, grid: Grid, moments: Floats, z: Floats, first_term: int) -> None:
    """Takes the model's one or two newest directions out of every candidate, from the parents' moments against them.

    `z` holds the targets' coordinates along those directions.
    """
    u = np.empty((2, len(grid.origins)))
    for parent in range(len(moments)):
        _products(moments[parent], 0, grid, state.turns[parent], u[0], u[1])
        _absorb(state, parent, grid, u, z, first_term)


@kernel
def update_from_memory(state: Candidates, grid: Grid, moments: Floats, lanes: Ints, mix: Floats, z: Floats) -> None:
    """The same, from the newest terms' own moments, in which `lanes` are the old parents.

    A term's moments against a parent are the parent's against the term. The rest of each direction is in `products`.
    """
    terms, bins, half = mix.shape[1], len(grid.origins), moments.shape[2] // 2
    first_term, pair, u = terms - len(z), np.zeros((bins, 4)), np.empty((2, bins))
    for parent in range(len(lanes)):
        lane, products = lanes[parent], state.products[parent]
        for k in range(len(z)):
            sums = moments[k]
            for j in range(bins):
                pair[j, k], pair[j, 2 + k] = sums[j, lane], sums[j, half + lane]
        _products(pair, 0, grid, state.turns[parent], products[first_term], products[first_term + 1])
        one, two = u[0], u[1]
        for j in range(bins):
            one[j] = two[j] = 0.0
        for term in range(terms):
            row, first, second = products[term], mix[0, term], mix[1, term]
            for j in range(bins):
                one[j] += first * row[j]
                two[j] += second * row[j]
        _absorb(state, parent, grid, u, z, first_term)


@kernel
def strike_between(norm: Floats, grid: Grid, axis: int, low: float, high: float) -> None:
    """Strikes one parent's knots between two values."""
    for j in range(grid.axes[axis, 2], grid.axes[axis, 4]):
        if low < grid.origins[j] < high and j != grid.axes[axis, 3] - 1:
            norm[j] = 0.0


@subkernel
def _absorb(state: Candidates, parent: int, grid: Grid, u: Floats, z: Floats, first_term: int) -> None:
    free = state.free[parent]
    for lane in range(len(z)):
        values, level = u[lane], 0
        for j in range(len(free)):
            free[j] -= values[j] * values[j]
        for output in range(z.shape[1]):
            pull, target = state.pull[parent, output], z[lane, output]
            for j in range(len(pull)):
                pull[j] -= values[j] * target
        for a in range(len(grid.axes)):
            first, split, stop = grid.axes[a, 2], grid.axes[a, 3], grid.axes[a, 4]
            if grid.axes[a, 1] == NUMBER:
                cross, part, line = state.cross[parent, first:stop], values[first:stop], values[split - 1]
                for j in range(len(cross)):
                    cross[j] -= part[j] * line
            else:
                for j in range(first, stop):
                    state.level_u[parent, level, first_term + lane] = values[j]
                    level += 1


@subkernel
def _products(moments: Floats, lane: int, grid: Grid, turns: Ints, one: Floats, two: Floats) -> None:
    """Each candidate's inner product with a pair of lanes."""
    for a in range(len(grid.axes)):
        if grid.axes[a, 1] != NUMBER:
            for j in range(grid.axes[a, 2], grid.axes[a, 4]):
                one[j], two[j] = moments[j, lane], moments[j, lane + 1]
            continue
        turn, centre, line = turns[a, 0], turns[a, 1], grid.axes[a, 3] - 1
        left = scan(moments, lane, grid, a, -1, centre, one, two)
        right = scan(moments, lane, grid, a, 1, centre, one, two)
        if centre < turn:
            one[centre], two[centre] = left
        one[line], two[line] = right[0] - left[0], right[1] - left[1]


@subkernel
def scan(
    moments: Floats, lane: int, grid: Grid, a: int, sign: int, last: int, one: Floats, two: Floats
) -> tuple[float, float]:
    """Products of the hinges of one sign, from the end of the axis where they vanish, up to the bin `last`."""
    split, start = grid.axes[a, 3], grid.axes[a, 2] if sign < 0 else grid.axes[a, 4] - 1
    mass, moment = np.uint64(lane), np.uint64(lane + moments.shape[1] // 2)
    mass_one = mass_two = sum_one = sum_two = 0.0
    previous = grid.origins[start]
    for k in range(abs(last - start) + 1):
        j = np.uint64(start - sign * k)
        gap, previous = sign * (previous - grid.origins[j]), grid.origins[j]
        sum_one += gap * mass_one
        sum_two += gap * mass_two
        before_one, before_two = sum_one, sum_two
        sum_one += sign * moments[j, moment]
        sum_two += sign * moments[j, moment + ONE]
        mass_one += moments[j, mass]
        mass_two += moments[j, mass + ONE]
        inside = (np.int64(j) < split) == (sign < 0)  # whether the bin's own rows lie under this hinge
        one[j], two[j] = (sum_one, sum_two) if inside else (before_one, before_two)
    return one[last], two[last]


@subkernel
def scan_squares(squares: Floats, grid: Grid, a: int, sign: int, out: Floats) -> None:
    """For each hinge h of one sign: ‖h‖², ⟨h, B⟩ and the rows where it is not zero."""
    first, split, stop = grid.axes[a, 2], grid.axes[a, 3], grid.axes[a, 4]
    start = first if sign < 0 else stop - 1
    s0 = s1 = s2 = rows = 0.0
    previous = grid.origins[start]
    for k in range(stop - first):
        j = start - sign * k
        gap, previous = sign * (previous - grid.origins[j]), grid.origins[j]
        s2 += gap * (2 * s1 + gap * s0)
        s1 += gap * s0
        out[0, j], out[1, j], out[2, j] = s2, s1, rows
        s2 += squares[j, 2]
        s1 += sign * squares[j, 1]
        s0 += squares[j, 0]
        if (j < split) == (sign < 0):
            out[0, j], out[1, j], out[2, j] = s2, s1, rows + squares[j, 3] - squares[j, 4]
        rows += squares[j, 3]


@subkernel
def _measure(
    state: Candidates, parent: int, grid: Grid, squares: Floats, end_span: float, min_rows: float, scratch: Floats
) -> None:
    """Chooses each knot's lighter side and the line's centre, and sets the statistics for an empty model."""
    norm, free, cross = state.norm[parent], state.free[parent], state.cross[parent]
    left, right = scratch[0], scratch[1]
    for a in range(len(grid.axes)):
        first, split, stop = grid.axes[a, 2], grid.axes[a, 3], grid.axes[a, 4]
        if grid.axes[a, 1] != NUMBER:
            for j in range(first, stop):
                norm[j], free[j], cross[j] = squares[j, 0], squares[j, 0], squares[j, 3]
            continue
        scan_squares(squares, grid, a, -1, left)
        scan_squares(squares, grid, a, 1, right)
        turn = first
        while turn < stop and (left[0, turn] < right[0, turn] * (1 - TIE) or turn == split - 1):
            turn += 1
        # ‖B (x − c)‖ is within a factor of √2 of its least at one of the two knots beside the turn.
        below, above = max(turn - 1, first), min(turn, stop - 1)
        nearer_above = left[0, above] + right[0, above] < (left[0, below] + right[0, below]) * (1 - TIE)
        centre = above if nearer_above else below
        centre += centre == split - 1
        state.turns[parent, a, 0], state.turns[parent, a, 1] = turn, centre
        for j in range(first, stop):
            side, sign = (left, -1) if j < turn else (right, 1)
            free[j] = side[0, j]
            norm[j] = side[0, j] if min(left[2, j], right[2, j]) >= end_span else 0.0
            cross[j] = sign * side[0, j] + (grid.origins[j] - grid.origins[centre]) * side[1, j]
        free[split - 1] = left[0, centre] + right[0, centre]
        norm[split - 1] = free[split - 1] if left[2, centre] + right[2, centre] >= min_rows else 0.0
