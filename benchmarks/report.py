"""A report beside the default fit, on Friedman's first function. Usage: python benchmarks/report.py [ROWS]

The report's time includes its resampling and its pictures. A small fit and report come first, so that neither imports
nor compilation are timed. `--coverage` instead counts how often the 90% intervals hold a known truth.
"""

import sys
import time

import numpy as np
from common import Figures
from sklearn.datasets import make_friedman1

from hingefit import MARSRegressor, MARSRegressorCV

MOST_FITS, MOST_MB = 3.0, 3.0
TABLES = 60


def cost(figures: Figures, rows: int) -> None:
    X, y = make_friedman1(500, noise=1, random_state=0)
    MARSRegressorCV().fit(X, y).report(X, y, resamples=5)
    X, y = make_friedman1(rows, noise=1, random_state=0)
    start = time.perf_counter()
    model = MARSRegressorCV().fit(X, y)
    fitted = time.perf_counter()
    explanation = model.explain(X, y)
    resampled = time.perf_counter()
    size = len(explanation.report().encode())
    end = time.perf_counter()
    print(f"{rows:,} rows: fit {fitted - start:.2f} s, {len(model.terms_)} terms")
    print(f"{len(explanation.bootstrap.models)} resamples {resampled - fitted:.2f} s, page {end - resampled:.2f} s")
    figures.show("report over the default fit", (end - fitted) / (fitted - start), most=MOST_FITS)
    figures.show("MB of the report", size / 1e6, most=MOST_MB)


def coverage(estimator, rows: int) -> None:
    """The truth is a kink at 6 in one column, a sine in another and nothing in a third, with noise of variance one."""
    shapes = [lambda x: 6 - abs(x - 6), lambda x: np.sin(x / 1.5)]
    held = []
    for seed in range(TABLES):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0, 10, (rows, 3))
        y = shapes[0](X[:, 0]) + shapes[1](X[:, 1]) + rng.normal(size=rows)
        explanation, found = estimator.fit(X, y).explain(X, y, resamples=20), []
        for j, shape in enumerate(shapes):
            curve = explanation.effect(j)
            truth = shape(curve["value"]) - shape(X[:, j]).mean()
            found.append(np.mean((curve["low"] <= truth) & (truth <= curve["high"])))
        knots, slopes = explanation.knots(), explanation.slopes()
        knot = np.where(knots["column"] == "x0", abs(knots["knot"] - 6), np.inf).argmin()
        first = np.argmax(slopes["column"] == "x0")
        found += [knots["low"][knot] <= 6 <= knots["high"][knot], slopes["low"][first] <= 1 <= slopes["high"][first]]
        held.append(found)
    shares = zip(["kinked curve", "smooth curve", "knot", "slope"], np.mean(held, axis=0), strict=True)
    print(f"{type(estimator).__name__}, {rows:,} rows:", ", ".join(f"{name} {share:.0%}" for name, share in shares))


if __name__ == "__main__":
    if "--coverage" in sys.argv:
        coverage(MARSRegressor(), 300)
        coverage(MARSRegressorCV(max_degree=1), 300)
        coverage(MARSRegressorCV(max_degree=1), 12_000)
    else:
        figures = Figures()
        cost(figures, int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
        figures.finish()
