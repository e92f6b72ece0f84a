import datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from explain.models import ALL, case, explained, kinked

import hingefit
from hingefit import InputError, MARSRegressor, MARSRegressorCV, MultipleLinearRegression, TimeFolds
from hingefit.explain.effects import pairs, surface
from hingefit.mars.bootstrap import Scheme, periods

Z = 1.645  # standard errors to the end of a 90% interval


def half_width(explanation):
    slopes = explanation.slopes()
    return (slopes["high"] - slopes["low"])[0] / 2


@pytest.mark.parametrize("name", ALL)
def test_every_model_knows_its_training_rows_and_gets_intervals(name):
    explanation = explained(name)
    curve, slopes = pd.DataFrame(explanation.effect("dose")), pd.DataFrame(explanation.slopes())
    assert len(explanation.bootstrap.models) == 5
    assert ((curve.low <= curve.effect) & (curve.effect <= curve.high)).all()
    assert (curve.low < curve.high).any()
    dose = slopes[slopes.column == "dose"]
    assert dose.rows.sum() == pytest.approx(explanation.sample.record.n * explanation.model.coef.shape[1])


def test_without_interactions_an_effect_is_the_contribution_about_its_mean():
    estimator, X, *_ = case("additive")
    parts, explanation = estimator.contributions(X), explained("additive")
    dose, age, site = (pd.DataFrame(explanation.effect(name)) for name in ("dose", "age", "site"))
    centred = {name: values - values.mean() for name, values in parts.items()}
    np.testing.assert_allclose(np.interp(X.dose, dose.value, dose.effect), centred["dose"], atol=1e-9)
    np.testing.assert_allclose(site.set_index("value").effect[X.site], centred["site"], atol=1e-9)
    np.testing.assert_allclose(centred["age"][X.age.isna()], age.effect.iloc[-1])


def test_in_an_interaction_a_slope_is_the_mean_derivative_of_the_rows_there():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, 3000)
    X = np.c_[a, a + rng.normal(0, 0.1, 3000)]
    y = X[:, 0] * X[:, 1]
    curve = hingefit.PolynomialRegression(1, interactions=True).fit(X, y).explain(X, y, resamples=0).effect(0)
    # The slope in a is b, which is near a. Averaging over all rows would give a straight line instead.
    np.testing.assert_allclose(curve["effect"], curve["value"] ** 2 / 2 - 1 / 6, atol=0.01)


def test_a_heat_map_is_the_mean_prediction_with_two_columns_set():
    estimator, X, *_ = case("polynomial")
    sample, doses, ages = explained("polynomial").sample, np.array([1.0, 5, 9]), np.array([25.0, 55])
    means = [[estimator.predict(X.assign(dose=dose, age=age)).mean() for dose in doses] for age in ages]
    found = surface(sample, 0, 1, doses, ages, 0)
    np.testing.assert_allclose(found - found[0, 0], np.array(means) - means[0][0], atol=1e-9)
    assert pairs(sample, 0)[0] == (0, 1)


@pytest.mark.parametrize("estimator", [MARSRegressor(), MARSRegressorCV(1, 11, cv=3)])
def test_a_real_knot_is_found_in_the_resamples(estimator):
    X, y = kinked()
    explanation = estimator.fit(X, y).explain(X, y, resamples=30, level=0.99)
    knots, slopes = pd.DataFrame(explanation.knots()), pd.DataFrame(explanation.slopes()).query("column == 'x0'")
    knot = knots.iloc[abs(knots.knot - 6).argmin()]
    assert 5.4 < knot.low < 6 < knot.high < 6.6
    assert knot.share > 0.9
    assert slopes.low.iloc[0] < 1 < slopes.high.iloc[0] < 1.5


def test_a_knot_in_noise_is_seldom_found():
    X, y = kinked()
    knots = pd.DataFrame(MARSRegressor(penalty=0, tol=0).fit(X, y).explain(X, y, resamples=20).knots())
    assert knots[knots.column == "x1"].share.mean() < 0.6


def test_dates_come_back_as_dates():
    assert explained("held").effect("day")["value"].dtype.kind == "M"
    knots = pd.DataFrame(explained("held").knots()).query("column == 'day'")
    assert min(abs(knot - datetime.datetime(2021, 1, 1)) for knot in knots.knot) < datetime.timedelta(40)


