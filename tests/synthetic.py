"""Data with known answers, and term values computed the slow, plain way."""

import numpy as np

from hingefit.model.terms import Gap, Hinge, Levels, Power


def hinge(values):
    return np.maximum(values, 0)


def friedman(rows, columns=6, seed=0, noise=1.0):
    """Friedman's first test function (1991): one interaction, a parabola, two lines, and idle columns."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns))
    signal = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, signal + noise * rng.normal(size=rows)


def term_values(term, x, fills):
    """One term on the (columns, rows) array `x`."""
    product = np.ones(x.shape[1])
    for factor in term:
        gap = np.isnan(x[factor.column])
        values = np.where(gap, fills[factor.column], x[factor.column])
        match factor:
            case Hinge():
                product *= hinge(factor.sign * (values - factor.knot))
            case Power():
                product *= ((values - factor.centre) * factor.scale) ** factor.power
            case Levels():
                product *= np.isin(values, factor.codes)
            case Gap():
                product *= gap
    return product


def rss(columns, y, w):
    """Of the weighted least-squares fit of the (outputs, rows) array `y` on a list of columns."""
    design, target = np.column_stack(columns) * np.sqrt(w)[:, None], (y * np.sqrt(w)).T
    return np.sum((target - design @ np.linalg.lstsq(design, target, rcond=1e-10)[0]) ** 2)
