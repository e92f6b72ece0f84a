"""`compare` and `validate`, against scikit-learn and statsmodels on the same folds."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx  # noqa: PT013
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import hingefit
from hingefit.estimators import rivals
from hingefit.estimators.examples import Examples
from hingefit.estimators.validation import find_leaks

ROWS = 90
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROWS, 2)), columns=["a", "b"])
    return X, 3 * X.a.abs() + 2 * X.b + rng.normal(scale=0.1, size=ROWS), rng.uniform(1, 3, ROWS)


def by_model(comparison):
    return pd.DataFrame(comparison).set_index("model")


def test_regressors_agree_with_scikit_learn(data):
    X, y, w = data
    table = by_model(hingefit.compare(X, y, w, cv=FOLDS))
    for name, model, columns in [
        ("mean", DummyRegressor(), X),
        ("simple regression", LinearRegression(), X[["b"]]),
        ("multiple regression", LinearRegression(), X),
        ("MARS, degree 2", hingefit.MARSRegressor(2), X),
    ]:
        predicted = cross_val_predict(model, columns, y, cv=FOLDS, params={"sample_weight": w})
        each = [metrics.root_mean_squared_error(y[k], predicted[k], sample_weight=w[k]) for _, k in FOLDS.split(X)]
        assert table.rmse[name] == approx(metrics.root_mean_squared_error(y, predicted, sample_weight=w))
        assert table.rmse_sd[name] == approx(np.std(each, ddof=1))
        assert table.r2[name] == approx(metrics.r2_score(y, predicted, sample_weight=w))
    assert table.rmse["tuned MARS"] < table.rmse["tuned tree"] < table.rmse["mean"]
    assert 0.75 < table.coverage["tuned MARS"] <= 1


def test_classifiers_agree_with_scikit_learn(data):
    X, y, _ = data
    y = np.array(["high", "low", "mid"])[pd.qcut(y, 3, labels=False)]
    table = by_model(hingefit.compare(X, y, cv=FOLDS))
    model = make_pipeline(StandardScaler(), LogisticRegression())
    chances = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
    assert table.log_loss["logistic regression"] == approx(metrics.log_loss(y, chances), rel=1e-4)
    assert table.accuracy["logistic regression"] == approx(np.mean(np.unique(y)[chances.argmax(axis=1)] == y))
    assert table.log_loss["tuned MARS"] < table.log_loss["tuned tree"] < table.log_loss["commonest class"]


@pytest.mark.parametrize("classify", [False, True])
def test_every_model_takes_gaps_and_what_a_fold_has_not_seen(data, classify):
    X, y, _ = data
    X = X.assign(a=X.a.where(X.index % 9 > 0), rare=[1.0] + [None] * (ROWS - 1), c=["new", None, *"pq" * 44])
    y = ["once", *np.where(y > 1.5, "yes", "no")[1:]] if classify else y
    found = hingefit.compare(X, y, cv=2)
    assert found.rows == ROWS
    assert np.isfinite(found["r2"]).all()


@pytest.mark.parametrize("kind", ["time", "groups"])
def test_tuning_stays_inside_the_fold_and_keeps_its_rule(data, kind):
    X, y, _ = data
    X, seen = X.assign(unit=np.arange(ROWS) % 15), []

    class Spy(hingefit.PolynomialRegressionCV):
        def fit(self, X, y, sample_weight=None, groups=None):
            assert (groups == X["unit"]).all()
            assert isinstance(self.cv, hingefit.TimeFolds) == (kind == "time")
            seen.append(set(groups))
            return super().fit(X, y, sample_weight, groups)

        def predict(self, X):
            assert min(X["unit"]) > max(seen[-1]) if kind == "time" else not seen[-1] & set(X["unit"])
            return super().predict(X)

    assert hingefit.validate(Spy(2), X, y, **{kind: X.unit})["folds"] == len(seen) == 5


def test_rows_of_no_weight_play_no_part(data):
    X, y, w = data
    w[::4], model = 0, hingefit.MultipleLinearRegression()
    expected = hingefit.validate(model, X[w > 0], y[w > 0], w[w > 0], time=X.a[w > 0])
    assert hingefit.validate(model, X, y, w, time=X.a) == approx(expected)


def test_a_numpy_number_of_folds_still_follows_time(data):
    X, y, _ = data
    found = hingefit.validate(hingefit.PolynomialRegressionCV(cv=np.int64(2)), X, y, time=X.a, cv=np.int64(3))
    assert found == hingefit.validate(hingefit.PolynomialRegressionCV(cv=2), X, y, time=X.a, cv=3)


@pytest.mark.parametrize("model", [hingefit.SimpleLinearRegression(), hingefit.PolynomialRegression([1])])
def test_a_model_of_fixed_width_gets_the_median_for_a_gap(data, model):
    X, y, _ = data
    X = X[["b"]].mask(X.a > 0.8)
    peer = make_pipeline(SimpleImputer(strategy="median"), LinearRegression())
    expected = metrics.r2_score(y, cross_val_predict(peer, X, y, cv=FOLDS))
    assert hingefit.validate(model, X, y, cv=FOLDS)["r2"] == approx(expected)


def test_validate_refuses_a_foreign_estimator(data):
    with pytest.raises(hingefit.InputError, match="takes a hingefit estimator"):
        hingefit.validate(LinearRegression(), *data)


def test_deviance_with_an_exposure_agrees_with_statsmodels(data):
    X, _, years = data
    X, y = X.assign(years=years), np.random.default_rng(1).poisson(years * np.exp(1 + X.a))
    model, train, test = hingefit.MARSRegressor(loss="poisson", exposure="years"), np.arange(60), np.arange(60, ROWS)
    found = hingefit.validate(model, X, y, cv=[(train, test)])
    null = sm.GLM(y[test], np.ones(30), sm.families.Poisson(), exposure=years[test]).fit()
    deviance = null.family.deviance(y[test], model.fit(X.iloc[train], y[train]).predict(X.iloc[test]))
    assert found["deviance_explained"] == approx(1 - deviance / null.deviance)


@pytest.mark.parametrize("leaves", [2, 3, 7, 4096])
def test_a_tree_that_is_cut_back_is_the_tree_grown_to_that_size(data, leaves):
    X, y, w = map(np.asarray, data)
    rows = Examples(X, y[:, None], w, (), (), None, None)
    peer = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=5, random_state=0).fit(X, y, w)
    predict, size, _ = rivals._cut(rivals._grow(rows, 4096), leaves, rows)
    assert predict(rows)[:, 0] == approx(peer.predict(X))
    assert size == peer.get_n_leaves()


def test_leaks(data):
    X, y, _ = data
    assert find_leaks(X, pd.DataFrame({"y": y, "sum": X.a + X.b})) == {"sum": ["a", "b"]}
    label = np.array([*"pqr" * 30])
    assert find_leaks(X.assign(code=np.char.upper(label)), label, classify=True) == {"y": ["code"]}
    assert not find_leaks(X.assign(flag=label == "p"), label, classify=True)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (4, {}, "too few rows"),
        (20, {"groups": ["g"] * 20}, "single group"),
        (20, {"time": [1] * 20}, "same time"),
        (20, {"time": ["a", "b"] * 10}, "holds text"),
        (20, {"time": range(20), "groups": range(20)}, "not both"),
        (20, {"level": 90}, "level must be"),
    ],
)
def test_refusals(data, rows, options, message):
    X, y, _ = data
    with pytest.raises(hingefit.InputError, match=message):
        hingefit.compare(X[:rows], y[:rows], **options)
