"""Classification, losses, constraints and several targets, through fit, predict and score."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from sklearn import metrics

import hingefit
from hingefit.cli import terminal

QUICK = ("--feature", "a", "--feature", "b", "--select", "gcv", "-o", "m.json")
TINY = ("--memory-limit", "1kB")


@pytest.fixture(autouse=True)
def table(_in_a_scratch_folder):
    rng = np.random.default_rng(0)
    t = pd.DataFrame(rng.uniform(1, 3, (120, 4)).round(3), columns=["a", "b", "c", "years"])
    t["y"] = (4 * abs(t.a - 2) + t.b * t.c + rng.normal(0, 0.3, len(t))).round(3)
    t["claims"] = rng.poisson(t.years * np.exp(t.a))
    t["flag"] = t.a + rng.normal(0, 0.4, len(t)) > 2
    t["grade"] = np.array(["low", "mid", "top"])[pd.qcut(t.y, 3, labels=False)]
    t["code"] = np.where(t.flag, 10, 2)
    t.to_csv("t.csv", index=False)
    return t


def written(done):
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.mark.parametrize(("target", "options"), [("flag", ()), ("grade", ()), ("code", ("--classify",))])
def test_classification(cli, table, target, options):
    report = cli("fit", "t.csv", "-t", target, *QUICK, *options, "--json")
    y, found = table[target], written(cli("predict", "m.json", "t.csv"))
    classes = np.unique(y)
    assert list(found)[table.shape[1] :] == ["prediction", *(f"probability_{each}" for each in classes)]
    chances = found.filter(like="probability").to_numpy()
    assert chances == approx(hingefit.load("m.json").predict_proba(table[["a", "b"]]))
    assert (found.prediction == classes[chances.argmax(axis=1)]).all()
    share, accuracy = metrics.d2_log_loss_score(y, chances), np.mean(found.prediction == y)
    assert (report["rows"], report["r2"], report["columns"]) == (120, approx(share), {"a": "number", "b": "number"})
    expected = {"rows": 120, "r2": share, "log_loss": metrics.log_loss(y, chances), "accuracy": accuracy}
    assert cli("score", "m.json", "t.csv", "--json") == approx(expected)
    assert cli("fit", "t.csv", "-t", target, *QUICK, *options, *TINY, "--json")["r2"] == approx(share)


def test_score_names_a_class_that_is_new(cli, table):
    cli("fit", "t.csv", "-t", "grade", *QUICK)
    table.assign(grade=["odd", None, *table.grade[2:]]).to_csv("new.csv", index=False)
    done = cli("score", "m.json", "new.csv")
    assert '1 row with a class that the model does not have (first: "odd")' in done.stderr
    assert "Scored the 119 of 120" in done.stderr
    assert "classes are" in cli("score", "m.json", "t.csv", "-t", "flag", status=2).stderr


@pytest.mark.parametrize("options", [(), ("--classify",)])
@pytest.mark.parametrize("strays", [1, 30, 80])
def test_a_word_among_numbers_is_no_class(cli, table, options, strays):
    table.assign(code=["pending"] * strays + list(table.code[strays:])).to_csv("t.csv", index=False)
    assert '"pending" in line 2' in cli("fit", "t.csv", "-t", "code", *options, status=2).stderr


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("--quantile 0.8", {"loss": "quantile", "quantile": 0.8}),
        ("--loss huber --smooth", {"loss": "huber", "smooth": True}),
        ("--increasing B --decreasing a", {"monotonic_cst": {"b": 1, "a": -1}}),
        ("--force A --max-knots B=1", {"forced": ["a"], "max_knots": {"b": 1}}),
        ("--max-degree 2 --interact A,b", {"max_degree": 2, "interaction_cst": [["a", "b"], ["c"], ["years"]]}),
        ("--no-prune --min-span 9 --end-span 20", {"prune": False, "min_span": 9, "end_span": 20}),
        ("--penalty 0", {"penalty": 0}),
    ],
)
def test_options_reach_the_estimator(cli, table, options, parameters):
    X = table[["a", "b", "c", "years"]]
    cli(
        "fit", "t.csv", "-t", "y", *(f"--feature={name}" for name in X), "--tol=0.002", *options.split(), "-o", "m.json"
    )
    expected, found = hingefit.MARSRegressor(tol=0.002, **parameters).fit(X, table.y), hingefit.load("m.json")
    assert found.get_params() == expected.get_params()
    assert found.predict(X) == approx(expected.predict(X))


def test_an_exposure(cli, table, save):
    report = cli("fit", "t.csv", "-t", "claims", "--exposure", "Years", *QUICK, "--json")
    scores, predicted = cli("score", "m.json", "t.csv", "--json"), written(cli("predict", "m.json", "t.csv")).prediction
    assert report["r2"] == approx(metrics.r2_score(table.claims, predicted)) == scores["r2"]
    assert report["deviance_explained"] == approx(scores["deviance_explained"])
    found = written(cli("predict", "m.json", save("a,b,years\n2,2,1\n2,2,50\n2,2,-1\n2,2,\n", "new.csv")))
    assert found.prediction[1] == approx(50 * found.prediction[0])
    assert list(found.prediction.isna()) == list(found.remark.notna()) == [False, False, True, True]


@pytest.mark.parametrize("options", ["--select gcv", "--model linear", "--model linear --memory-limit 1kB"])
def test_several_targets(cli, table, options):
    report = cli("fit", "t.csv", "-t", "y", "-t", "claims", *QUICK[:4], *options.split(), "-o", "m.json", "--json")
    predicted = written(cli("predict", "m.json", "t.csv"))[["prediction_y", "prediction_claims"]]
    each = metrics.r2_score(table[["y", "claims"]], predicted, multioutput="raw_values")
    scores = cli("score", "m.json", "t.csv", "--json")
    assert report["r2"] == approx(each.mean()) == scores["r2"]
    assert [scores["targets"][name]["r2"] for name in report["target"]] == approx(each)


def test_a_repeated_warning_is_one_note(capsys):
    with terminal.watching():
        warnings.simplefilter("always")
        for _ in range(2):
            warnings.warn("No convergence.", stacklevel=1)
    assert capsys.readouterr().err == "Warning: No convergence.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-t grade --model linear", "only --model mars"),
        ("-t grade --loss huber", "--loss does not apply to a classifier"),
        ("-t grade --increasing a", "--increasing or --decreasing is not supported"),
        ("-t grade -t y", "takes one target"),
        ("-t y --classify", "continuous"),
        ("-t y --model linear --exposure years", "--exposure does not apply"),
        ("-t y --model bagged --no-prune", "--no-prune does not apply"),
        ("-t y --penalty 3 --select cv", "--select does not apply to --model mars with --penalty"),
        ("-t y --loss gamma --exposure years", "goes with --loss poisson"),
        ("-t y -t claims --increasing a", "Several targets"),
        ("-t y --increasing a --decreasing A", "Both --increasing and --decreasing"),
        ("-t y --force yeers", 'Did you mean "years"'),
        ("-t y --max-knots a", "such as age=1"),
        ("-t y --interact a", "two or more columns"),
    ],
)
def test_refusals(cli, arguments, message):
    assert message in cli("fit", "t.csv", *arguments.split(), status=2).stderr
