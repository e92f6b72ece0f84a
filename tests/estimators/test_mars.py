import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import friedman, hinge

from hingefit import InputError, MARSRegressor


def test_final_model_is_least_squares_on_its_terms(rng):
    (X, y), w = friedman(500), rng.uniform(0.5, 2, 500)
    model = MARSRegressor(max_degree=2).fit(X, y, sample_weight=w)
    basis, root = np.column_stack([np.ones(500), model.transform(X)]), np.sqrt(w / w.mean())
    coef, rss, size, _ = np.linalg.lstsq(basis * root[:, None], y * root)
    assert [model.intercept_, *model.term_coef_] == pytest.approx(coef)
    assert model.gcv_ == pytest.approx(rss[0] / 500 / (1 - (size + 3 * (size - 1) / 2) / 500) ** 2)
    assert all(len(set(term.columns)) == len(term.columns) <= 2 for term in model.terms_)
    assert model.feature_importances_[5] < 0.005 < model.feature_importances_[:5].min()


@given(st.integers(0, 999), st.floats(-12, 12), st.floats(-1e3, 1e3))
def test_units_offsets_and_row_order_do_not_matter(seed, decades, offset):
    X, y = friedman(200, seed=seed)
    X[:, 3] = np.round(X[:, 3] * 8)
    order, moved = np.random.default_rng(seed).permutation(200), (X + offset) * 10 ** (decades * np.arange(6) / 5)
    model = MARSRegressor(2).fit(moved[order], (y[order] + offset) * 10**decades)
    assert model.predict(moved) / 10**decades - offset == pytest.approx(MARSRegressor(2).fit(X, y).predict(X), abs=1e-6)


def test_threads_change_no_bit_and_row_order_no_knot(rng):
    X, y = friedman(40_000)
    one, three = (MARSRegressor(2, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert np.array_equal(one.term_coef_, three.term_coef_)
    order = rng.permutation(len(y))
    assert MARSRegressor(2).fit(X[order], y[order]).terms_ == one.terms_


def test_zero_weight_is_absence_and_scale_is_irrelevant(rng):
    (X, y), w = friedman(300), rng.uniform(0.5, 2, 300)
    X = pd.DataFrame(X).assign(shop="a")
    absent = pd.DataFrame(np.full((9, 6), np.inf)).assign(shop="b")
    padded = (
        pd.concat([absent, X], ignore_index=True),
        np.append(np.full(9, np.nan), y),
        np.append(np.zeros(9), w * 1e-9),
    )
    model, expected = MARSRegressor().fit(*padded), MARSRegressor().fit(X, y, w)
    assert (model.model_.columns, model.gcv_) == (expected.model_.columns, pytest.approx(expected.gcv_))


def test_frequency_weights_are_repeated_rows(rng):
    (X, y), counts = friedman(200), rng.integers(0, 4, 200)
    model = MARSRegressor(2, weight_kind="frequency").fit(X, y, counts)
    assert model.predict(X) == pytest.approx(MARSRegressor(2).fit(X.repeat(counts, 0), y.repeat(counts)).predict(X))


@pytest.mark.parametrize("trap", ["ties", "outlier", "clusters", "periodic", "sentinel"])
def test_awkward_columns_are_fitted_exactly(trap, rng):
    X = rng.integers(0, 20, (60_000 if trap == "periodic" else 800, 3)).astype(float)
    a, b, _ = X.T
    if trap == "outlier":
        a[3] = -1e12
    elif trap == "clusters":
        a -= 1e8 * (a < 9)
    elif trap == "periodic":
        a[:] = np.arange(len(a)) % 16
    elif trap == "sentinel":
        X[rng.random(X.shape) < 0.05] = -99999999
    y = 2 * hinge(a - 13) + hinge(b - 5) + (hinge(4 - 1e8 - a) if trap == "clusters" else 0)
    model = MARSRegressor(max_terms=31, tol=0).fit(X, y)
    assert model.predict(X) == pytest.approx(y, abs=1e-5)
    assert model.stop_reason_ == "numerical"


def test_a_knot_between_grid_points_is_found(rng):
    x = rng.random(100_000)
    model = MARSRegressor().fit(x[:, None], np.abs(x - 0.61803) + rng.normal(0, 0.003, len(x)))
    assert model.knots_["x0"] == pytest.approx([0.61803], abs=2e-4)


def test_many_effects_and_a_dominant_one(rng):
    X = rng.random((600, 15))
    truth = np.abs(X - 0.5).sum(axis=1) + 100 * X[:, 0]
    model = MARSRegressor(max_terms=80).fit(X, truth + rng.normal(0, 0.05, 600))
    assert np.std(model.predict(X) - truth) < 0.03


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 12, 30])
def test_tiny_samples(rows, rng):
    X = rng.random((rows, 3))
    model = MARSRegressor(2, 50).fit(X, rng.normal(size=rows))
    assert np.isfinite(model.predict(X)).all()
    assert len(model.terms_) * 2.5 <= rows - 1


