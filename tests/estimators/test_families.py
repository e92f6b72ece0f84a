"""Classes, counts, outliers and shape constraints."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import lsq_linear
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, mean_pinball_loss
from synthetic import friedman, hinge

from hingefit import InputError, MARSClassifier, MARSClassifierCV, MARSRegressor, MARSRegressorCV


def coefficients(model):
    return np.array([model.intercept_, *model.term_coef_])


@pytest.fixture
def design(rng):
    X = rng.random((3000, 3))
    return X, 4 * np.abs(X[:, 0] - 0.4) - 2 * X[:, 1], rng.uniform(0.5, 2, 3000)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_coefficients_agree_with_statsmodels(family, design, rng):
    X, eta, w = design
    model, y, reference = {
        "binomial": (MARSClassifier(alpha=0), 1 * (rng.random(3000) < expit(eta)), sm.families.Binomial()),
        "poisson": (MARSRegressor(loss="poisson"), rng.poisson(np.exp(eta)), sm.families.Poisson()),
        "gamma": (
            MARSRegressor(loss="gamma"),
            rng.gamma(4, np.exp(eta) / 4),
            sm.families.Gamma(sm.families.links.Log()),
        ),
    }[family]
    model.fit(X, y, w)
    glm = sm.GLM(y, sm.add_constant(model.transform(X)), reference, var_weights=w / w.mean()).fit(tol=1e-12)
    assert coefficients(model) == pytest.approx(glm.params, rel=1e-6)
    assert model.record_.r2 == pytest.approx(1 - glm.deviance / glm.null_deviance, rel=1e-4)
    assert np.abs(model.knots_["x0"] - 0.4).min() < 0.06


def test_several_classes_agree_with_statsmodels(design, rng):
    X, eta, _ = design
    shares = softmax(np.column_stack([eta, 0 * eta, 2 * X[:, 2] - 1]), axis=1)
    y = np.array(["b", "a", "c"])[(rng.random((3000, 1)) > shares.cumsum(axis=1)).sum(axis=1)]
    model = MARSClassifier(alpha=0).fit(X, y)
    expected = sm.MNLogit(y, sm.add_constant(model.transform(X))).fit(disp=0).predict()
    assert list(model.classes_) == ["a", "b", "c"]
    assert model.predict_proba(X) == pytest.approx(expected, abs=1e-6)
    assert np.abs(model.predict_proba(X) - shares[:, [1, 0, 2]]).mean() < 0.03


def test_an_exposure_is_an_offset(design, rng):
    X, eta, years = design
    table, y = pd.DataFrame(X, columns=list("abc")).assign(years=years), rng.poisson(years * np.exp(eta))
    model = MARSRegressor(loss="poisson", exposure="years").fit(table, y)
    glm = sm.GLM(y, sm.add_constant(model.transform(table)), sm.families.Poisson(), exposure=years).fit(tol=1e-12)
    assert model.predict(table) == pytest.approx(glm.predict(), rel=1e-6)
    assert model.feature_importances_[3] == 0
    with pytest.raises(InputError, match='exposure "years"'):
        model.predict(table.assign(years=-1))


@pytest.mark.parametrize("kind", [MARSClassifier, MARSClassifierCV])
def test_separable_classes_get_finite_probabilities(kind, rng):
    X = rng.normal(size=(2300, 4))
    y = X[:, 0] + X[:, 1] > 0
    model = kind().fit(X[:300], y[:300])
    assert model.classes_.dtype == bool
    assert log_loss(y[300:], model.predict_proba(X[300:])) < 0.1


def test_a_fit_that_does_not_converge_says_so(rng):
    X = rng.normal(size=(100, 1))
    with pytest.warns(ConvergenceWarning, match="separable"):
        MARSClassifier(alpha=0).fit(X, X[:, 0] > 0)


@pytest.mark.parametrize("wild", [50, 1e9])
@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_robust_losses_choose_terms_despite_wild_targets(loss, wild, design, rng):
    X, truth, _ = design
    y = truth + rng.normal(0, 0.1, 3000) + wild * (rng.random(3000) < 0.02)
    assert MARSRegressor(loss=loss).fit(X, y).predict(X) == pytest.approx(truth, abs=0.08)


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_quantile_follows_the_noise_and_agrees_with_statsmodels(share, design, rng):
    X, *_ = design
    y = (0.2 + 6 * hinge(X[:, 2] - 0.5)) * rng.normal(size=3000)  # the mean is flat, so squared error finds nothing
    model = MARSRegressor(loss="quantile", quantile=share).fit(X, y)
    exact = sm.QuantReg(y, sm.add_constant(model.transform(X))).fit(q=share).predict()
    assert model.feature_importances_[2] > 0.95
    assert np.mean(y < model.predict(X)) == pytest.approx(share, abs=0.005)
    found, least = (mean_pinball_loss(y, predicted, alpha=share) for predicted in (model.predict(X), exact))
    assert found == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "model",
    [MARSRegressor(2), MARSRegressor(smooth=True), MARSRegressor(loss="poisson"), MARSRegressorCV(2), MARSClassifier()],
    ids=str,
)
def test_monotone_everywhere(model, direction, rng):
    X = rng.random((800, 2))
    y = 6 + direction * (3 * X[:, 0] + np.sin(12 * X[:, 0])) + X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 800)
    classifies = isinstance(model, MARSClassifier)
    model.set_params(monotonic_cst=[direction, 0]).fit(X, y > np.median(y) if classifies else y)
    for other in -3, 0.3, 0.9:
        line = np.column_stack([np.linspace(-1, 2, 999), np.full(999, other)])
        values = direction * (model.decision_function(line) if classifies else model.predict(line))
        assert np.diff(values).min() > -1e-10
        assert values[-1] > values[0] + 1


def test_monotone_slopes_are_bounded_least_squares(rng):
    x = rng.random(600)
    y = 3 * x + np.sin(12 * x) + rng.normal(0, 0.1, 600)
    model = MARSRegressor(monotonic_cst=[1], prune=False, max_terms=8).fit(x[:, None], y)
    edges = [-np.inf, *model.knots_["x0"], np.inf]
    segments = np.column_stack([np.ones(600), *(np.clip(x, *edges[k : k + 2]) for k in range(len(edges) - 1))])
    best = lsq_linear(segments, y, ([-np.inf] + [0] * (len(edges) - 1), np.inf), method="bvls")
    assert model.predict(x[:, None]) == pytest.approx(segments @ best.x, abs=1e-7)


def test_smoothing_makes_the_slope_continuous_and_fits_a_curve_better():
    X, y = friedman(1500, noise=0.1)
    line = np.where(np.arange(6) == 2, np.linspace(0, 1, 2001)[:, None], 0.5)
    sharp, smooth = (MARSRegressor(2, smooth=flag).fit(X, y).predict(line) for flag in (False, True))
    assert np.abs(np.diff(smooth, 2)).max() < np.abs(np.diff(sharp, 2)).max() / 20
    assert np.std(smooth - 20 * (line[:, 2] - 0.5) ** 2) < np.std(sharp - 20 * (line[:, 2] - 0.5) ** 2)


X9 = np.arange(9.0)[:, None]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (MARSRegressor(loss="poisson"), np.arange(9) - 1, "not negative, but .* holds -1"),
        (MARSRegressor(loss="poisson"), np.zeros(9), "zero in every row"),
        (MARSRegressor(loss="gamma"), np.arange(9), "must be positive"),
        (MARSRegressor(loss="poisson", exposure=0), np.arange(9), "exposure .* must be positive"),
        (MARSRegressor(loss="huber"), np.ones((9, 2)), "Several targets"),
        (MARSClassifier(), ["yes"] * 9, 'only one class, "yes"'),
        (MARSClassifier(), ["yes", "no", None] * 3, "gap"),
        (MARSClassifier(), np.arange(9) / 2, "continuous"),
        (MARSClassifier(monotonic_cst=[1]), np.arange(9) % 3, "more than two classes"),
    ],
)
def test_what_cannot_be_fitted_is_named(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(X9, y)


@pytest.mark.parametrize("seed", range(8))
def test_a_constraint_against_the_data_gives_a_flat_effect(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((200, 2))
    y = 1000 * np.exp(X[:, 1] - 2 * X[:, 0] + rng.normal(0, 0.3, 200))
    model = MARSRegressor(loss="quantile", quantile=0.9, monotonic_cst={0: 1}).fit(X, y)
    assert np.mean(y < model.predict(X)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("seed", range(8, 13))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_is_never_worse_than_the_constant(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.lognormal(0, 1.5, 1200), rng.random((1200, 2))])
    X, y = X[:200], rng.poisson(0.05 + 0.2 * X[:, 1])[:200]
    assert MARSRegressor(loss="poisson", smooth=True).fit(X, y).predict(X).sum() == pytest.approx(y.sum())


@pytest.mark.parametrize(
    "settings", [{"loss": "huber"}, {"monotonic_cst": [1, 0]}, {"loss": "gamma"}, {"loss": "poisson"}]
)
@pytest.mark.filterwarnings("error")
def test_an_exact_fit_converges(settings, rng):
    X = rng.integers(0, 20, (200, 2))
    y = 1 + 0.1 * X[:, 0] + 0.2 * hinge(X[:, 1] - 8)
    y = np.exp(y) if settings.get("loss") in ("gamma", "poisson") else y
    assert MARSRegressor(**settings).fit(X, y).predict(X) == pytest.approx(y)


def test_smoothing_keeps_a_real_kink_tight_in_a_skewed_column(rng):
    x = rng.lognormal(0, 1.5, (3000, 1))
    y = np.minimum(x[:, 0], 1) + rng.normal(0, 0.01, 3000)
    low, high = MARSRegressorCV(smooth=True).fit(x[:1000], y[:1000]).predict_interval(x[1000:]).T
    assert np.mean((low < y[1000:]) & (y[1000:] < high)) == pytest.approx(0.9, abs=0.03)
