import numpy as np
import pandas as pd
import pytest
from explain.models import ALL, MARS, case, kinked, on_the_link
from msgspec.structs import replace

import hingefit
from hingefit import MARSRegressor
from hingefit.explain.mars import SCREEN, summarize
from hingefit.explain.segments import corners
from hingefit.model.terms import Hinge


@pytest.mark.parametrize("name", MARS)
def test_a_summary_fits_one_screen_and_survives_saving(name, tmp_path):
    estimator = case(name).estimator
    estimator.save(tmp_path / "model.json")
    text = str(estimator.summary())
    assert text == str(hingefit.load(tmp_path / "model.json").summary())
    assert len(text.splitlines()) <= SCREEN
    assert max(map(len, text.splitlines())) <= 120
    assert "nan" not in text.lower()
    assert all(term.text in str(estimator.summary(full=True)) for term in estimator.terms_)


def test_thousands_of_terms_in_many_columns_fit_one_screen():
    rng = np.random.default_rng(0)
    fitted = MARSRegressor().fit(rng.random((100, 40)), rng.random(100))
    picks = [rng.choice(40, rng.integers(1, 4), replace=False) for _ in range(3000)]
    terms = ((), *(tuple(Hinge(int(j), rng.uniform(0.1, 0.9), 1) for j in columns) for columns in picks))
    model = replace(fitted.model_, terms=terms, coef=rng.normal(size=(len(terms), 1)))
    text = str(summarize(model, replace(fitted.record_, members=24, counts={})))
    assert len(text.splitlines()) <= SCREEN
    assert "3,000 terms in 40 of 40 columns" in text
    assert "mean slope" in " ".join(text.split())


def test_the_summary_has_the_equation_and_how_the_fit_went():
    x = np.arange(101.0)
    model = MARSRegressor().fit(pd.DataFrame({"x": x}), pd.Series(5 + 2 * np.maximum(x - 40, 0), name="cost"))
    lines = [" ".join(line.split()) for line in str(model.summary()).splitlines()]
    for line in "cost = 5", "+ 2 * max(0, x - 40)", "x 100% 0 to 40 0 41", "40 to 100 2 60":
        assert line in lines
    assert {"R²", "GCV", "search"} <= {line.partition(" ")[0] for line in lines}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tuned", "also used for tuning"),
        ("bagged", "merged from 8 models"),
        ("poisson", "log(y / hours) ="),
        ("gamma", "log scale"),
        ("quantile", "0.8 quantile loss"),
        ("binary", "log odds(y = True) ="),
        ("classes", "log scores"),
        ("interacting", "dose × age"),
        ("additive", "2020-01-0"),
        ("additive", "missing step"),
    ],
)
def test_the_summary_says_what_is_particular(name, words):
    assert words in " ".join(str(case(name).estimator.summary()).split())


def test_the_summary_says_when_the_fit_did_not_converge():
    estimator = case("binary").estimator
    assert "converge" not in str(estimator.summary())
    assert "did not converge" in str(summarize(estimator.model_, replace(estimator.record_, converged=False)))


def test_a_set_of_many_levels_is_shortened():
    code = np.arange(3000) % 200
    model = MARSRegressor().fit(pd.DataFrame({"shop": [f"shop {k}" for k in code]}), code % 2)
    assert max(map(len, str(model.summary()).splitlines())) <= 120
    assert model.terms_[0].text in str(model.summary(full=True))


def test_a_column_that_is_flat_at_the_typical_row_is_not_said_to_have_no_effect():
    X, _ = kinked()
    X[:, 1] = X[:, 1] > 8
    assert "only in interactions" in str(MARSRegressor(2).fit(X, X[:, 1] * (X[:, 0] + 20)).summary())


def test_a_constant_has_a_summary():
    assert "No column improved" in str(MARSRegressor().fit(kinked()[0], np.full(600, 3.0)).summary())


def test_names_stay_text_in_a_terminal_and_a_notebook():
    X, y = kinked()
    summary = MARSRegressor().fit(pd.DataFrame(X, columns=["<b>\x1b[31m", "b"]), y).summary()
    assert "\x1b" not in str(summary)
    assert "<b>" not in summary._repr_html_()


@pytest.mark.parametrize("name", [name for name in ALL if name not in ("classes", "targets", "linear")])
def test_segments_have_the_slopes_of_the_prediction_and_the_rows_of_the_data(name):
    estimator, X, _, w = case(name)
    segments, columns = pd.DataFrame(estimator.segments()), estimator.model_.columns
    typical = {c.name: (c.low + c.high) / 2 if c.fill is None else c.fill for c in columns}
    typical |= {"site": "east", "day": pd.Timestamp(typical["day"], unit="D")}
    counts = np.ones(len(X)) if w is None else w if name == "counted" else w > 0
    pieces = segments[segments.column == "dose"]
    assert len(pieces)
    for k, piece in enumerate(pieces.itertuples()):
        ends = on_the_link(estimator, pd.DataFrame(typical | {"dose": [piece.start, piece.end]}))
        assert piece.slope == pytest.approx((ends[1] - ends[0]) / (piece.end - piece.start), abs=1e-8)
        assert piece.rows == counts[((X.dose > piece.start) | (k == 0)) & (X.dose <= piece.end)].sum()


def test_levels_and_gaps_have_their_steps_and_rows():
    estimator, X, *_ = case("additive")
    segments = pd.DataFrame(estimator.segments()).set_index("segment")
    rows = X.iloc[[0, 0, 0]].assign(site=["east", "west", "east"], age=[X.age.median(), X.age.median(), np.nan])
    base, west, gap = estimator.predict(rows)
    assert segments.loc["west", ["step", "rows"]].tolist() == pytest.approx([west - base, (X.site == "west").sum()])
    assert segments.loc["missing", ["step", "rows"]].tolist() == pytest.approx([gap - base, X.age.isna().sum()])


def test_a_shortened_line_keeps_its_sharpest_bends():
    x = np.arange(21.0)
    heights = abs(x - 7) - 2 * np.maximum(x - 15, 0) + 1e-3 * (x % 2)
    assert corners(x, heights[:, None], 4) == [0, 7, 15, 20]
    assert corners(x, heights[:, None], None) == list(range(21))
