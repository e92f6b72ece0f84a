"""Whole processes, beside one that imports scikit-learn. Usage: python benchmarks/startup.py"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import Figures, best_seconds

FIT = ["-m", "hingefit", "fit", Path(__file__).parent.parent / "examples/cars.csv", "--target", "mpg"]


def run(arguments, **variables):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | variables)


def first_run():
    with tempfile.TemporaryDirectory() as empty:
        run(FIT, NUMBA_CACHE_DIR=empty)


if __name__ == "__main__":
    commands = [["-c", "import sklearn.linear_model"], ["-m", "hingefit", "--help"], FIT]
    peer, helping, warm, cold = best_seconds(*(partial(run, command) for command in commands), first_run)
    figures = Figures()
    for name, seconds, most in [("--help", helping, 0.25), ("a warm fit", warm, 3), ("the first fit ever", cold, 15)]:
        figures.show(f"{name} ({seconds:.2f} s) over the import ({peer:.2f} s)", seconds / peer, most=most)
    figures.finish()
