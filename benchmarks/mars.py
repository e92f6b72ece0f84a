"""MARS beside R's earth, warm and with default threads. Usage: python benchmarks/mars.py [CASE...]

Both get the same rows, and we get as many forward terms as earth built. Errors are on 100,000 new rows.
"""

import sys

import numpy as np
from common import Figures, best_seconds, friedman
from earth import earth
from scipy.special import expit
from sklearn.metrics import log_loss, mean_squared_error

from hingefit import MARSClassifier, MARSRegressor, MARSRegressorCV

# name: rows, columns, degree, earth's nk, and the least speed-up
CASES = {
    "200": (200, 10, 2, 21, 3),
    "1k": (1_000, 10, 2, 21, 8),
    "2k-weighted": (2_000, 10, 2, 21, 1000),
    "10k-additive": (10_000, 10, 1, 21, 10),
    "10k": (10_000, 10, 2, 41, 50),
    "100k-additive": (100_000, 10, 1, 21, 50),
    "100k": (100_000, 10, 2, 41, 300),
    "20k-wide": (20_000, 100, 2, 41, 120),
    "100k-classes": (100_000, 10, 2, 41, 50),
}


def measure(figures, name):
    rows, columns, degree, most, target = CASES[name]
    (X, y), (new, truth) = friedman(rows, columns, seed=5), friedman(100_000, columns, seed=6)
    rng, classes = np.random.default_rng(7), name.endswith("classes")
    weights = rng.uniform(0.5, 1.5, rows) if name.endswith("weighted") else None
    if classes:
        y, truth = (rng.random(len(values)) < expit((values - 14) / 2) for values in (y, truth))
    arguments = f"degree={degree}, nk={most}, thresh=0" + ", glm=list(family=binomial)" * classes
    peer = earth(
        X, y, new, arguments, () if weights is None else weights, 5 if rows <= 10_000 and weights is None else 1
    )
    model = (MARSClassifier if classes else MARSRegressor)(degree, peer.forward_terms, tol=0)
    (seconds,) = best_seconds(lambda: model.fit(X, y, sample_weight=weights))
    figures.show(
        f"{name}: speed-up ({seconds:.3g} s against {peer.fit_seconds:.3g} s)", peer.fit_seconds / seconds, target
    )
    error, ours = (log_loss, model.predict_proba(new)[:, 1]) if classes else (mean_squared_error, model.predict(new))
    most_error = 1 if classes else 1.03 if rows >= 10_000 else 1.2
    figures.show(
        f"{name}: {error.__name__} over earth's", error(truth, ours) / error(truth, peer.predicted), most=most_error
    )
    if name == "10k":
        figures.show("predict: speed-up", peer.predict_seconds / best_seconds(lambda: model.predict(new))[0], 15)
    if name == "100k":
        (seconds,) = best_seconds(lambda: MARSRegressorCV().fit(X, y))
        figures.show(
            f"MARSRegressorCV ({seconds:.3g} s) over that one earth fit", seconds / peer.fit_seconds, most=0.25
        )


if __name__ == "__main__":
    figures = Figures()
    for name in sys.argv[1:] or CASES:
        measure(figures, name)
    figures.finish()