def test_nothing_to_fit(rng):
    assert MARSRegressor().fit(rng.random((30, 2)), np.full(30, 0.1)).predict([[5, 5]]) == pytest.approx([0.1])
    model = MARSRegressor().fit(np.tile([3, np.nan], (30, 1)), np.arange(30))
    assert (model.terms_, model.intercept_, model.transform([[1, 2]]).shape) == ([], pytest.approx(14.5), (1, 0))


@pytest.mark.parametrize(
    ("settings", "noise", "reason"),
    [
        ({"max_terms": 4}, 1, "max_terms"),
        ({"tol": 0.02}, 4, "tol"),
        ({"tol": 0.02, "max_degree": 2}, 0, "r2"),
        ({"tol": 0, "max_terms": 99}, 4, "gcv"),
    ],
)
def test_stopping_rules(settings, noise, reason):
    assert MARSRegressor(**settings).fit(*friedman(400, noise=noise)).stop_reason_ == reason


def test_levels_are_grouped_and_a_new_one_gets_the_commonest(rng):
    level = np.append(rng.integers(0, 40, 3000), np.full(200, 3))
    X, truth = pd.DataFrame({"shop": [f"s{k}" for k in level]}), 5.0 * (level % 3 == 0)
    model = MARSRegressor().fit(X, truth + rng.normal(size=len(level)))
    assert len(model.terms_) == 1
    with pytest.warns(UserWarning, match='"shop" has the level "new"') as caught:
        assert model.predict(pd.DataFrame({"shop": ["new", "newer", None]})) == pytest.approx([5] * 3, abs=0.1)
    assert len(caught) == 1


def test_an_identifier_is_not_memorised(rng):
    X = pd.DataFrame({"customer": rng.integers(0, 600, 1500), "x": rng.random(1500)})
    model = MARSRegressor(2, categorical="customer").fit(X, 3 * X.x + rng.normal(size=1500))
    assert model.feature_importances_[0] == 0


def test_gaps_carry_information_and_a_new_gap_is_the_median(rng):
    X, gap = rng.random((1001, 2)), rng.random(1001) < 0.2
    truth = np.where(gap, 5, np.abs(X[:, 0] - X[5, 0])) + X[:, 1]
    X[gap, 0] = np.nan
    model = MARSRegressor().fit(X, truth)
    assert model.predict(X) == pytest.approx(truth, abs=0.01)
    with pytest.warns(UserWarning, match='"x1" has a gap'):
        assert model.predict([[0.5, np.nan]]) == model.predict([[0.5, np.median(X[:, 1])]])


def test_the_guard_holds_interactions_and_continues_other_slopes(rng):
    X = rng.random((500, 3))
    y = 10 * X[:, 0] * X[:, 1] + 3 * X[:, 2]
    far = np.array([[50, 50, 0.5], [0.5, 0.5, 50]])
    predicted = {how: MARSRegressor(2, extrapolation=how).fit(X, y).predict(far) for how in ("auto", "hold", "linear")}
    assert predicted["linear"] == pytest.approx([25001.5, 152.5])
    assert predicted["auto"] == pytest.approx([12, 152.5], abs=1)
    assert predicted["hold"].max() < 15


