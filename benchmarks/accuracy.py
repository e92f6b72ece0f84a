"""Held-out RMSE as a ratio to R's earth with its defaults. Usage: python benchmarks/accuracy.py FOLDER [MODEL...]

Each CSV in the folder is a table whose last column is the target. There are five folds, drawn three times below 2,000
rows. earth takes no text or gaps, so it gets dummies, and medians with an indicator.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from earth import earth

from hingefit import BaggedMARSRegressor, MARSRegressor, MARSRegressorCV

MODELS = {
    "plain": MARSRegressor(),
    "degree2": MARSRegressor(2),
    "cv": MARSRegressorCV(),
    "bagged": BaggedMARSRegressor(),
}


def for_earth(X):
    parts = []
    for _, column in X.items():
        numeric = column.dtype.kind in "if"
        parts += (
            [column.fillna(column.median()), column.isna()]
            if numeric
            else [pd.get_dummies(column.fillna("<missing>"), drop_first=True)]
        )
    table = pd.concat(parts, axis=1).to_numpy(float)
    return table[:, np.ptp(table, axis=0) > 0]


def ratios(path, names):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    X, y, plain = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(), for_earth(table.iloc[:, :-1])
    deals = [np.random.RandomState(seed).permutation(len(y)) % 5 for seed in range(3 if len(y) < 2000 else 1)]
    errors = []
    for test in (deal == fold for deal in deals for fold in range(5)):
        predicted = {name: MODELS[name].fit(X[~test], y[~test]).predict(X[test]) for name in names}
        predicted["earth"] = earth(plain[~test], y[~test], plain[test], "degree=1").predicted
        errors.append({name: np.mean((values - y[test]) ** 2) for name, values in predicted.items()})
    rmse = np.sqrt(pd.DataFrame(errors).mean())
    return rmse[names] / rmse["earth"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # of levels that a training fold lacks
    found = pd.DataFrame(
        {path.stem: ratios(path, sys.argv[2:] or list(MODELS)) for path in sorted(Path(sys.argv[1]).glob("*.csv"))}
    )
    print(found.assign(**{"geometric mean": np.exp(np.log(found).mean(axis=1))}).T.round(3).to_string())