def test_intervals_for_a_line_match_robust_standard_errors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1))
    y = X[:, 0] * (1 + rng.normal(size=500))
    found = half_width(MultipleLinearRegression().fit(X, y).explain(X, y, resamples=500))
    assert found == pytest.approx(Z * sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC0").bse[1], rel=0.1)


def test_groups_match_clustered_standard_errors():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 20)
    X = rng.normal(size=(60, 1))[group]
    y = X[:, 0] + rng.normal(size=60)[group]
    model = MultipleLinearRegression().fit(X, y)
    clustered = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": group}).bse[1]
    found = half_width(model.explain(X, y, groups=group.astype(str), resamples=400))
    assert found == pytest.approx(Z * clustered, rel=0.15)
    assert found > 3 * half_width(model.explain(X, y))


def test_periods_widen_the_interval_when_neighbours_are_alike_whatever_the_row_order():
    rng = np.random.default_rng(0)
    x, noise = (np.convolve(rng.normal(size=2029), np.ones(30), "valid") for _ in range(2))
    time = rng.permutation(2000)
    X, y = x[time, None], (x + noise)[time]
    model = MultipleLinearRegression().fit(X, y)
    assert half_width(model.explain(X, y, time=time)) > 3 * half_width(model.explain(X, y))


def test_periods_are_consecutive_and_never_split_a_time():
    times = np.repeat(np.arange(300.0), 3)
    blocks = periods(times, np.random.default_rng(0).normal(size=900))
    assert set(np.diff(blocks)) == {0, 1}
    assert (blocks.reshape(-1, 3).std(axis=1) == 0).all()


def test_a_model_that_was_validated_in_time_is_resampled_in_time():
    X, y = kinked(200)
    assert "periods" in repr(MARSRegressorCV(1, 7, cv=TimeFolds(2)).fit(X, y).explain(X, y, resamples=5))


def test_frequency_weights_resample_observations():
    counts = np.array([1.0, 5, 94])
    drawn = np.array([Scheme(counts=counts).draw(0, k) * counts for k in range(400)])
    np.testing.assert_allclose(drawn.sum(axis=1), 100)
    np.testing.assert_allclose(drawn.var(axis=0), counts * (1 - counts / 100), rtol=0.25)


def test_a_loaded_model_and_another_thread_count_give_the_same_intervals(tmp_path):
    estimator, *data = case("tuned")
    estimator.save(tmp_path / "model.json")
    again = hingefit.load(tmp_path / "model.json").set_params(n_jobs=1).explain(*data, resamples=5)
    np.testing.assert_array_equal(again.slopes()["low"], explained("tuned").slopes()["low"])


@pytest.mark.parametrize("change", ["rows", "target", "weights"])
def test_other_rows_get_no_intervals(change):
    estimator, X, y, w = case("weighted")
    data = {"rows": (X[:200], y[:200], w[:200]), "target": (X, -y, w), "weights": (X, y, np.sign(w))}[change]
    with pytest.warns(UserWarning, match="not the rows and weights"):
        explanation = estimator.explain(*data)
    assert np.isnan(explanation.slopes()["low"]).all()


def test_too_few_groups_get_no_intervals():
    estimator, X, y, _ = case("held")
    with pytest.warns(UserWarning, match="at least 5 groups"):
        assert not estimator.explain(X, y, groups=X.site).bootstrap.models


def test_a_rare_level_gets_no_interval():
    X = pd.DataFrame({"kind": ["a", "b"] * 20 + ["rare"]})
    y = np.random.default_rng(0).normal(size=41)
    assert np.isnan(MultipleLinearRegression().fit(X, y).explain(X, y).effect("kind")["low"]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 90}, "level must be"),
        ({"resamples": 2}, "resamples"),
        ({"time": np.arange(400), "groups": np.arange(400)}, "not both"),
        ({"time": np.arange(3)}, "time must hold one value"),
        ({"time": ["a"] * 400}, "numbers or dates"),
        ({"y": np.zeros((400, 2))}, "the model's targets"),
        ({"y": np.full(400, np.nan)}, "gap"),
        ({"y": np.zeros(3)}, "inconsistent"),
        ({"sample_weight": np.zeros(400)}, "All weights are zero"),
    ],
)
def test_bad_input_is_named(options, message):
    estimator, X, y, _ = case("held")
    with pytest.raises(InputError, match=message):
        estimator.explain(X, **{"y": y} | options)
