"""Least squares against scikit-learn and polars-ds, as ratios in one run, and the extra memory of a large fit.

Usage: python benchmarks/least_squares.py
Needs pandas, polars and polars-ds, and an otherwise idle machine. Exits with 1 if a target is missed.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from common import Figures, best_seconds
from polars_ds.linear_models import LR
from sklearn.linear_model import LinearRegression

from hingefit import MultipleLinearRegression

# rows, columns, and the least speed-up over scikit-learn and over polars-ds
CASES = [(500, 13, 2, None), (100_000, 20, 6, 1.2), (1_000_000, 20, 8, 2), (1_000_000, 100, 10, 2)]
FRAME_COST, EXTRA_MEMORY = 1.3, 0.1


def ratio(first, second, seconds=2.0):
    """The best time of `first` over that of `second`. They take turns, so that both meet the same machine."""
    best, rounds, end = [np.inf, np.inf], 0, time.perf_counter() + seconds
    while rounds < 2 or time.perf_counter() < end:
        rounds += 1
        for k, work in enumerate((first, second)):
            time.sleep(0.2)  # lets the other's idle threads stop spinning
            turn = time.perf_counter() + 0.1
            while (start := time.perf_counter()) < turn:
                work()
                best[k] = min(best[k], time.perf_counter() - start)
    return best[0] / best[1]


def extra_memory(work):
    """The peak in bytes of what NumPy and Python allocate. The kernels allocate only arrays as long as a row."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(rows, columns, over_sklearn, over_polars):
    """Yields each figure's name, value and least or greatest allowed value."""
    rng = np.random.default_rng(0)
    X = rng.normal(5, 2, (rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    model, peer = MultipleLinearRegression(), LinearRegression()
    fit = partial(model.fit, X, y)
    yield "speed over scikit-learn", ratio(partial(peer.fit, X, y), fit), over_sklearn
    yield "speed over polars-ds", ratio(partial(LR(has_bias=True).fit, X, y), fit), over_polars
    one_row = ratio(partial(peer.predict, X[:1]), partial(model.predict, X[:1]), 0)
    yield "one-row predict, speed over scikit-learn", one_row, 1
    if rows >= 100_000:
        by_name = {str(j): column.copy() for j, column in enumerate(X.T)}
        tables = {"pandas": pd.DataFrame(by_name), "Polars": pl.DataFrame(by_name), "PyArrow": pa.table(by_name)}
        named = MultipleLinearRegression()
        works = {"fit": (fit, partial(named.fit, y=y)), "predict": (partial(model.predict, X), named.predict)}
        for what, (on_array, on_table) in works.items():
            array, *others = best_seconds(on_array, *(partial(on_table, table) for table in tables.values()))
            for name, seconds in zip(tables, others, strict=True):
                yield f"{what} on {name} over an array", seconds / array, None, FRAME_COST
    if X.size >= 10**8:
        yield "extra memory over the input", extra_memory(fit) / X.nbytes, None, EXTRA_MEMORY


if __name__ == "__main__":
    figures = Figures()
    for case in CASES:
        for name, *figure in measure(*case):
            figures.show(f"{case[0]:,} x {case[1]}: {name}", *figure)
    figures.finish()
