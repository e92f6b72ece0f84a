"""What the benchmarks share: a table to fit, clocks, and lines of figures beside their targets."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np


def friedman(rows, columns=10, seed=0):
    """Friedman's first function of five uniform columns, with unit noise. Further columns are idle."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns))
    y = rng.normal(size=rows)
    y += 10 * np.sin(np.pi * X[:, 0] * X[:, 1])
    y += 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, y


def best_seconds(*works, budget=2.0):
    """The least time of each. They take turns for at least two rounds, so that all meet the same machine."""
    best, rounds, end = [np.inf] * len(works), 0, time.perf_counter() + budget
    while rounds < 2 or time.perf_counter() < end:
        rounds += 1
        for k, work in enumerate(works):
            start = time.perf_counter()
            work()
            best[k] = min(best[k], time.perf_counter() - start)
    return best


def in_new_process(work, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *args).result()


def peak_bytes():
    """The process's peak resident size, on Linux. `getrusage` would start from the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


class Figures:
    """Prints each figure with its target. `finish` exits with 1 if any was missed."""

    def __init__(self):
        self.missed = False

    def show(self, name, value, least=None, most=None):
        holds = (least is None or value >= least) and (most is None or value <= most)
        target = f"at least {least:g}" if least is not None else f"at most {most:g}" if most is not None else ""
        print(f"{name:<72}{value:10.4g}  {target}{'' if holds else '  MISSED'}", flush=True)
        self.missed |= not holds

    def finish(self):
        raise SystemExit(self.missed)
