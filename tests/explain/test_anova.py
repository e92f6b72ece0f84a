import numpy as np
import pandas as pd
import pytest
from explain.models import ALL, case, on_the_link, table

from hingefit import MARSRegressor, MultipleLinearRegression


def far_and_near(X):
    """The rows, and then the same with numbers far beyond the training range."""
    return pd.concat([X, X.assign(dose=X.dose * 4 - 10, age=X.age * 3 - 60)], ignore_index=True)


@pytest.mark.parametrize("name", ALL)
def test_contributions_sum_to_the_prediction_on_the_scale_of_the_link(name):
    estimator, X, *_ = case(name)
    X = far_and_near(X)
    expected = on_the_link(estimator, X)
    np.testing.assert_allclose(sum(estimator.contributions(X).values()), expected, atol=1e-9 * abs(expected).max())


def test_the_guard_has_a_part_of_its_own_which_is_zero_on_the_training_rows():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, 500)
    X = pd.DataFrame({"a": a, "b": (1 - a) * rng.random(500)})
    model = MARSRegressor(2).fit(X, X.a * X.b + rng.normal(0, 0.002, 500))
    corner = pd.DataFrame({"a": [0.9], "b": [0.9]})
    parts = model.contributions(corner)
    assert not model.contributions(X)["(range guard)"].any()
    assert parts["(range guard)"][0] < -0.2
    assert sum(parts.values()) == pytest.approx(model.predict(corner))
    assert model.derivatives(corner)["a"][0] == 0


def test_contributions_are_grouped_by_columns():
    estimator, X, *_ = case("poisson")
    parts = estimator.contributions(X)
    np.testing.assert_allclose(parts["(exposure)"], np.log(X.hours))
    changed = estimator.contributions(X.assign(dose=5.0))
    assert all((changed[name] == parts[name]).all() == ("dose" not in name) for name in parts)


def test_a_column_named_like_another_part_loses_nothing():
    X = pd.DataFrame({"(constant)": np.arange(9.0)})
    parts = MultipleLinearRegression().fit(X, 1 + 2 * np.arange(9.0)).contributions(X)
    np.testing.assert_allclose(sum(parts.values()), 1 + 2 * np.arange(9.0))


@pytest.mark.parametrize("name", ALL)
def test_derivatives_match_finite_differences(name):
    estimator, X, *_ = case(name)
    X = far_and_near(X)
    found, before = estimator.derivatives(X), on_the_link(estimator, X)
    assert "site" not in found
    for column, step, size in ("dose", 1e-6, 1e-6), ("age", 1e-6, 1e-6), ("day", pd.Timedelta(1, "s"), 1 / 86_400):
        expected = (on_the_link(estimator, X.assign(**{column: X[column] + step})) - before) / size
        expected[X[column].isna()] = np.nan
        np.testing.assert_allclose(found[column], expected, rtol=1e-4, atol=1e-6 * abs(before).max())


def test_least_squares_importances_are_the_rises_in_rss_without_each_column():
    X, mean, rng = table()
    y = mean + rng.normal(size=len(X))

    def rss(X):
        return np.square(y - MultipleLinearRegression().fit(X, y).predict(X)).sum()

    rises = pd.Series({name: rss(X.drop(columns=name)) - rss(X) for name in X}).sort_values(ascending=False)
    found = MultipleLinearRegression().fit(X, y).importances()
    assert list(found["column"]) == list(rises.index)
    np.testing.assert_allclose(found["importance"], rises / rises.sum(), atol=1e-10)


@pytest.mark.parametrize("name", ["interacting", "polynomial", "targets"])
def test_the_term_table_has_a_row_for_each_term_and_output(name):
    estimator = case(name).estimator
    terms = pd.DataFrame(estimator.term_table())
    np.testing.assert_array_equal(terms.coef, estimator.model_.coef.T.ravel())
    assert (terms.degree[1:] == terms.group[1:].str.count("×") + (terms.term[1:] != "1")).all()
    assert ("output" in terms) == (name == "targets")


def test_the_traces_lead_to_the_model():
    estimator = case("interacting").estimator
    forward, pruning = pd.DataFrame(estimator.forward_trace()), pd.DataFrame(estimator.pruning_trace())
    assert forward.r2.is_monotonic_increasing
    assert forward.terms.iloc[-1] == pruning.terms[0]
    chosen = pruning[pruning.chosen].iloc[0]
    assert (chosen.terms, chosen.gcv) == (len(estimator.terms_), pytest.approx(estimator.gcv_))
    assert set(pruning.dropped[pruning.terms < chosen.terms]) == {term.text for term in estimator.terms_}
    assert not len(case("bagged").estimator.pruning_trace()["gcv"])
