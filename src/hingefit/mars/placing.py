"""Places a winning knot finely, and gives its hinges' own Gram rows."""

import numpy as np

from hingefit.data.column import Floats
from hingefit.kernel import kernel
from hingefit.mars.candidates import allocate, open_parent
from hingefit.mars.hinges import scan, scan_squares
from hingefit.mars.scores import HEAVY, Rules, best_hinge, single_gain
from hingefit.mars.window import Profile, Window, add_outer_moments, add_outer_squares


@kernel
def place(
    profile: Profile,
    window: Window,
    moments: Floats,
    squares: Floats,
    totals: Floats,
    inverse: Floats,
    z: Floats,
    least_rows: tuple[float, float],
    near: Floats,
    rules: Rules,
) -> tuple[int, float, int, Floats, Floats]:
    """The best shape, its knot, the sign of its first hinge, and both hinges' products with the lanes and their norms.

    `moments` and `squares` are the parent's in the window, and `totals` its Gram row. Knots between the two values of a
    row of `near` are struck.
    """
    grid, lanes = window.grid, len(totals)
    line, scratch = grid.axes[0, 3] - 1, np.empty((3, max(lanes, len(grid.origins))))
    add_outer_moments(profile, window, add_outer_squares(profile, window, squares), totals, moments, scratch)
    state = allocate(grid, 0, 1, z.shape[1], 0, 0)
    open_parent(state, 0, grid, moments, squares, inverse, z, least_rows)
    for k in range(len(near)):
        for j in range(len(grid.origins)):
            if near[k, 0] < grid.origins[j] < near[k, 1] and j != line:
                state.norm[0, j] = 0.0
    _, shape, slot = best_hinge(state, grid, 0, 0, single_gain(state, 0, line), 0.0, rules)
    sign = 1 if (slot >= state.turns[0, 0, 0]) != (shape == HEAVY) else -1
    products, norms = np.empty((2, lanes)), np.empty(2)
    for k in range(2):
        side = -sign if k else sign
        for lane in range(0, lanes, 2):
            one, two = scan(moments, lane, grid, 0, side, slot, scratch[0], scratch[1])
            products[k, min(lane + 1, lanes - 1)] = two
            products[k, lane] = one
        scan_squares(squares, grid, 0, side, scratch)
        norms[k] = scratch[0, slot]
    return shape, grid.origins[slot], sign, products, norms
