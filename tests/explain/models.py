"""One fitted model of each kind, on a table with numbers, a gap, a category and a date."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hingefit import (
    BaggedMARSRegressor,
    MARSClassifier,
    MARSClassifierCV,
    MARSRegressor,
    MARSRegressorCV,
    MultipleLinearRegression,
    PolynomialRegression,
    PolynomialRegressionCV,
)


class Case(NamedTuple):
    estimator: Any
    X: Any
    y: Any
    w: Any = None


def table(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": rng.uniform(0, 10, rows),
            "age": rng.uniform(20, 60, rows),
            "site": rng.choice(["east", "north", "west"], rows, p=[0.5, 0.3, 0.2]),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "hours": rng.uniform(1, 4, rows),
        }
    )
    days, bend = (X.day - pd.Timestamp("2021-01-01")).dt.days, np.maximum(X.dose - 4, 0)
    mean = bend * (X.age - 10) / 30 + 2 * (X.site == "west") + abs(days) / 150
    return X, mean - mean.mean(), rng


@cache
def case(name):
    X, mean, rng = table()
    y, w = (mean + rng.normal(0, 0.3, len(X))).rename("y"), None
    whole, gappy = X, X.assign(age=X.age.mask(rng.random(len(X)) < 0.15))
    shifted = y + 3 * gappy.age.isna()
    counts = pd.Series(rng.poisson(X.hours * np.exp(1 + mean / 3)), name="y")
    three = pd.cut(y, [-99, -1, 1, 99], labels=["low", "mid", "high"]).astype(str)
    both = pd.DataFrame({"y": y, "z": 1000 * X.dose + rng.normal(0, 300, len(X))})
    estimator, X, y = {
        "additive": (MARSRegressor(), gappy, shifted),
        "interacting": (MARSRegressor(2), gappy, shifted),
        "held": (MARSRegressor(extrapolation="hold"), whole, y),
        "smooth": (MARSRegressor(2, smooth=True), whole, y),
        "tuned": (MARSRegressorCV(2, 15, cv=3), gappy, shifted),
        "gcv": (MARSRegressorCV(2, 15, cv="gcv"), whole, y),
        "bagged": (BaggedMARSRegressor(8, max_degree=2, max_terms=15, cv=2), gappy, shifted),
        "poisson": (MARSRegressor(2, 11, loss="poisson", exposure="hours"), whole, counts),
        "gamma": (MARSRegressor(1, 11, loss="gamma"), whole, np.exp(y / 3)),
        "huber": (MARSRegressor(1, 11, loss="huber"), whole, y),
        "quantile": (MARSRegressor(1, 11, loss="quantile", quantile=0.8), whole, y),
        "binary": (MARSClassifierCV(2, 11, cv=2), gappy, y > 0),
        "classes": (MARSClassifier(2, 11), whole, three),
        "targets": (MARSRegressor(2), whole, both),
        "weighted": (MARSRegressor(), whole, y),
        "counted": (MARSRegressor(weight_kind="frequency"), whole, y),
        "linear": (MultipleLinearRegression(), whole, both),
        "origin": (MultipleLinearRegression(fit_intercept=False), whole, y),
        "polynomial": (PolynomialRegression(2, interactions=True), whole, y),
        "searched": (PolynomialRegressionCV(3), whole, y),
    }[name]
    if name in ("weighted", "counted", "origin"):
        w = rng.integers(0, 4, len(X)).astype(float)
    return Case(estimator.fit(X, y, sample_weight=w), X, y, w)


@cache
def explained(name):
    estimator, *data = case(name)
    return estimator.explain(*data, resamples=5)


MARS = ["additive", "interacting", "held", "smooth", "tuned", "gcv", "bagged", "poisson", "gamma", "huber"]
MARS += ["quantile", "binary", "classes", "targets", "weighted", "counted"]
ALL = [*MARS, "linear", "origin", "polynomial", "searched"]


def on_the_link(estimator, X):
    """The prediction before the link, by the public methods."""
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(X)
    return np.log(estimator.predict(X)) if estimator.model_.link == "log" else estimator.predict(X)


def kinked(rows=600, seed=0, noise=0.5):
    """y rises with slope 1 up to x0 = 6, and then falls with slope 1. x1 is noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 10, (rows, 2))
    return X, 6 - abs(X[:, 0] - 6) + rng.normal(0, noise, rows)
