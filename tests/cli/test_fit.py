"""The commands fit, show and score."""

import io
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013

import hingefit
from hingefit import progress
from hingefit.cli import terminal

LINEAR = ("--target", "mpg", "--model", "linear")
SMALL = "x,w,y\n1,1,1.1\n2,2,1.9\n3,0,70\n4,1,4.2\n5,,9\n6,3,5.7\n"


def test_least_squares_agrees_with_statsmodels(cli, cars):
    report = cli("fit", cars, *LINEAR, "--drop", "Acceleration", "--categorical", "cylinders", "--json")
    expected = smf.ols(
        "mpg ~ C(cylinders) + displacement + horsepower + weight + year + origin", pd.read_csv(cars)
    ).fit()
    assert (report["rows"], report["r2"]) == (expected.nobs, approx(expected.rsquared))
    assert report["columns"]["cylinders"] == report["columns"]["origin"] == "category"
    assert "acceleration" not in report["columns"]


def test_mars_keeps_rows_with_gaps_and_says_what_it_read(cli, cars):
    done = cli("fit", cars, "--target", "MPG", "--output", "m.json")
    assert "Using 398 of 406 rows" in done.stderr
    assert '8 with no "mpg"' in done.stderr
    assert 'Categories: "origin"' in done.stderr
    assert 'Left out (an identifier): "name"' in done.stderr
    assert done.stdout == cli("show", "m.json").stdout == f"{hingefit.load('m.json').summary()}\n"


def test_mars_finds_a_knot_unless_the_column_is_linear(cli, save):
    data = save("x,y\n" + "".join(f"{x},{abs(x - 40)}\n" for x in range(100)))
    assert cli("fit", data, "-t", "y", "--json")["r2"] == approx(1)
    assert cli("fit", data, "-t", "y", "--linear", "X", "--json")["r2"] < 0.5


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ([], hingefit.MARSRegressorCV()),
        (["--select", "gcv", "--max-degree", 1, "--max-terms", 5], hingefit.MARSRegressorCV(1, 5, cv="gcv")),
        (["--model", "bagged", "--max-degree", 1], hingefit.BaggedMARSRegressor(max_degree=1)),
    ],
)
def test_options_reach_the_estimator(cli, cars, options, estimator):
    table = pd.read_csv(cars).dropna(subset="mpg")
    X = table[["horsepower", "year"]]
    report = cli("fit", cars, "-t", "mpg", "--feature", "horsepower", "--feature", "year", *options, "--json")
    assert report["r2"] == approx(estimator.fit(X, table.mpg).score(X, table.mpg))


def test_simple_picks_the_best_predictor_and_uses_all_its_rows(cli, cars):
    report = cli("fit", cars, "-t", "mpg", "--model", "simple", "--json")
    assert (report["columns"], report["rows"]) == ({"weight": "number"}, 398)
    assert report["r2"] == approx(pd.read_csv(cars)[["mpg", "weight"]].corr().iloc[0, 1] ** 2)
    assert list(report["ranking"])[:2] == ["weight", "displacement"]
    assert "displacement" in cli("fit", cars, "-t", "mpg", "--model", "simple").stdout


def test_polynomial_searches_unless_given_a_degree(cli, save):
    data = save("x,y\n" + "".join(f"{x},{x**3}\n" for x in range(-20, 21)))
    assert cli("fit", data, "-t", "y", "--model", "polynomial", "--json")["r2"] == approx(1)
    assert cli("fit", data, "-t", "y", "--model", "polynomial", "--degree", "2", "--json")["r2"] < 0.9


def test_weights(cli, save):
    report = cli("fit", save(SMALL), "-t", "y", "--weights", "w", "--model", "linear", "-o", "m.json", "--json")
    rows = pd.read_csv("t.csv").query("w > 0")
    expected = smf.wls("y ~ x", rows, weights=rows.w).fit()
    assert (report["rows"], report["r2"], report["columns"]) == (4, approx(expected.rsquared), {"x": "number"})
    assert cli("score", "m.json", "t.csv", "--weights", "w", "--json")["r2"] == approx(expected.rsquared)


def test_an_undefined_r2_is_null(cli):
    assert cli("fit", "-", "-t", "y", "--model", "linear", "--json", stdin="x,y\n1,2\n2,2\n3,2\n")["r2"] is None


