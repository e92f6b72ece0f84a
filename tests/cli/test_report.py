from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hingefit
from hingefit.cli import report


@pytest.fixture
def sales():
    """Writes t.csv."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "price": rng.uniform(0, 10, 120).round(2),
            "shop": rng.choice(list("abcdef"), 120),
            "day": pd.date_range("2021-01-01", periods=120),
            "w": rng.integers(0, 4, 120),
        }
    )
    frame["y"] = (abs(frame.price - 4) + rng.normal(0, 0.3, 120)).round(3).mask(frame.index == 7)
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def line(cli, sales):
    cli("fit", "t.csv", "-t", "y", "--model", "linear", "--feature", "price", "-o", "m.json")


def page(name="report.html"):
    return Path(name).read_text(encoding="utf-8")


def test_fit_and_report_write_the_same_page(cli, sales):
    cli("fit", "t.csv", "-t", "y", "--weights", "w", "--max-degree", 1, "-o", "m.json", "--report", "fit.html")
    done = cli("report", "m.json", "t.csv")
    assert 'Wrote the report to "report.html"' in done.stderr
    assert "100 bootstrap resamples" in page()
    assert page() == page("fit.html")


@pytest.mark.parametrize(("option", "column", "units"), [("--time", "day", "periods"), ("--group", "shop", "6 groups")])
def test_time_and_group_set_what_is_resampled(cli, line, option, column, units):
    cli("report", "m.json", "t.csv", option, column, "--resamples", 7, "--title", "Sales & price")
    assert "7 bootstrap resamples" in page()
    assert units in page()
    assert "<h1>Sales &amp; price</h1>" in page()


def test_report_resamples_the_groups_of_the_fit(cli, sales):
    cli("fit", "t.csv", "-t", "y", "--feature", "price", "--group", "shop", "-o", "m.json")
    cli("report", "m.json", "t.csv", "--resamples", 5)
    assert "6 groups" in page()


def test_several_targets_have_a_report(cli, sales):
    cli("fit", "t.csv", "-t", "y", "-t", "w", "--feature", "price", "--model", "linear", "-o", "m.json")
    cli("report", "m.json", "t.csv")
    assert "Effects on w" in page()
    assert "100 bootstrap resamples" in page()


def test_new_rows_need_only_the_columns_that_the_model_uses(cli, sales):
    known = sales.dropna()
    hingefit.MARSRegressor(max_kept=3).fit(known[["price", "shop", "day"]], known.y).save("m.json")
    sales[["price", "y"]].rename(columns={"y": "truth"})[:60].to_csv("new.csv", index=False)
    assert "no intervals" in cli("report", "m.json", "new.csv", "-t", "truth").stderr
    assert "a different set of 59 rows" in page()


def test_a_classifier_has_a_report(cli, sales):
    sales.assign(y=np.where(sales.y > 2, "yes", "no")).to_csv("t.csv", index=False)
    frame = pd.read_csv("t.csv")
    hingefit.MARSClassifier().fit(frame[["price"]], frame.y).save("m.json")
    cli("report", "m.json", "t.csv", "--resamples", 5)
    assert "log odds(y = yes)" in page()
    assert "5 bootstrap resamples" in page()


def test_a_table_too_large_for_memory_is_sampled(cli, line, monkeypatch):
    monkeypatch.setattr(report, "SAMPLED", 50)
    monkeypatch.setattr(report, "memory_budget", lambda _: 100)
    assert "a sample of" in cli("report", "m.json", "t.csv").stderr
    assert "a different set of" in page()


def test_a_streamed_fit_has_a_report(cli):
    x = np.arange(60_000) % 977
    pd.DataFrame({"x": x, "y": x + x % 7}).to_csv("t.csv", index=False)
    done = cli("fit", "t.csv", "-t", "y", "--model", "linear", "--memory-limit", "5MB", "--report", "report.html")
    assert "a sample of" in done.stderr
    assert "fitted to 60,000 rows" in page()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "m.json", "t.csv", "-o", "t.csv"], "also an input"),
        (["report", "m.json", "t.csv", "-o", "notes.txt"], "report.html"),
        (["report", "m.json", "t.csv", "--time", "day", "--group", "shop"], "not both"),
        (["report", "m.json", "t.csv", "--group", "shops"], "shops"),
        (["report", "m.json", "t.csv", "--resamples", "2"], "resamples"),
        (["fit", "t.csv", "-t", "y", "-o", "new.html", "--report", "new.html"], "cannot both"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(cli, line, arguments, message):
    Path("report.html").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli(*arguments, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_show_full_has_every_term(cli, sales):
    known = sales.dropna()
    model = hingefit.MARSRegressor(2, 31, prune=False, tol=0).fit(known[["price", "day"]], known.y)
    model.save("m.json")
    assert model.terms_[-1].text not in cli("show", "m.json").stdout
    assert all(term.text in cli("show", "m.json", "--full").stdout for term in model.terms_[-3:])
