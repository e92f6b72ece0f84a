"""Places a winning knot finely, and gives its hinges' own Gram rows."""

import numpy as np

from hingefit.data.column import Floats
from hingefit.kernel import kernel
from hingefit.mars.candidates import allocate, open_parent
from hingefit.mars.hinges import line_products, line_squares
from hingefit.mars.scores import HEAVY, Rules, best_hinge, single_gain
from hingefit.mars.window import Profile, Window, add_outer_rows, neighbour

CANCELLATION = 1e3  # times a hinge's squared norm: the most that may be subtracted on the way to its products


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
) -> tuple[int, float, int, Floats, Floats, bool]:
    """The best shape, its knot, the sign of its first hinge, and both hinges' products with the lanes and their norms.

    `moments` and `squares` are the parent's in the window, and `totals` its Gram row. Knots between the two values of a
    row of `near` are struck. The last result says whether the products kept their digits, as they may not where rows in
    the window far outweigh those under a hinge.
    """
    grid, line = window.grid, window.grid.axes[0, 3] - 1
    mass = line_squares(squares, grid.origins, grid.origins[0])[0]
    add_outer_rows(profile, window, totals, moments, squares, np.zeros((3, moments.shape[1])))
    state = allocate(grid, 0, 1, z.shape[1], 0, 0)
    open_parent(state, int(np.int64(0)), moments, squares, inverse, z, least_rows)  # a literal would compile again
    for k in range(len(near)):
        for j in range(len(grid.origins)):
            if near[k, 0] < grid.origins[j] < near[k, 1] and j != line:
                state.norm[0, j] = 0.0
    _, shape, slot = best_hinge(state, 0, 0, single_gain(state, 0, line), 0.0, rules)
    sign = 1 if (slot >= state.turns[0, 0, 0]) != (shape == HEAVY) else -1
    knot, cut = grid.origins[slot], slot + (slot < line)  # the first bin under the right hinge
    products, norms, exact = np.empty((2, len(totals))), np.empty(2), True
    for k in range(2):
        side = -sign if k else sign
        under = slice(cut, len(moments)) if side > 0 else slice(0, cut)
        line_products(moments[under], grid.origins[under], knot, side, products[k])
        norms[k] = line_squares(squares[under], grid.origins[under], knot)[2]
        exact &= mass * (neighbour(profile, window, int(side > 0)) - knot) ** 2 <= CANCELLATION * norms[k]
    return shape, knot, sign, products, norms, exact
