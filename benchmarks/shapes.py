"""How MARS's time and memory vary with the table. Usage: python benchmarks/shapes.py [frames|growth|memory|odd ...]"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from common import Figures, best_seconds, friedman, in_new_process, peak_bytes
from sklearn.linear_model import LinearRegression

from hingefit import MARSRegressor


def fit(X, y, **settings):
    return MARSRegressor(**{"max_degree": 2, "max_terms": 31, "tol": 0} | settings).fit(X, y)


def frames(figures):
    for rows in 100_000, 1_000_000:
        X, y = friedman(rows)
        tables = {"array": X, "pandas": pd.DataFrame(X).rename(columns=str), "Polars": pl.DataFrame(X)}
        fits = [partial(fit, table, y) for table in tables.values()]
        predictions = [partial(fit(table, y).predict, table) for table in tables.values()]
        for what, works in ("fit", fits), ("predict", predictions):
            array, *others = best_seconds(*works)
            for name, seconds in zip(list(tables)[1:], others, strict=True):
                figures.show(f"{rows:,} rows: {what} on {name} over an array", seconds / array, most=1.3)
    ours, peer = best_seconds(partial(fit(X, y).predict, X[:1]), partial(LinearRegression().fit(X, y).predict, X[:1]))
    figures.show(f"one row ({ours * 1e6:.0f} µs) over scikit-learn's LinearRegression", ours / peer, most=1)


def growth(figures):
    small, large = friedman(100_000), friedman(1_000_000)
    few, many, alone = best_seconds(
        partial(fit, *small), partial(fit, *large), partial(fit, *large, n_jobs=1), budget=10
    )
    figures.show(f"time of 1,000,000 rows ({many:.2f} s) over 100,000", many / few, most=12)
    figures.show("speed of two threads over one, at 1,000,000 rows", alone / many, 1.7)


def extra_bytes(rows, columns, terms):
    """The rise in peak resident size over the input, once the kernels are loaded."""
    fit(*friedman(3000))
    fit(*friedman(300))
    before = peak_bytes()
    X, y = friedman(rows, columns)
    if columns > 10:  # every column matters, so that the search spends its whole budget
        y += 10 * np.abs(X - 0.5) @ (0.99 ** np.arange(columns))
    model = fit(X, y, max_terms=terms)
    return peak_bytes() - before - X.nbytes - y.nbytes, X.nbytes + y.nbytes, model.record_.forward[-1].size


def memory(figures):
    (few, *_), (many, size, _) = (in_new_process(extra_bytes, rows, 10, 31) for rows in (500_000, 5_000_000))
    figures.show("extra memory over the input, at 5,000,000 x 10", many / size, most=1.5)
    figures.show("extra memory of 5,000,000 rows over 500,000", many / few, most=12)
    extra, _, terms = in_new_process(extra_bytes, 5000, 1000, 200)
    figures.show(f"extra GB at 5,000 x 1,000, with {terms} terms", extra / 1e9, most=2)


def odd(figures):
    """Each beside a plain table of 100,000 x 10, by time per cell."""
    (X, y), rng = friedman(100_000), np.random.default_rng(0)
    levels = pd.DataFrame({str(j): np.char.add("level ", (X[:, j] * 20).astype(int).astype(str)) for j in range(10)})
    cases = {
        "50 rows": (*friedman(50), {}),
        "5,000,000 rows": (*friedman(5_000_000), {}),
        "1,000 columns, 5,000 rows": (*friedman(5000, 1000), {}),
        "all text, 20 levels": (levels, y, {}),
        "80% gaps": (np.where(rng.random(X.shape) < 0.8, np.nan, X), y, {}),
        "heavy ties": (np.round(X**4 * 3), y, {}),
        "degree 3": (X, y, {"max_degree": 3}),
    }
    plain = best_seconds(partial(fit, X, y))[0] / X.size
    for name, (table, target, settings) in cases.items():
        (seconds,) = best_seconds(partial(fit, table, target, **settings), budget=0.5)
        figures.show(f"{name} ({seconds:.3g} s): time per cell over the plain table's", seconds / table.size / plain)


if __name__ == "__main__":
    figures = Figures()
    for part in [globals()[name] for name in sys.argv[1:]] or [frames, growth, memory, odd]:
        part(figures)
    figures.finish()
