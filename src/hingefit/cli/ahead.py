"""Shortens the first run. Numba compiles on one core, so a second process compiles what a fit needs last."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from hingefit.data.threads import thread_count


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Fills the cache during the block. Whatever is not there in time, this process compiles as usual."""
    if thread_count(None) == 1:
        yield
        return
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__], stdin=nowhere, stdout=nowhere, stderr=nowhere
    ) as other:
        try:
            yield
        finally:
            other.kill()


def compile_later_kernels() -> None:
    """Places a knot on no rows, then fits the constant alone, which needs pruning and the solve but no search."""
    from hingefit.mars.candidates import allocate
    from hingefit.mars.grid import make_grid, number_axis
    from hingefit.mars.placing import place
    from hingefit.mars.scores import Rules
    from hingefit.mars.window import open_window

    knots, one, sums = np.arange(3.0), np.ones((1, 1)), np.zeros((2, 2, 8))
    axis = number_axis(0, 0.0, knots, np.array([0, 1, 1, 2]))
    state, window = allocate(make_grid([axis]), 0, 1, 1, 1, 2), open_window(axis, 2, knots)
    state.turns[:] = state.squares[:] = 0
    rules = Rules(1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1, 1)
    place((state, 0, 0), window, sums[0], sums[1], np.ones(2), one, one, (1.0, 1.0), np.empty((0, 2)), rules)

    from hingefit.estimators.mars import MARSRegressor  # only now, as the other process is waiting for the above

    MARSRegressor(max_terms=1).fit(knots[:, None], knots).transform(one)


if __name__ == "__main__":
    compile_later_kernels()
