import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hingefit.mars.grid import bin_codes, choose_knots, make_grid, number_axis


@given(st.sets(st.integers(-50, 50), min_size=1, max_size=40))
def test_each_value_falls_in_the_bin_whose_origin_is_its_next_knot_towards_the_middle(knots):
    knots, x = np.array(sorted(knots), float), np.arange(-52, 52, 0.5)
    axis, middle = (
        number_axis(0, 0.0, knots, choose_knots(np.arange(1.0, len(knots) + 1), 64, 1.0)),
        knots[len(knots) // 2],
    )
    expected = [knots[knots >= v].min() if v < middle else knots[knots <= v].max() for v in x]
    codes = bin_codes(make_grid([axis]), x[None])[0]
    assert list(axis.origins[codes]) == expected
    assert list(codes < axis.lower) == list(x < middle)


def test_a_repeated_value_takes_one_bin():
    knots = choose_knots(1e6 + np.arange(1001.0), 64, 10.0)
    assert knots[0] == 0
    assert np.diff(knots).max() <= 17


def test_tails_get_knots_down_to_the_end_span():
    knots = choose_knots(np.arange(1, 8001.0), 64, 10.0)
    assert list(knots[:5]) == [0, 10, 20, 40, 80]
    assert {7999, 7999 - 10, 7999 - 20, 7999 - 40, 7999 - 80} <= set(knots)
