import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from synthetic import friedman, hinge

from hingefit import BaggedMARSRegressor, InputError, MARSRegressor, MARSRegressorCV, TimeFolds


@pytest.mark.parametrize("cv", [None, "gcv"])
def test_degree_is_chosen(cv, rng):
    X, y = friedman(1000)
    assert MARSRegressorCV(cv=cv).fit(X, y).max_degree_ >= 2
    assert MARSRegressorCV(cv=cv).fit(X, np.abs(X - 0.5).sum(axis=1) + rng.normal(0, 0.2, 1000)).max_degree_ == 1


def test_held_out_loss_is_that_of_refitting_each_fold(rng):
    X = rng.integers(0, 12, (240, 3)).astype(float)  # every fold sees every value, and so the same knots
    y = np.abs(X[:, 0] - 4) + X[:, 1] + rng.normal(size=240)
    model = MARSRegressorCV(1, 6, cv=KFold(3)).fit(X, y)
    results = pd.DataFrame(model.cv_results_)
    plain, errors = MARSRegressor(1, 6, tol=0), []
    for train, test in KFold(3).split(X):
        errors += list(plain.fit(X[train], y[train]).predict(X[test]) - y[test])
    assert results.query("penalty == 2 and alpha == 0").loss.item() == pytest.approx(np.mean(np.square(errors)))
    assert model.record_.tuning.r2 == pytest.approx(1 - results.loss[results.chosen].item() / y.var())