def test_pruning_can_be_capped_or_turned_off():
    X, y = friedman(300, noise=3)
    sizes = [len(MARSRegressor(2, 30, **more).fit(X, y).terms_) for more in ({"max_kept": 4}, {}, {"prune": False})]
    assert sizes[0] == 3 < sizes[1] < sizes[2]


def test_spans_keep_knots_from_the_ends_and_from_each_other():
    x = np.arange(400.0)
    knots = MARSRegressor(max_terms=30, end_span=50, min_span=40).fit(x[:, None], np.sin(x / 15)).knots_["x0"]
    assert 50 <= knots[0] < knots[-1] <= 349
    assert np.diff(knots).min() >= 40


def test_control_of_the_search():
    X, y = friedman(600)
    model = MARSRegressor(2, linear=[0], max_knots={"x2": 1}, forced="x5", interaction_cst=[[0, 3], [1]]).fit(X, y)
    assert "x0" not in model.knots_
    assert len(model.knots_["x2"]) == 1
    assert ("x5",) in [term.columns for term in model.terms_]
    assert all(
        set(t.columns) <= {"x0", "x3"} or not {"x0", "x1", "x3"} & set(t.columns[len(t.columns) == 1 :])
        for t in model.terms_
    )


def test_several_targets_share_terms_whatever_their_units(rng):
    X = rng.integers(0, 30, (500, 3))
    Y = np.column_stack([1e9 * hinge(X[:, 0] - 10), 1e-9 * hinge(20 - X[:, 1]), np.full(500, 7)])
    model = MARSRegressor().fit(X, Y)
    assert model.term_coef_.shape == (2, 3)
    assert model.predict(X) / [1e9, 1e-9, 1] == pytest.approx(Y / [1e9, 1e-9, 1], abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_degree": 0}, "max_degree must be a whole number"),
        ({"max_terms": 2.5}, "max_terms must be a whole number"),
        ({"penalty": -1}, "penalty must be"),
        ({"tol": "small"}, "tol must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"loss": "l1"}, "loss must be one of"),
        ({"extrapolation": None}, "extrapolation must be one of"),
        ({"linear": ["age"]}, 'linear names the unknown column "age"'),
        ({"categorical": [9]}, "categorical names the unknown column"),
        ({"monotonic_cst": {"age": 1}}, "monotonic_cst names the unknown column"),
        ({"monotonic_cst": {0: 2}}, "must be one of -1, 0, 1"),
        ({"monotonic_cst": {0: 1}, "categorical": [0]}, "is a category"),
        ({"interaction_cst": [0, 1]}, "must list groups"),
        ({"max_knots": 3}, "must map columns"),
        ({"forced": [0, 1], "max_terms": 2}, "take 3 terms"),
        ({"exposure": 0}, "needs loss"),
    ],
)
def test_bad_parameters_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        MARSRegressor(**settings).fit(*friedman(30))


@pytest.mark.parametrize("degree", [1, 2])
def test_a_wide_noisy_table_is_not_fitted_to_its_noise(degree):
    (X, y), (new, truth) = friedman(600, 300, noise=4), friedman(2000, 300, seed=1, noise=0)
    model = MARSRegressor(degree).fit(X, y)
    assert model.stop_reason_ == "noise"
    assert model.score(new, truth) > 0.7
    assert MARSRegressor(degree, 40, tol=0.001).fit(X, y).stop_reason_ == "max_terms"


def test_many_weak_effects_are_not_taken_for_noise(rng):
    X = rng.random((1150, 40))
    y = X.sum(axis=1) + 0.3 * rng.normal(size=1150)
    assert MARSRegressor().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9


@pytest.mark.parametrize("seed", [299, 1185, 1501])
def test_pairs_that_rounding_halves_do_not_overrun_the_search(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((100, 4))
    y = np.abs(X - 0.4).sum(axis=1) + 3 * X[:, 0] * X[:, 3]
    X = np.where(rng.random(X.shape) < 0.03, rng.choice([-1e9, 1e9], X.shape), X)
    model = MARSRegressor(2, 25, tol=0, end_span=1, prune=False).fit(X, y)
    assert model.record_.r2 == pytest.approx(model.score(X, y))
