"""Ill-conditioned fits against exact rational arithmetic, and the rules for aliased terms."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from hingefit import InputError, MultipleLinearRegression, PolynomialRegression

rational = np.vectorize(Fraction, otypes=[object])


def check_exactly(model, B, y, w=None):
    """B holds the rational values of the terms, without the constant."""
    B, y = np.column_stack([rational(np.ones(len(B))), B]), rational(y)
    w = B[:, 0] if w is None else rational(w)
    size = B.shape[1]
    system = np.column_stack([(B.T * w) @ B, (B.T * w) @ y, rational(np.eye(size))])
    for i in range(size):
        system[i] /= system[i, i]
        for other in set(range(size)) - {i}:
            system[other] -= system[other, i] * system[i]
    coef = system[:, size]
    variance = system[:, size + 1 :].diagonal() * (w @ (y - B @ coef) ** 2) / (len(B) - size)
    assert [model.intercept_, *model.coef_] == pytest.approx(coef.astype(float), rel=2e-14, abs=0)
    assert [model.intercept_stderr_, *model.stderr_] == pytest.approx(variance.astype(float) ** 0.5, rel=1e-7, abs=0)


@pytest.mark.parametrize(("low", "high", "degree"), [(-9, -3, 10), (1990, 2030, 6), (0, 1e-3, 5), (1e9, 1e9 + 99, 3)])
@pytest.mark.parametrize("noise", [1e-9, 1e4])
def test_polynomials_have_every_digit(low, high, degree, noise):
    rng = np.random.default_rng(degree)
    x = rng.uniform(low, high, (40, 1))
    y = np.sin(3 * (x[:, 0] - low) / (high - low)) + noise * rng.normal(size=40)
    B = np.hstack([rational(x) ** power for power in range(1, degree + 1)])
    check_exactly(PolynomialRegression(degree).fit(x, y), B, y)


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8])
def test_nearly_equal_columns_have_every_digit(gap):
    rng = np.random.default_rng(0)
    X = 7 + rng.normal(size=(30, 1)) + gap * rng.normal(size=(30, 4))
    y, w = X.sum(axis=1) + rng.normal(size=30), np.tile([0.5, 0.5, 2], 10)
    check_exactly(MultipleLinearRegression().fit(X, y, w), rational(X), y, w)


def test_cross_terms_have_every_digit():
    rng = np.random.default_rng(0)
    X, y = rng.normal([2000, -50], [5, 0.01], (30, 2)), rng.normal(size=30)
    model = PolynomialRegression([3, 2], interactions=True).fit(X, y)
    a, b = rational(X).T
    assert [t.text for t in model.terms_][3:] == ["x1", "x1^2", "x0 * x1", "x0^2 * x1", "x0 * x1^2"]
    check_exactly(model, np.column_stack([a, a**2, a**3, b, b**2, a * b, a**2 * b, a * b**2]), y)


@pytest.mark.parametrize("gap", [1, 1e-3, 1e-7])
def test_many_shards_give_the_fit_of_one(gap):
    rng = np.random.default_rng(0)
    X = 100 + rng.normal(size=(50, 1)) + gap * rng.normal(size=(50, 4))
    y = X.sum(axis=1) + rng.normal(size=50)
    many = [MultipleLinearRegression(n_jobs=k).fit(X.repeat(2000, axis=0), y.repeat(2000)) for k in (1, 3)]
    assert (many[0].coef_ == many[1].coef_).all()
    assert many[0].coef_ == pytest.approx(MultipleLinearRegression().fit(X, y).coef_, rel=1e-12)


@pytest.mark.parametrize("x_unit", [1e-250, 1, 1e250])
@pytest.mark.parametrize("ratio", [1e-30, 1e30])
def test_extreme_units(x_unit, ratio):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), rng.normal(size=30)
    plain, scaled = MultipleLinearRegression().fit(X, y), MultipleLinearRegression().fit(X * x_unit, y * x_unit * ratio)
    assert scaled.coef_ / ratio == pytest.approx(plain.coef_, rel=1e-12)
    assert scaled.stderr_ / ratio == pytest.approx(plain.stderr_, rel=1e-12)
    assert scaled.statistics()["r2"] == pytest.approx(plain.statistics()["r2"])


@pytest.mark.parametrize("height", [100, 100_000])
@pytest.mark.parametrize("offset", [0, 1000.1, 1e9, 1e13])
@pytest.mark.parametrize("order", [1, -1])
def test_the_later_of_two_shifted_columns_is_dropped(height, offset, order):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, height))
    model = MultipleLinearRegression().fit(np.column_stack([*[x, x + offset][::order], z]), 2 * x + z)
    assert model.aliased_ == ["x1"]
    assert model.coef_ == pytest.approx([2, 0, 1], abs=0.01)
    assert np.isnan(model.coefficients()["p"][2])


def test_timestamps_and_tiny_columns_are_real():
    k = np.arange(50.0)
    X = np.column_stack([np.full(50, 0.1), 1.7e15 + k, 1e-20 * np.sin(k)])
    model = MultipleLinearRegression().fit(X, k / 4 + np.sin(k))
    assert model.aliased_ == ["x0"]
    assert model.coef_ == pytest.approx([0, 0.25, 1e20], rel=1e-12)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6, 8000)), rng.normal(size=6)
    model = MultipleLinearRegression().fit(X, y)
    assert model.aliased_ == [f"x{j}" for j in range(5, 8000)]
    assert model.predict(X) == pytest.approx(y)
    assert np.isnan(model.stderr_).all()


def test_an_aliased_power_stays_zero_in_the_users_units():
    rng = np.random.default_rng(0)
    a = rng.integers(1, 30, 80).astype(float)
    model = PolynomialRegression(2).fit(np.column_stack([a, a**2, a > 9]), 1 + a + 2 * a**2 + 3 * a**4)
    assert model.aliased_ == ["x1", "x2^2"]
    assert model.coef_ == pytest.approx([1, 2, 0, 3, 0, 0])


def test_nothing_left_to_fit():
    model = MultipleLinearRegression(fit_intercept=False).fit(np.zeros((4, 2)), [1, 2, 3, 4])
    assert (model.aliased_, model.predict([[1, 1]]).tolist()) == (["x0", "x1"], [0])
    assert "dropped" in str(model.summary())


def test_sizes_that_cannot_fit_are_refused():
    with pytest.raises(InputError, match="96,560,646 terms"):
        PolynomialRegression(5, interactions=True).fit(np.ones((50, 100)), np.ones(50))
    with pytest.raises(InputError, match='"id" has 9,000 levels'):
        MultipleLinearRegression().fit(pd.DataFrame({"id": np.arange(9000).astype(str)}), np.ones(9000))
