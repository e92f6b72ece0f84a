"""Against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from hingefit import InputError, MultipleLinearRegression, PolynomialRegression, SimpleLinearRegression


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, (60, 3)) + rng.normal(size=(60, 1))
    return X, 1 + X @ [0.5, 0, -1] + rng.normal(size=60) * X[:, 0] / 3, rng.uniform(0.2, 5, 60)


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("degree", [1, 2])
def test_coefficients_and_statistics(data, covariance, intercept, weighted, degree):
    X, y, w = data
    w = w / w.mean() if weighted else np.ones(len(y))
    model = PolynomialRegression(degree, fit_intercept=intercept, covariance=covariance).fit(X, y, 7 * w)
    B = np.column_stack([x**power for x in X.T for power in range(1, degree + 1)])
    peer = sm.WLS(y, sm.add_constant(B) if intercept else B, w)
    peer = peer.fit(cov_type="HC3" if covariance == "hc3" else "nonrobust", use_t=True)
    table = pd.DataFrame(model.coefficients(0.9))[["coef", "stderr", "t", "p", "low", "high"]]
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int(0.1)])
    assert table.to_numpy() == pytest.approx(expected, rel=1e-8, abs=0)
    names = ["nobs", "df_resid", "rsquared", "rsquared_adj", "scale", "fvalue", "f_pvalue", "llf", "aic", "bic"]
    expected = [float(getattr(peer, name)) ** (0.5 if name == "scale" else 1) for name in names]
    assert list(model.statistics().values()) == pytest.approx(expected, rel=1e-8, abs=0)


def test_variance_inflation(data):
    X, y, _ = data
    B = np.column_stack([x**power for x in X.T for power in (1, 2)])
    vif = PolynomialRegression(2).fit(np.column_stack([X, X[:, 0]]), y).coefficients()["vif"]
    assert vif == pytest.approx([np.nan, *np.linalg.inv(np.corrcoef(B.T)).diagonal(), np.nan, np.nan], nan_ok=True)


def test_intervals(data):
    X, y, w = data
    model = MultipleLinearRegression().fit(X, y, w)
    peer = sm.WLS(y, sm.add_constant(X), w / w.mean()).fit().get_prediction(sm.add_constant(2 * X), weights=1)
    assert model.predict_interval(2 * X) == pytest.approx(peer.conf_int(obs=True, alpha=0.1))
    assert model.predict_interval(2 * X, 0.5, of_mean=True) == pytest.approx(peer.conf_int(alpha=0.5))


def test_influence(data):
    X, y, w = data
    model = MultipleLinearRegression().fit(X, y, w)
    found = model.influence(X, y, w)
    peer = sm.OLS(y * w**0.5, sm.add_constant(X) * w[:, None] ** 0.5).fit().get_influence()
    assert found["leverage"] == pytest.approx(peer.hat_matrix_diag)
    assert found["standardized"] == pytest.approx(peer.resid_studentized_internal)
    assert found["cooks_distance"] == pytest.approx(peer.cooks_distance[0])
    assert model.influence(X, y, w * 1e307)["leverage"] == pytest.approx(peer.hat_matrix_diag)
    for other in (X, y), (X, y[::-1], w):
        with pytest.raises(InputError, match="same X"):
            model.influence(*other)


def test_a_row_of_no_weight_has_no_influence_whatever_it_holds(data):
    X, y, w = data
    X[0, 0], y[0], w[0] = np.nan, np.nan, 0
    model = MultipleLinearRegression().fit(X, y, w)
    found, rest = model.influence(X, y, w), model.influence(X[1:], y[1:], w[1:])
    assert found["cooks_distance"] == pytest.approx([0, *rest["cooks_distance"]])
    assert found["residual"] == pytest.approx([np.nan, *rest["residual"]], nan_ok=True)


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
def test_frequency_weights_are_repeated_rows(data, covariance):
    X, y, w = data
    counts = w.astype(int)
    counted = MultipleLinearRegression(weight_kind="frequency", covariance=covariance).fit(X, y, counts)
    X_all, y_all = X.repeat(counts, axis=0), y.repeat(counts)
    repeated = MultipleLinearRegression(covariance=covariance).fit(X_all, y_all)
    assert counted.stderr_ == pytest.approx(repeated.stderr_)
    assert counted.statistics() == pytest.approx(repeated.statistics())
    cook = counted.influence(X, y, counts)["cooks_distance"]
    assert cook.repeat(counts) == pytest.approx(repeated.influence(X_all, y_all)["cooks_distance"])


def test_a_level_with_one_row_loses_only_its_own_robust_error(data):
    X, y, _ = data
    model = MultipleLinearRegression(covariance="hc3").fit(np.column_stack([X, np.arange(60) == 0]), y)
    rest = MultipleLinearRegression(covariance="hc3").fit(X[1:], y[1:])
    assert model.stderr_ == pytest.approx([*rest.stderr_, np.nan], nan_ok=True)
    assert "leverage one" in str(model.summary())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize(
    ("x", "y", "undefined", "reason"),
    [
        ([1], [4], "sigma", "no more rows"),
        ([1, 3], [4, 10], "sigma", "no more rows"),
        ([1, 2, 4], [0.1, 0.1, 0.1], "r2", "is constant"),
        ([1, 2, 4], [3, 6, 12], "aic", "is exact"),
        ([2, 2, 2], [3, 6, 12], "f", "No term is left"),
    ],
)
def test_what_is_undefined_is_nan_and_explained(x, y, undefined, reason, covariance):
    model = SimpleLinearRegression(covariance=covariance).fit(x, y)
    assert np.isnan(model.statistics()[undefined])
    assert reason in str(model.summary())
    assert len(model.influence(x, y)["leverage"]) == len(x)
