import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from hingefit import PolynomialRegression, PolynomialRegressionCV, TimeFolds, rank_predictors


@pytest.mark.parametrize("degrees", [(1, 3, 2), (1, 5, 1, 2, 1, 4, 1, 3)], ids=["exhaustive", "by coordinate"])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_finds_each_columns_degree(degrees, noise):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, len(degrees)))
    y = (2 * X**degrees).sum(axis=1) + noise * rng.normal(size=3000)
    assert tuple(PolynomialRegressionCV().fit(1e-6 * X + 1, y + 1e3).degree_) == degrees


@pytest.mark.parametrize("cv", [KFold(4), TimeFolds(3)])
@pytest.mark.parametrize("interactions", [False, True])
def test_scores_are_those_of_real_refits(cv, interactions):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(120, 2)), rng.uniform(0.5, 2, 120)
    y = X[:, 0] ** 2 + X.prod(axis=1) + rng.normal(size=120)
    results = PolynomialRegressionCV(3, cv=cv, interactions=interactions).fit(X, y, w).cv_results_
    assert len(results["degree"]) == 9
    for degree, r2 in zip(results["degree"], results["r2"], strict=True):
        rss = tss = 0
        for train, test in cv.split(X):
            model = PolynomialRegression(degree, interactions=interactions).fit(X[train], y[train], w[train])
            rss += w[test] @ (y[test] - model.predict(X[test])) ** 2
            tss += w[test] @ (y[test] - np.average(y, weights=w)) ** 2
        assert r2 == pytest.approx(1 - rss / tss)


def test_noise_seldom_earns_a_power():
    rng = np.random.default_rng(0)
    found = [PolynomialRegressionCV().fit(rng.random((300, 2)), rng.normal(size=300)).degree_ for _ in range(30)]
    assert np.mean(np.array(found) > 1) < 0.1


def test_powers_that_the_data_cannot_tell_apart_are_not_chosen():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"two": rng.integers(0, 2, 200), "three": rng.integers(0, 3, 200), "one": 5.0})
    X["kind"] = ["rare", *rng.choice(["a", "b"], 199)]
    y = X.two + np.sin(2 * X.three) + rng.normal(0, 0.1, 200)
    assert PolynomialRegressionCV().fit(X, y).degree_.tolist() == [1, 2, 1, 1]


def test_ranking_does_not_reward_an_identifier():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.arange(200).astype(str), "x": rng.normal(size=200), "g": rng.choice(list("abc"), 200)})
    ranking = rank_predictors(X, X.x + 4 * (X.g == "b") + rng.normal(0, 0.3, 200))
    assert (ranking["column"].tolist(), ranking["position"].tolist()) == (["g", "x", "id"], [2, 1, 0])
    assert ranking["r2"][0] > 0.6 > ranking["r2"][1] > 0.1 > ranking["r2"][2]


def test_a_heavy_tail_does_not_make_new_predictions_wild():
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.standard_t(3, (200, 3))
        y = np.tanh(X).sum(axis=1) + rng.normal(0, 0.5, 200)
        models = PolynomialRegressionCV().fit(X[:100], y[:100]), PolynomialRegression(1).fit(X[:100], y[:100])
        searched, straight = (np.linalg.norm(model.predict(X[100:]) - y[100:]) for model in models)
        ratios.append(searched / straight)
    assert np.mean(ratios) < 1.3


def test_a_true_power_of_a_heavy_tail_is_still_found():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(500, 2))
    assert PolynomialRegressionCV().fit(X, X[:, 0] ** 3 + X[:, 1] + rng.normal(size=500)).degree_.tolist() == [3, 1]
