"""Shortens the first run. Numba compiles on one core, so a second process compiles what a fit needs last."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from hingefit.data.threads import thread_count


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Fills the cache during the block. Whatever is not there in time, this process compiles as usual."""
    if thread_count(None) == 1:
        yield
        return
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__], stdin=nowhere, stdout=nowhere, stderr=nowhere
    ) as other:
        try:
            yield
        finally:
            other.kill()


def compile_later_kernels() -> None:
    """A fit of the constant alone needs pruning, the solve and prediction, but none of the search."""
    from hingefit.estimators.mars import MARSRegressor
    from hingefit.mars.ledger import compile_updates

    X = np.eye(3)
    model = MARSRegressor(max_terms=1).fit(X, X[0])
    model.transform(X)
    compile_updates()


if __name__ == "__main__":
    compile_later_kernels()
