"""The forward pass: adds the best candidate until one of six rules says to stop."""

import math
from collections.abc import Callable
from typing import NamedTuple

from hingefit import progress
from hingefit.mars.cost import parameters
from hingefit.mars.problem import Problem
from hingefit.mars.search import Search
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import RSS_FLOOR, Span
from hingefit.model.record import Addition, StopReason
from hingefit.model.terms import Levels, Power, Term

DEFAULT_TOL = 0.001
WORTHWHILE = 0.01  # by default a step that removes this share of the remaining RSS is taken, whatever its gain in R²
PATIENCE = 5  # steps without a better GCV
# New weights cost about a whole forward pass, so they wait until the fit and the model have both changed this much.
STALE_GAIN, STALE_GROWTH = 0.02, 0.2


class Growth(NamedTuple):
    terms: list[Term]  # independent, in the order that they came
    trace: tuple[Addition, ...]
    reason: StopReason


def starting_terms(space: Space, settings: Settings) -> list[Term]:
    """The constant and the forced columns, which pruning never drops."""
    terms: list[Term] = [()]
    for j in settings.forced:
        column = space.columns[j]
        if column.kind == "category":
            terms += [(Levels(j, (code,)),) for code in range(len(column.levels)) if code != column.fill]
        else:
            terms.append((Power(j, column.fill or 0.0),))
    return terms


def count_fixed(terms: list[Term], space: Space, settings: Settings) -> int:
    """How many of the terms are starting terms. They come first."""
    return len(set(starting_terms(space, settings)).intersection(terms))


def grow(space: Space, settings: Settings, pose: Callable[[list[Term]], Problem], reweigh: bool) -> tuple[Growth, Span]:
    """`pose` gives the least-squares problem for some terms. With `reweigh` it is asked again as they grow.

    The span is under the last weights.
    """
    terms = starting_terms(space, settings)
    search = Search(space, settings, pose(terms), terms)
    judge, trace = Judge(settings, search.problem.n, search.problem.tss - search.span.rss), []
    size_then, rss_then = search.rank, search.span.rss
    while not (reason := judge.before(search.rank, rss := search.span.rss)):
        if reweigh and rss < rss_then * (1 - STALE_GAIN) and search.rank >= size_then * (1 + STALE_GROWTH):
            search = Search(space, settings, pose(search.independent()), search.terms)
            size_then, rss_then = search.rank, search.span.rss
            continue
        step = search.propose()
        if not step or (reason := judge.on(step.gain, rss)):
            search.reject()
            break
        judge.idle = judge.idle + 1 if settings.idle_steps and search.is_noise(step.gain, rss) else 0
        search.accept(step)
        r2 = judge.after(step.gain, rss, search.rank, sum(search.costs.values()))
        trace.append(Addition(tuple(step.terms[: step.independent]), search.rank, r2))
        progress.listener.advance("Adding terms", search.rank, settings.max_terms)
    return Growth(search.independent(), tuple(trace), reason or "numerical"), search.span


class Judge:
    """The stopping rules. It keeps only ratios and sums of gains, which carry over when the weights change."""

    def __init__(self, settings: Settings, n: float, explained: float) -> None:
        self.settings, self.n, self.explained = settings, n, explained
        self.strict, self.tol = settings.tol is not None, DEFAULT_TOL if settings.tol is None else settings.tol
        self.log_rss, self.best = 0.0, math.inf
        self.stale = self.idle = 0  # the last steps that did not improve GCV, and that gained no more than noise would

    def before(self, size: int, rss: float) -> StopReason | None:
        total = rss + self.explained
        if total > 0 < self.tol and rss <= total * (self.tol if self.strict else RSS_FLOOR):
            return "r2"
        if rss <= RSS_FLOOR * total:
            return "numerical"
        if size >= self.settings.max_terms:
            return "max_terms"
        if self.stale >= PATIENCE and self.settings.penalty >= 0:
            return "gcv"
        return "noise" if self.idle == self.settings.idle_steps else None

    def on(self, gain: float, rss: float) -> StopReason | None:
        """Whether a step is too small to take."""
        least = self.tol * (rss + self.explained)
        if gain >= least or (not self.strict and gain >= WORTHWHILE * rss):
            return None
        return "r2" if rss <= least else "tol"

    def after(self, gain: float, rss: float, size: int, extra: float) -> float:
        """Notes a step, and returns the R² that it reached."""
        left, room = max(rss - gain, RSS_FLOOR * rss), 1 - parameters(size, extra, self.settings.penalty) / self.n
        self.explained += gain
        self.log_rss += math.log(left / rss)
        log_gcv = self.log_rss - 2 * math.log(room) if room > 0 else math.inf
        self.best, self.stale = (log_gcv, 0) if log_gcv < self.best else (self.best, self.stale + 1)
        return self.explained / (self.explained + left)
