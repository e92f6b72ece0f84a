from synthetic import friedman

from hingefit import MARSRegressor
from hingefit.cli.ahead import compile_later_kernels
from hingefit.mars import candidates, placing, window


def test_kernels_compiled_ahead_are_the_very_ones_that_a_fit_uses():
    compile_later_kernels()
    MARSRegressor(2).fit(*friedman(500))
    kernels = candidates.open_parent, placing.place, window._fine_grid
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1, 1]
