import numpy as np
import pytest

from hingefit.data.dataset import Reading, open_dataset
from hingefit.linear.solve import least_squares
from hingefit.model.terms import Gap, Hinge, Power

PAIR = [(), (Hinge(0, 0.5, 1),), (Hinge(0, 0.5, -1),)]


def solve(X, y, terms, w=None):
    with open_dataset(X, y, w, Reading(gaps=True, frequency=True)) as data:
        return least_squares(data.rows, terms, data.columns)


@pytest.mark.parametrize("height", [60, 40_000])
def test_hinges_with_weights_gaps_and_two_targets(height):
    rng = np.random.default_rng(0)
    X, y, w = rng.random((height, 2)), rng.normal(size=(height, 2)), rng.uniform(0.5, 2, height)
    X[::7, 1] = np.nan
    found = solve(X, y, [*PAIR, (Power(0),), (Power(1),), (Gap(1),)], w)
    a, b = X.T
    B = np.column_stack([a * 0 + 1, np.maximum(0, a - 0.5), np.maximum(0, 0.5 - a), np.nan_to_num(b), np.isnan(b)])
    coef, rss, *_ = np.linalg.lstsq(B * np.sqrt(w)[:, None], y * np.sqrt(w)[:, None])
    assert found.aliased.tolist() == [3]
    assert found.coef == pytest.approx(np.insert(coef, 3, 0, axis=0), abs=1e-12)
    assert found.rss == pytest.approx(rss, rel=1e-12)


def test_rss_is_right_where_subtraction_would_lose_it():
    rng = np.random.default_rng(1)
    x, noise = rng.integers(0, 64, (200, 1)) / 64, rng.integers(-9, 9, 200) * 2.0**-30
    found = solve(x, 4096 + 512 * np.abs(x[:, 0] - 0.5) + noise, PAIR)
    assert found.rss == pytest.approx(solve(x, noise, PAIR).rss, rel=1e-9, abs=0)


def test_exact_fit_has_exact_zeros():
    x = np.arange(32.0)[:, None] / 32
    found = solve(x, 3 * np.maximum(0, x - 0.5), PAIR)
    assert (found.coef.ravel().tolist(), found.rss[0]) == ([0, 3, 0], 0)
