"""Fitting works whatever the state of the cache, and from threads, forks and joblib."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from synthetic import friedman
from threadpoolctl import threadpool_info

from hingefit import MARSRegressor

CALLER = """
from callee import inner
from hingefit import progress
from hingefit.kernel import kernel

@kernel
def outer(x):
    return inner(x) + 1

progress.listener.compiling = lambda: print("compiling", end=" ")
print(outer(1))
"""


def write_callee(folder, factor):
    (folder / "callee.py").write_text(
        f"from hingefit.kernel import kernel\n@kernel\ndef inner(x):\n    return {factor} * x\n"
    )


def run(folder, **variables):
    (folder / "caller.py").exists() or (folder / "caller.py").write_text(CALLER)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")} | variables
    done = subprocess.run(
        [sys.executable, "-B", "caller.py"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert not done.stderr
    return done.stdout.split()


def test_the_cache_is_used_mended_and_follows_a_callee(tmp_path):
    write_callee(tmp_path, 2)
    assert run(tmp_path) == ["compiling", "compiling", "3"]
    assert run(tmp_path) == ["3"]
    for pattern in "*.nbc", "*.nbi":
        for file in tmp_path.rglob(pattern):
            file.write_bytes(file.read_bytes()[:40])
        assert run(tmp_path) == ["compiling", "compiling", "3"]
    assert run(tmp_path) == ["3"]
    write_callee(tmp_path, 50)
    assert run(tmp_path)[-1] == "51"


def test_no_writable_cache_folder(tmp_path):
    write_callee(tmp_path, 2)
    (blocked := tmp_path / "__pycache__").write_text("a file, so that no folder can be made here or below")
    assert run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))[-1] == "3"
    assert not list(tmp_path.rglob("*.nbi"))


def fit(_=None):
    X, y = friedman(20_000)
    return MARSRegressor(2).fit(X, y).predict(X[:50])


def test_concurrent_fits_agree_and_leave_blas_as_it_was():
    expected, before = fit(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(result, expected) for result in pool.map(fit, range(4)))
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_a_fork():
    expected = fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(fit).get(120), expected)


def test_under_joblib():
    X, y = friedman(20_000)
    fitted = joblib.Parallel(2)(joblib.delayed(MARSRegressor(2).fit)(X, y) for _ in range(2))
    assert all(np.array_equal(model.predict(X[:50]), fit()) for model in fitted)