def test_score_on_held_out_rows(cli, cars):
    table = pd.read_csv(cars)
    table[::2].to_csv("train.csv", index=False)
    table[1::2].to_parquet("test.parquet")
    cli("fit", "train.csv", *LINEAR, "--feature", "horsepower", "-o", "m.json")
    held = table[1::2].dropna(subset=["mpg", "horsepower"])
    errors = held.mpg - smf.ols("mpg ~ horsepower", table[::2]).fit().predict(held)
    mse = np.mean(errors**2)
    expected = {"rows": len(held), "r2": 1 - mse / held.mpg.var(ddof=0), "rmse": mse**0.5}
    assert cli("score", "m.json", "test.parquet", "--json") == approx(expected)
    assert f"{mse**0.5:.6g}" in cli("score", "m.json", "test.parquet").stdout


def test_serial_dates_are_pointed_out(cli):
    done = cli("fit", "-", "-t", "y", "--model", "linear", stdin="Date,y\n45297,1\n45298,2\n45300,5\n")
    assert "serial number" in done.stderr


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (SMALL, "fit none.csv -t y", 'no file "none.csv"'),
        (SMALL, "fit t.csv -t yy", 'Did you mean "y"'),
        (SMALL, "fit t.csv -t y --feature y", "is the target"),
        (SMALL, "fit t.csv -t y --feature x --drop x", "Both --feature and --drop"),
        (SMALL, "fit t.csv -t y --drop x --drop w", "no column to predict"),
        (SMALL, "fit t.csv -t y --weights y", "both the target and the weights"),
        (SMALL, "fit t.csv -t y --degree 2", "--degree does not apply to --model mars"),
        (SMALL, "fit t.csv -t y --model polynomial --degree 99", "degree must be"),
        (SMALL, "fit t.csv -t y --model tree", "tree"),
        (SMALL, "fit t.csv -t y --sep ab", "--sep takes"),
        (SMALL, "fit t.csv -t y --decimal ;", "--decimal takes"),
        (SMALL, "fit t.csv -t y --encoding klingon", "not a known encoding"),
        (SMALL, "fit t.csv -t y --date-format DD/MM", "--date-format takes"),
        (SMALL, "fit t.csv -t y --sheet 1", "--sheet is for workbooks"),
        (SMALL, "fit t.csv -t y -o t.csv", "also an input"),
        (SMALL, "fit t.csv -t y -o other.csv", "saves the model"),
        (SMALL, "fit t.csv -t y -o none/m.json", "does not exist"),
        (SMALL, "show t.csv", "is a table where a model is expected"),
        (SMALL, "show none.json", "no model file"),
        (SMALL, "show m.json", "not a model file"),
        ("x,w,y\n1,1,1\n2,-1,2\n", "fit t.csv -t y --weights w -o m.json", "negative value -1.0 in line 3"),
        ("x,y\n1,\n2,5\n", "fit t.csv -t y -o m.json", 'at least 2 rows, and has 1. Left out: 1 with no "y"'),
        ("x,y\n1,2024-01-01\n2,2024-01-02\n", "fit t.csv -t y -o m.json", "must hold numbers"),
    ],
)
def test_a_mistake_exits_2_and_changes_no_file(cli, save, content, arguments, message):
    save(content)
    save("before", "m.json")
    done = cli(*arguments.split(), status=2)
    assert message in done.stderr
    assert not done.stdout
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"t.csv": content, "m.json": "before"}


def test_text_cannot_steer_the_terminal(cli, save):
    rows = "".join(f"\x1b[31m{'ab'[k % 2]},{k}\n" for k in range(8))
    done = cli("fit", save(f"[bold]g\x07,y\n{rows}"), "-t", "y", "--model", "linear")
    assert r"[bold]g\x07" in done.stderr
    assert r"\x1b[31mb" in done.stdout
    assert not set(done.stdout + done.stderr) & {"\x1b", "\x07"}


def test_progress_and_warnings(monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(terminal, "PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.watching():
        progress.listener.compiling()
        progress.listener.compiling()
        warnings.warn("Careful.", stacklevel=1)
        progress.listener.advance("[Forward] pass", 1, 4)
    assert screen.getvalue().count("Compiling") == 1
    assert "Warning: Careful.\n" in screen.getvalue()
    assert "[Forward] pass" in screen.getvalue()


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "hingefit", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--target" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "sklearn", "duckdb", "pyarrow"}


def test_full_prints_what_show_does(cli, cars):
    printed = cli(
        "fit", cars, "-t", "mpg", "--no-prune", "--max-degree", 2, "--tol", 0, "--full", "-o", "m.json"
    ).stdout
    assert printed == cli("show", "m.json", "--full").stdout != cli("show", "m.json").stdout


def test_a_long_path_is_named_whole(cli, cars):
    name = "long" * 30 + ".json"
    assert name in cli("fit", cars, "-t", "mpg", "--model", "linear", "-o", name).stderr
    assert name in cli("show", name + "x", status=2).stderr
    assert name in cli("export", name, "-o", name + ".py").stderr
