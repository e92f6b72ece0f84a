import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from explain.models import case, explained, kinked
from matplotlib import dates
from matplotlib.figure import Figure

from hingefit import InputError, MARSRegressor


@pytest.fixture
def ax():
    return Figure().subplots()


def texts(ax):
    """What a drawn figure says."""
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return ["".join(node.itertext()) for node in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")]


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label)).get_xydata().T


def test_an_effect_has_its_curve_band_and_knots(ax):
    explanation = explained("held")
    assert explanation.plot_effect("dose", ax) is ax
    curve, knots = explanation.effect("dose"), pd.DataFrame(explanation.knots()).query("column == 'dose'")
    assert any(np.array_equal(each.get_ydata(), curve["effect"]) for each in ax.lines)
    assert [each.get_xdata()[0] for each in ax.lines if each.get_marker() == "o"] == list(knots.knot)
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == curve["high"].max()


def test_dates_lie_on_a_date_axis(ax):
    explained("held").plot_effect("day", ax)
    assert dates.num2date(np.mean(ax.get_xlim())).year == 2020
    assert "2021" in texts(ax)


def test_gaps_levels_and_the_link_are_named():
    assert "missing" in texts(explained("additive").plot_effect("age", Figure().subplots()))
    assert {"east", "west"} <= set(texts(explained("additive").plot_effect("site", Figure().subplots())))
    drawn = explained("classes").plot_effect(ax=Figure().subplots(), output="mid")
    assert drawn.get_ylabel() == "Effect on log score(y = mid)"


@pytest.mark.parametrize("name", ["cost in $ and $", r"\$x$ <b>&", r"$\frac{$"])
def test_names_are_never_mathematics(name):
    X, y = kinked(100)
    X = pd.DataFrame({name: X[:, 0], "kind": np.where(X[:, 1] > 5, name, "other")})
    explanation = MARSRegressor().fit(X, y).explain(X, y, resamples=0)
    for plot, column in (explanation.plot_effect, name), (explanation.plot_effect, "kind"):
        assert name in texts(plot(column, Figure().subplots()))
    assert texts(explanation.plot_interaction(name, "kind", Figure().subplots())).count(name) == 2


def test_a_heat_map_is_blank_far_from_the_rows(ax):
    a = np.linspace(0, 1, 300)
    X = np.c_[a, a + np.random.default_rng(0).normal(0, 0.03, 300)]
    MARSRegressor(2).fit(X, a * X[:, 1]).explain(X, a * X[:, 1], resamples=0).plot_interaction(0, 1, ax)
    blank = ax.images[0].get_array().mask
    assert blank[0, -1]
    assert not blank.diagonal().any()


def test_the_comparison_fits_a_line_and_a_tree_to_the_data(ax):
    X, y = kinked()
    MARSRegressor().fit(X[:, :1], y).explain(X[:, :1], y, resamples=0).plot_comparison(ax=ax)
    assert np.polyfit(*line(ax, "Straight"), 1)[0] == pytest.approx(np.polyfit(X[:, 0], y, 1)[0])
    errors = [np.std(np.interp(X[:, 0], *line(ax, label)) - y) for label in ("MARS", "CART", "Straight")]
    assert errors == sorted(errors)


def test_the_selection_has_gcv_and_the_held_out_error(ax):
    explained("tuned").plot_selection(ax)
    record = case("tuned").estimator.record_
    assert line(ax, "GCV")[0, line(ax, "GCV")[1].argmin()] == record.pruning.sizes[record.pruning.gcv.argmin()] - 1
    assert np.isclose(line(ax, f"Held out, degree {record.max_degree}")[1], 1 - record.tuning.r2).any()


def test_importances_are_bars(ax):
    explained("tuned").plot_importances(ax)
    shares = case("tuned").estimator.feature_importances_
    assert [bar.get_width() for bar in ax.patches] == sorted(shares[shares > 0], reverse=True)


@pytest.mark.parametrize("kind", ["residuals", "observed", "quantiles", "order"])
def test_diagnostics_reach_the_worst_row(kind, ax):
    estimator, X, y, _ = case("held")
    explained("held").plot_diagnostic(kind, ax)
    assert ax.lines[0].get_ydata().max() == pytest.approx((y - (kind != "observed") * estimator.predict(X)).max())


def test_the_confusion_matrix_counts_the_rows(ax):
    estimator, X, y, _ = case("classes")
    explained("classes").plot_diagnostic("confusion", ax)
    assert [int(text.get_text()) for text in ax.texts] == pd.crosstab(y, estimator.predict(X)).values.ravel().tolist()


@pytest.mark.parametrize(
    ("name", "plot", "options", "message"),
    [
        ("held", "plot_effect", {"column": "dos"}, "unknown column"),
        ("held", "plot_interaction", {}, "no such interaction"),
        ("held", "plot_comparison", {"column": "site"}, "numbers or dates"),
        ("held", "plot_diagnostic", {"kind": "confusion"}, "kind must be"),
        ("linear", "plot_selection", {}, "no selection"),
        ("classes", "plot_effect", {"output": "huge"}, "output must be"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(name, plot, options, message, ax):
    with pytest.raises(InputError, match=message):
        getattr(explained(name), plot)(ax=ax, **options)


def test_matplotlib_loads_late_and_pyplot_only_without_an_ax():
    script = """
import sys, hingefit
X, y = [[k] for k in range(9)], [k % 4 for k in range(9)]
model = hingefit.SimpleLinearRegression().fit(X, y)
model.summary(), model.contributions(X)
explanation = model.explain(X, y, resamples=5)
explanation.slopes()
assert not {"matplotlib", "jinja2"} & set(sys.modules)
import matplotlib
before = matplotlib.rcParams["font.size"]
explanation.report()
assert "matplotlib.pyplot" not in sys.modules and matplotlib.rcParams["font.size"] == before
matplotlib.use("agg")
assert explanation.plot_effect().figure.number == 1
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
