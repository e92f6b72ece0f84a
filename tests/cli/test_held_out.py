"""Held-out scores and leaks in fit, and the command compare."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import hingefit
from hingefit.estimators import tuned

FIT = ("fit", "t.csv", "-t", "y")


@pytest.fixture(autouse=True)
def table(_in_a_scratch_folder):
    """A trend that turns at the end, with the rows out of order."""
    rng, days = np.random.default_rng(0), np.arange(100)
    t = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100), "x": rng.normal(size=100), "site": days % 4})
    t = t.assign(y=t.x - abs(days - 80) / 5 + rng.normal(0, 0.2, 100)).sample(frac=1, random_state=0)
    t.to_csv("t.csv", index=False)
    return t


def test_a_date_brings_a_score_on_the_latest_rows(cli, table):
    scores = cli(*FIT, "--model", "linear", "--json")["held_out"]
    X, late = table[["x", "site"]].assign(day=table.index), table.index >= 80
    expected = LinearRegression().fit(X[~late], table.y[~late]).score(X[late], table.y[late])
    assert (scores["latest"]["rows"], scores["latest"]["r2"]) == (20, approx(expected))
    assert scores["random"]["r2"] > 0.5 > expected
    assert not scores["random"]["used_for_tuning"]


def test_a_score_from_tuning_is_marked(cli):
    random, latest = cli(*FIT, "--max-degree", 1).stdout.splitlines()[-3:-1]
    assert random.endswith("(also used for tuning)")
    assert latest.startswith('the latest rows by "day"')
    assert "tuning" not in latest


def test_groups_are_held_out_and_are_no_predictor(cli, table):
    report = cli(*FIT, "--group", "SITE", "--drop", "day", "--model", "linear", "--json")
    predicted = cross_val_predict(LinearRegression(), table[["x"]], table.y, groups=table.site, cv=LeaveOneGroupOut())
    assert report["columns"] == {"x": "number"}
    assert report["held_out"]["group"]["r2"] == approx(r2_score(table.y, predicted))
    assert cli(*FIT, "--group", "site", "--feature", "site", "--json")["columns"] == {"site": "number"}


def test_time_steers_the_tuning(cli, table):
    cli(*FIT, "--time", "day", "--max-degree", 1, "-o", "m.json")
    X = table.drop(columns="y")
    expected = hingefit.MARSRegressorCV(1, cv=hingefit.TimeFolds()).fit(X, table.y, groups=table.day)
    assert hingefit.load("m.json").cv_results_["loss"] == approx(expected.cv_results_["loss"])


@pytest.mark.parametrize(
    "model", ["--select gcv", "--model bagged --max-degree 1", "--model simple", "--model polynomial"]
)
def test_time_with_each_model(cli, table, model):
    table.assign(day=table.day.where(table.index > 3)).to_csv("t.csv", index=False)
    report = cli(*FIT, "--time", "day", *model.split(), "--json")
    assert report["rows_left_out"] == {'no "day"': 4}
    score = report["held_out"]["time"]
    assert (score["rows"], score["folds"], score["used_for_tuning"]) == (80, 5, "simple" in model)
    assert score["r2"] < report["r2"]


@pytest.mark.parametrize("options", [(), ("--memory-limit", "1kB")])
def test_a_leak_is_named(cli, table, options):
    table.assign(rest=table.y - table.x).to_csv("t.csv", index=False)
    assert cli(*FIT, "--model", "linear", *options, "--json")["leaks"] == {"y": ["x", "rest"]}
    assert '"y" follows exactly from "x", "rest"' in cli(*FIT, "--model", "linear", *options).stderr


def test_compare_scores_as_fit_does(cli):
    found = cli("compare", "t.csv", "-t", "y", "--time", "day", "--json")
    models = {row.pop("model"): row for row in found["models"]}
    alone = cli(*FIT, "--time", "day", "--json")["held_out"]["time"]
    assert (found["rows"], found["held_out"], len(models)) == (100, "time", 9)
    assert models["tuned MARS"]["rmse"] == approx(alone["rmse"])
    assert models["mean"]["coverage"] is None


def test_compare_classes(cli, table):
    table.assign(y=table.x > 0).to_csv("t.csv", index=False)
    shown = cli("compare", "t.csv", "-t", "y", "--group", "site").stdout
    for words in 'whole groups of "site"', "log loss", "logistic regression", "100 held-out rows in 4 folds":
        assert words in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --time day --group site", "not both"),
        ("fit --time y", "both the target and the time"),
        ("fit --time site --categorical site", "needs dates or numbers"),
        ("fit --time day --memory-limit 1kB", "needs all rows in memory"),
        ("compare --loss poisson", "takes no --loss"),
        ("compare -t x", "takes one target"),
    ],
)
def test_refusals(cli, arguments, message):
    assert message in cli(*arguments.split(), "t.csv", "-t", "y", status=2).stderr


@pytest.mark.parametrize(("rows", "held_out", "folds"), [(100, 100, 10), (1000, 200, 1)])
def test_tuning_counts_each_held_out_row_once(cli, monkeypatch, rows, held_out, folds):
    monkeypatch.setattr(tuned, "ENOUGH", 200)
    pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), columns=["x", "y"]).to_csv("t.csv", index=False)
    score = cli(*FIT, "--json", "-o", "m.json")["held_out"]["random"]
    assert (score["rows"], score["folds"]) == (held_out, folds)
    assert f"on {held_out} rows (also used for tuning" in cli("show", "m.json").stdout


@pytest.mark.parametrize("model", ["mars", "bagged"])
def test_a_tiny_table_claims_no_held_out_score(cli, save, model):
    save("x,y\n1,2\n2,7\n3,1\n4,8\n")
    assert cli(*FIT, "--model", model, "--json", "-o", "m.json")["held_out"] == {}
    assert "held-out R²  unknown: too few rows (4)" in cli("show", "m.json").stdout
