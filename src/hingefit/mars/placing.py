"""Places a winning knot finely, from one parent's moments on a grid of one axis, and gives its terms' own Gram rows."""

import numpy as np

from hingefit.data.column import Floats
from hingefit.kernel import kernel
from hingefit.mars.candidates import Candidates, open_parent, scan, scan_squares, strike_between
from hingefit.mars.grid import Grid
from hingefit.mars.scores import HEAVY, LINE, NOTHING, Rules, best_hinge, single_gain


@kernel
def place(
    grid: Grid,
    moments: Floats,
    squares: Floats,
    inverse: Floats,
    z: Floats,
    scale: Floats,
    least_rows: tuple[float, float],
    near: Floats,
    rules: Rules,
    line: bool,
) -> tuple[int, int, int, Floats, Floats]:
    """The best shape, its bin, the sign of its first hinge, and both hinges' products with the lanes and their norms.

    Knots between the two values of a row of `near` are struck. With `line` the grid has one knot, the centre, and the
    first products and norm are the line's.
    """
    bins, half, shape, slot, sign = len(grid.origins), moments.shape[1] // 2, LINE, 1, 1
    if not line:
        flat, unused = np.empty((3, bins)), np.empty((1, 0, bins))
        state = Candidates(
            flat[:1],
            flat[1:2],
            flat[2:],
            np.empty((1, len(scale), bins)),
            unused,
            unused,
            np.empty((1, 1, 2), np.int64),
        )
        open_parent(state, 0, grid, moments, squares, inverse, z, scale, least_rows)
        for k in range(len(near)):
            strike_between(flat[0], grid, 0, near[k, 0], near[k, 1])
        _, shape, slot = best_hinge(state, grid, 0, 0, single_gain(state, 0, grid.axes[0, 3] - 1), 0.0, rules)
        sign = 1 if (slot >= state.turns[0, 0, 0]) != (shape == HEAVY) else -1
    products, norms, scratch = np.empty((2, half)), np.empty(2), np.empty((3, bins))
    for k in range(2 * (shape != NOTHING)):
        for lane in range(0, half, 2):
            sums = scan(moments, lane, grid, 0, sign * (1 - 2 * k), slot, scratch[0], scratch[1])
            products[k, lane], products[k, lane + 1] = sums
        scan_squares(squares, grid, 0, sign * (1 - 2 * k), scratch)
        norms[k] = scratch[0, slot]
    if line:
        norms[0] += norms[1]
        for lane in range(half):
            products[0, lane] -= products[1, lane]
    return shape, slot, sign, products, norms