def test_noise_gives_a_nearly_empty_model(rng):
    sizes = [len(MARSRegressorCV().fit(rng.random((200, 10)), rng.normal(size=200)).terms_) for _ in range(6)]
    assert np.mean(sizes) <= 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("knots", "bends", "slope"), [([0.3, 0.7], [2, 2], -2), ([0.25, 0.6], [-3, 4], 1), ([0.2, 0.5, 0.8], [3, -5, 4], 0)]
)
def test_real_breakpoints_come_out_as_that_many_knots(knots, bends, slope, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((3000, 1))
    y = hinge(x - knots) @ bends + slope * x[:, 0] + rng.normal(0, 0.03, 3000)
    assert MARSRegressorCV().fit(x, y).knots_["x0"] == pytest.approx(knots, abs=0.01)


def test_groups_stop_a_model_from_learning_the_groups_themselves(rng):
    group = np.repeat(np.arange(30), 20)
    X, y = rng.random((30, 8))[group], rng.normal(size=30)[group] + rng.normal(0, 0.1, 600)
    assert MARSRegressorCV(2).fit(X, y).record_.tuning.r2 > 0.8
    for cv in None, GroupKFold(5):
        assert MARSRegressorCV(2, cv=cv).fit(X, y, groups=group).record_.tuning.r2 < 0.2


@pytest.mark.parametrize("cv", [3, TimeFolds(3), ShuffleSplit(4, test_size=0.5, random_state=0)], ids=str)
def test_any_splitter(cv):
    X, y = friedman(2400)
    low, high = MARSRegressorCV(2, cv=cv).fit(X[:600], y[:600]).predict_interval(X[600:]).T
    assert 0.88 < np.mean((low <= y[600:]) & (y[600:] <= high)) < 0.99


def test_zero_weights_are_absent_before_folds_are_drawn():
    X, y = friedman(330)
    w = np.arange(330) % 11 > 0
    assert np.array_equal(MARSRegressorCV(2).fit(X, y, w).predict(X), MARSRegressorCV(2).fit(X[w], y[w]).predict(X))


@pytest.mark.parametrize("model", [MARSRegressorCV(2), BaggedMARSRegressor(6, max_degree=2)], ids=str)
def test_intervals_follow_the_size_and_skew_of_the_noise(model, rng):
    X = rng.random((23_000, 3))
    y = 10 * X[:, 1] + (0.1 + 2 * X[:, 0]) * (rng.gamma(4, 0.5, 23_000) - 2)
    model.fit(X[:3000], y[:3000])
    X, y = X[3000:], y[3000:]
    (low, high), quiet = model.predict_interval(X, level=0.9).T, X[:, 0] < 0.3
    covered = (low <= y) & (y <= high)
    assert [covered[quiet].mean(), covered[~quiet].mean()] == pytest.approx([0.9, 0.9], abs=0.04)
    assert [np.mean(y < low), np.mean(y > high)] == pytest.approx([0.05, 0.05], abs=0.02)
    assert np.mean(high - model.predict(X)) > 1.3 * np.mean(model.predict(X) - low)


def test_intervals_for_several_targets_and_for_an_exact_fit(rng):
    X = rng.integers(0, 20, (2500, 2))
    Y = np.column_stack([X[:, 0] + rng.normal(size=2500), 1e6 * (X[:, 1] + rng.normal(size=2500)), np.full(2500, 3)])
    ends = MARSRegressorCV().fit(X[:500], Y[:500]).predict_interval(X[500:], 0.8)
    assert ((ends[:, :2, 0] <= Y[500:, :2]) & (Y[500:, :2] <= ends[:, :2, 1])).mean(axis=0) == pytest.approx(
        0.8, abs=0.05
    )
    assert ends[:, 2] == pytest.approx(3)


def test_bagging_is_more_accurate_on_average():
    new, truth = friedman(2000, seed=1, noise=0)
    tables = [friedman(250, seed=seed, noise=2) for seed in range(2, 10)]
    bagged, single = (
        sum(np.std(model.fit(X, y).predict(new) - truth) for X, y in tables)
        for model in (BaggedMARSRegressor(12), MARSRegressorCV())
    )
    assert bagged < single


def test_a_bagged_model_is_one_sum_of_terms():
    (X, y), (new, _) = friedman(250, noise=2), friedman(2000, seed=1)
    bagged = BaggedMARSRegressor(12, extrapolation="linear").fit(X, y)
    assert bagged.predict(new) == pytest.approx(bagged.intercept_ + bagged.transform(new) @ bagged.term_coef_)
    assert bagged.record_.r2 == pytest.approx(bagged.score(X, y))


def test_bagging_is_seeded_and_threads_do_not_matter():
    X, y = friedman(150)
    settings = [{"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1}]
    one, two, other = (BaggedMARSRegressor(4, max_degree=2, **each).fit(X, y).predict(X) for each in settings)
    assert np.array_equal(one, two)
    assert not np.allclose(one, other)


@pytest.mark.parametrize("kind", [MARSRegressorCV, BaggedMARSRegressor])
@pytest.mark.parametrize("rows", [2, 3, 7])
def test_default_folds_shrink_on_tiny_tables(kind, rows):
    X, y = friedman(rows)
    assert np.isfinite(kind().fit(X, y).predict(X)).all()


def test_bad_folds_and_levels_are_named():
    X, y = friedman(30)
    with pytest.raises(InputError, match="40 folds need at least 40"):
        MARSRegressorCV(cv=40).fit(X, y)
    with pytest.raises(InputError, match="has 1 group"):
        MARSRegressorCV().fit(X, y, groups=np.ones(30))
    for level, message in [(90, "between 0 and 1"), (0.99, "Too few rows")]:
        with pytest.raises(InputError, match=message):
            MARSRegressorCV().fit(X, y).predict_interval(X, level)
    with pytest.raises(InputError, match="no intervals"):
        MARSRegressorCV(cv="gcv").fit(X, y).predict_interval(X)


@pytest.mark.parametrize("model", [MARSRegressorCV(2), BaggedMARSRegressor(6, max_degree=2)], ids=str)
@pytest.mark.parametrize(("seed", "outlier"), [(0, 30), (6, 999), (2, 99999999)])
def test_one_outlier_in_a_column_does_not_spoil_the_fit(model, seed, outlier):
    rng = np.random.default_rng(seed)
    X = rng.random((1500, 3))
    y = 3 * X[:, 0] + 4 * np.abs(X[:, 1] - 0.5) + 2 * X[:, 2] + rng.normal(0, 0.3, 1500)
    X[0, 0] = outlier
    assert model.fit(X[:500], y[:500]).score(X, y) > 0.88


@pytest.mark.parametrize("most", range(2, 7))
def test_moving_knots_respects_the_budget(most):
    assert len(MARSRegressorCV(2, most).fit(*friedman(300)).terms_) < most
