"""Runs R's earth as a peer. Needs `apt-get install r-cran-earth`."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Earth(NamedTuple):
    fit_seconds: float  # the best of the repeats, without R's start
    predict_seconds: float
    forward_terms: int
    predicted: np.ndarray


def earth(X, y, new, arguments, weights=(), repeats=1):
    """Fits with `arguments`, in R's own words, and predicts the rows `new`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"x": X, "y": y, "new": new, "w": weights}.items():
            np.asarray(values, float).T.tofile(Path(folder, name))
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, folder, str(X.shape[1]), str(repeats), arguments], check=True)
        out = np.fromfile(Path(folder, "out"))
    return Earth(out[0], out[1], int(out[2]), out[3:])
