"""`export` on real fits, against the estimators' own predictions."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from export import consumers
from sklearn.exceptions import NotFittedError

import hingefit

RUNNERS = [consumers.in_python, consumers.in_duckdb, consumers.in_sqlite, consumers.in_onnx]


@pytest.fixture(scope="module")
def cars():
    table = pd.read_csv(Path(__file__).parents[2] / "examples" / "cars.csv").dropna(subset="mpg")
    table["built"] = pd.Timestamp("1970-01-01") + pd.to_timedelta(np.arange(len(table)) * 11, "D")
    return table[["weight", "horsepower", "origin", "built"]], table["mpg"]


def records(X):
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    return [row | {"built": row["built"].to_pydatetime()} for row in rows]


def and_beyond(X):
    """Some of the rows, with every third far outside the training range."""
    X = X[::15].reset_index(drop=True)
    stretch = np.resize([1, 1, 3], len(X))
    return X.assign(weight=X.weight * stretch, horsepower=X.horsepower / stretch**2)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("consumer", RUNNERS)
def test_mars(cars, consumer):
    X, y = cars
    fit = hingefit.MARSRegressor(max_degree=2).fit(X, y)
    new = and_beyond(X)
    new.loc[:3, "origin"], new.loc[3:6, "horsepower"] = "Mars", np.nan
    consumers.assert_same(consumer(fit.model_, records(new), None), fit.predict(new)[:, None].tolist(), ())


@pytest.mark.parametrize("consumer", RUNNERS)
def test_polynomial_with_intervals(cars, consumer):
    X = cars[0].dropna()
    fit, new = hingefit.PolynomialRegression(degree=3).fit(X, cars[1][X.index]), and_beyond(X)
    wanted = np.column_stack([fit.predict(new), fit.predict_interval(new, 0.8)]).tolist()
    found = consumer(fit.model_, records(new) + records(X[:1].assign(weight=np.nan)), 0.8)
    consumers.assert_same(found, [*wanted, None], ())


@pytest.mark.parametrize("kind", ["MARSRegressorCV", "BaggedMARSRegressor"])
def test_conformal_intervals(cars, kind):
    fit, new = getattr(hingefit, kind)().fit(*cars), and_beyond(cars[0])
    wanted = np.column_stack([fit.predict(new), fit.predict_interval(new, 0.9)]).tolist()
    for consumer in RUNNERS:
        consumers.assert_same(consumer(fit.model_, records(new), 0.9), wanted, ())


@pytest.mark.parametrize("edges", [[25], [18, 28]])
def test_classifier(cars, edges):
    classes = np.array(["low", "mid", "high"])[np.digitize(cars[1], edges)]
    fit, new = hingefit.MARSClassifier(max_degree=2).fit(cars[0], classes), and_beyond(cars[0])
    wanted = [[best, *shares] for best, shares in zip(fit.predict(new), fit.predict_proba(new), strict=True)]
    for consumer in RUNNERS:
        consumers.assert_same(consumer(fit.model_, records(new), None), wanted, fit.model_.classes)


@pytest.fixture
def line():
    return hingefit.MultipleLinearRegression().fit(pd.DataFrame({"é": [0, 1, 2, 4]}), [1, 3, 4, 9])


def test_files_hold_what_is_returned(line, tmp_path):
    assert line.export("c", tmp_path / "m.c", interval=0.9) == (tmp_path / "m.c").read_text(encoding="utf-8")
    assert line.export("excel", tmp_path / "m.xlsx") == (tmp_path / "m.xlsx").read_bytes()


def test_a_refusal_leaves_the_file_alone(line, tmp_path):
    (path := tmp_path / "m.sql").write_text("old")
    with pytest.raises(hingefit.InputError, match="between 0 and 1"):
        line.export("sql", path, interval=90)
    assert path.read_text() == "old"


def test_unfitted():
    with pytest.raises(NotFittedError):
        hingefit.MultipleLinearRegression().export("python")


def test_estimators_import_no_printer():
    code = "import sys, hingefit.estimators.base; assert not {'hingefit.export', 'sqlglot', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
