import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from sklearn.utils import estimator_checks

import hingefit
from hingefit import (
    InputError,
    MultipleLinearRegression,
    PolynomialRegression,
    PolynomialRegressionCV,
    SimpleLinearRegression,
)


@estimator_checks.parametrize_with_checks(
    [
        MultipleLinearRegression(),
        PolynomialRegression(),
        PolynomialRegressionCV(2),
        PolynomialRegressionCV(2, weight_kind="frequency"),
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_simple_regression_fails_only_checks_that_need_several_columns_or_forbid_a_vector():
    results = estimator_checks.check_estimator(SimpleLinearRegression(), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    other = {name: e for name, e in failed.items() if "takes one predictor" not in f"{e} {e.__cause__} {e.__context__}"}
    assert set(other) == {"check_fit1d"}


@pytest.mark.parametrize("kind", [MultipleLinearRegression, PolynomialRegression, PolynomialRegressionCV])
def test_column_names(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 900, 80)
    X = pd.DataFrame({"price": rng.random(80), "shop": rng.choice(list("abc"), 80), "sunny": rng.random(80) < 0.5})
    y = X.price**2 + (X.shop == "b") + days / 500 + rng.normal(0, 0.1, 80)
    return X.assign(day=np.datetime64("2020-01-01") + days), y.rename("sold")


def test_simple_regression_is_covariance_over_variance(sales):
    X, y = sales
    model, slope = SimpleLinearRegression().fit(X.price, y), X.price.cov(y) / X.price.var()
    assert (model.coef_[0], model.intercept_) == pytest.approx((slope, y.mean() - slope * X.price.mean()))
    assert model.predict(X.price) == pytest.approx(model.intercept_ + slope * X.price.to_numpy())


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_categories_and_dates_as_in_a_formula(sales, intercept, container):
    X, y = sales
    model = MultipleLinearRegression(fit_intercept=intercept).fit(container(X), y)
    table = X.assign(sold=y, day=(X.day - pd.Timestamp(0)).dt.days)
    peer = smf.ols(f"sold ~ {int(intercept)} + price + shop + sunny + day", table).fit()
    assert sorted(model.coefficients()["coef"]) == pytest.approx(sorted(peer.params))
    assert model.predict(container(X)) == pytest.approx(peer.fittedvalues.to_numpy())
    assert (model.model_.columns[0].low, model.model_.columns[0].high) == (X.price.min(), X.price.max())


def test_each_level_gets_its_own_slope_with_interactions(sales):
    X, y = sales
    model = PolynomialRegression({"price": 1}, interactions=True).fit(X[["shop", "price"]], y)
    assert [model.intercept_, *model.coef_] == pytest.approx(
        smf.ols("y ~ shop * price", X.assign(y=y)).fit().params.tolist()
    )


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
def test_several_targets_are_separate_fits(sales, covariance):
    X, y = sales
    both = PolynomialRegression(covariance=covariance).fit(X, pd.DataFrame({"a": y, "b": np.sin(y)}))
    alone = PolynomialRegression(covariance=covariance).fit(X, np.sin(y))
    assert both.coef_[1] == pytest.approx(alone.coef_)
    assert both.stderr_[1] == pytest.approx(alone.stderr_)
    assert both.predict_interval(X)[:, 1] == pytest.approx(alone.predict_interval(X))
    assert pd.DataFrame(both.coefficients()).query("target == 'b'").p.tolist() == pytest.approx(
        alone.coefficients()["p"]
    )


@pytest.mark.parametrize("model", [MultipleLinearRegression(covariance="hc3"), PolynomialRegressionCV(3)])
@pytest.mark.parametrize("height", [4, 80])
def test_a_loaded_model_is_whole(sales, tmp_path, model, height):
    X, y = sales[0].assign(again=sales[0].price)[:height], sales[1][:height]
    model.fit(X, y).save(tmp_path / "model.json")
    loaded = hingefit.load(tmp_path / "model.json")
    assert str(loaded.summary()) == str(model.summary())
    assert (loaded.coef_ == model.coef_).all()
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


def test_summary(sales):
    X, y = sales
    model = MultipleLinearRegression().fit(X.assign(fixed="same"), y)
    text = str(model.summary())
    assert text.startswith("Least squares for sold, on 80 rows")
    assert f"{model.coef_[0]:.6g}" in text
    assert "Baseline levels: shop = a, sunny = False." in text
    assert "earlier terms: [fixed = same]." in text


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda X: X.repeat(2, axis=1)[:, ::2], pd.DataFrame])
def test_layout_does_not_change_a_large_fit(layout):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_011, 9)), rng.normal(size=30_011)
    assert (MultipleLinearRegression().fit(layout(X), y).coef_ == MultipleLinearRegression().fit(X, y).coef_).all()
    assert X.flags.writeable


def test_gaps_and_unseen_levels_are_refused(sales):
    X, y = sales
    model = MultipleLinearRegression().fit(X, y)
    for name in ("price", "shop", "day"):
        gappy = X.assign(**{name: X[name].mask(X.index == 3)})
        with pytest.raises(InputError, match=f'"{name}" has a gap.* row 3'):
            MultipleLinearRegression().fit(gappy, y)
        with pytest.raises(InputError, match=f'"{name}" has a gap.* row 3'):
            model.predict(gappy)
    with pytest.raises(InputError, match='level "z"'):
        model.predict(X.assign(shop="z"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SimpleLinearRegression(), "one predictor"),
        (MultipleLinearRegression(fit_intercept="no"), "fit_intercept"),
        (MultipleLinearRegression(covariance="robust"), "covariance"),
        (MultipleLinearRegression(n_jobs=0), "n_jobs"),
        (PolynomialRegression([1, 2]), "2 values, but X has 4"),
        (PolynomialRegression(2.5), "whole number"),
        (PolynomialRegression(0), "at least 1"),
        (PolynomialRegression({"cost": 2}), 'unknown column "cost"'),
        (PolynomialRegressionCV(0), "max_degree"),
    ],
)
def test_bad_parameters(sales, model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*sales)


def test_scores_refuse_rows_or_targets_in_another_order():
    rng = np.random.default_rng(0)
    X, Y = pd.DataFrame(rng.random((30, 2))), pd.DataFrame(rng.random((30, 2)), columns=["a", "b"])
    model = hingefit.MultipleLinearRegression().fit(X, Y)
    assert model.score(X, Y) == pytest.approx(hingefit.r2_score(Y, model.predict(X)))
    with pytest.raises(hingefit.InputError, match="index of y"):
        model.score(X, Y[::-1])
    for method, first in (model.score, X), (model.influence, X), (hingefit.r2_score, Y):
        with pytest.raises(hingefit.InputError, match='in order: "a", "b"'):
            method(first, Y[["b", "a"]])
