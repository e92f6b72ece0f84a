"""MARS under any loss or with monotone columns: least-squares steps on a problem that is reweighted as the fit moves."""

from dataclasses import replace

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.rows import Shard
from hingefit.linear.gram import gram
from hingefit.linear.losses import Loss, Quantile
from hingefit.linear.penalised import nested_solutions, variances
from hingefit.linear.reweight import Fit, minimise, rescaled, working
from hingefit.mars.cost import set_costs
from hingefit.mars.forward import Growth, grow
from hingefit.mars.path import Path
from hingefit.mars.problem import Problem, pose
from hingefit.mars.prune import drop_order
from hingefit.mars.settings import Settings
from hingefit.mars.shape import slope_bounds
from hingefit.mars.space import Space
from hingefit.mars.span import Span
from hingefit.mars.squared import count_fixed
from hingefit.model.basis import flatten
from hingefit.model.terms import Term

# Of the mean curvature. Rows that are fitted to near certainty would otherwise promise gains that no step can deliver.
CURVATURE_FLOOR = 0.1
TRIAL_SLACK, FINAL_SLACK = 1.0, 1e-10  # in dispersions; the last Newton step is taken on trust, and squares the error
LEAST_SCALE = 1e-6  # of the target's spread, for a fit that is exact on most rows
SIZES_APART = 8  # pruning refits after dropping about one term in this many


class Reweighted:
    """The same steps as `Squared`. The ridge `alpha` applies throughout, which keeps separable classes finite."""

    def __init__(self, space: Space, settings: Settings, loss: Loss, alpha: float) -> None:
        self.space, self.settings, self.loss, self.alpha = space, settings, loss, alpha
        self.problem = pose(space.rows)
        self._variances: dict[Term, float] = {}
        constant = loss.start(self.problem.centre)[None]
        if loss.robust:
            target = space.rows.map(_target_as_column).tallies(1, 1024)[0]
            constant = np.array([[target.quantile(loss.share if isinstance(loss, Quantile) else 0.5)]])
            self.loss = rescaled(space.rows, flatten([()], space.columns), loss, constant, 1e-100)
        self._least_scale = LEAST_SCALE * self.loss.scale
        self.constant, self._latest = constant, {(): constant[0]}

    def grow(self) -> Growth:
        return grow(self.space, self.settings, lambda terms: self.linearised(terms, self._settle(terms)), reweigh=True)

    def prune(self, terms: list[Term], span: Span | None = None) -> Path:
        """Ranks the terms by the working problem, drops a few, refits, and ranks again."""
        fit, n, total = self._settle(terms), self.problem.n, self._fit([()], self.constant, TRIAL_SLACK).deviance
        dispersion = self.loss.dispersion or fit.dispersion * n / max(n - len(terms), 1)
        dropped: list[Term] = []
        fits: list[tuple[list[Term], Fit]] = []
        while True:
            fits.append((terms, fit))
            if len(terms) <= (fixed := count_fixed(terms, self.space, self.settings)):
                break
            ranked, rises, start = self._rank(terms, fit, fixed)
            # Terms that are plainly useless go at once, up to the size that GCV would choose.
            charges = (
                (2 + max(self.settings.penalty, 0)) * dispersion * fit.coef.shape[1] ** 0.5 * np.arange(len(rises))
            )
            size = fixed + int(np.argmin((rises + charges)[fixed - 1 :]))
            size = size if size < len(ranked) else max(fixed, len(terms) - 1 - len(terms) // SIZES_APART)
            size = max(
                size, len(terms) * 2 // 3, *[most for most in [self.settings.max_kept or 0] if most < len(terms)]
            )
            dropped, terms = (
                [term for term in ranked + terms if term not in ranked[:size] + dropped] + dropped,
                ranked[:size],
            )
            fit = self._fit(terms, start(size), TRIAL_SLACK)
        return self._path(list(dict.fromkeys(terms + dropped)), fits[::-1], total, dispersion)

    def trial(self, terms: list[Term], start: Floats | None = None) -> Fit:
        fit = self._fit(terms, start, TRIAL_SLACK)
        return fit._replace(deviance=fit.deviance + fit.shrinkage)

    def linearised(self, terms: list[Term], fit: Fit) -> Problem:
        """The problem whose least-squares fit is the next step from `fit`."""
        floor = fit.curvature / self.problem.weight * (1 if self.loss.robust else CURVATURE_FLOOR)
        rows = self.space.rows.map(working, flatten(terms, self.space.columns), self.loss, fit.coef, floor)
        return pose(rows.keep(), balance=False)

    def finish(self, terms: list[Term], alpha: float, start: Floats | None = None) -> tuple[Fit, float]:
        fit, loss = self._settle(terms, start), self.loss
        if isinstance(loss, Quantile):
            for sharper in (3, 9, 27, 81):
                self.loss = replace(loss, rounding=loss.rounding / sharper)
                fit = self._fit(terms, fit.coef, 1e-2)
        else:
            fit = self._fit(terms, fit.coef, FINAL_SLACK)
        total, self.loss = self._fit([()], self.constant, 1e-6).deviance, loss
        return fit, 1 - fit.deviance / total if self.problem.tss and total else np.nan

    def _settle(self, terms: list[Term], start: Floats | None = None) -> Fit:
        """Fits, and for a robust loss fits again until the residuals' scale stops shrinking."""
        fit = self._fit(terms, start, TRIAL_SLACK)
        for _ in range(10 * self.loss.robust):
            before, basis = self.loss.scale, flatten(terms, self.space.columns)
            self.loss = rescaled(self.space.rows, basis, self.loss, fit.coef, self._least_scale)
            fit = self._fit(terms, fit.coef, TRIAL_SLACK)
            if self.loss.scale > 0.9 * before:
                break
        self._latest = dict(zip(terms, fit.coef, strict=True))
        return fit

    def _fit(self, terms: list[Term], start: Floats | None, slack: float) -> Fit:
        basis = flatten(terms, self.space.columns)
        if start is None:
            known = self._latest if self._latest.keys() <= set(terms) else {(): self.constant[0]}
            start = np.array([known.get(term, np.zeros(len(self.problem.centre))) for term in terms])
        if self.alpha and not self._variances.keys() >= set(terms):
            products = gram(self.space.rows, basis)[: len(terms), : len(terms)]
            self._variances |= zip(terms, variances(products), strict=True)
        ridge = self.alpha * np.array([self._variances.get(term, 0.0) for term in terms])
        return minimise(
            self.space.rows, basis, self.loss, start, ridge, slope_bounds(terms, self.settings.monotone), slack
        )

    def _rank(self, terms, fit, fixed):  # type: ignore[no-untyped-def]
        """The terms from first kept to first dropped, the rise in deviance at each size, and a start for each size."""
        gram = self.linearised(terms, fit).gram(flatten(terms, self.space.columns))[: len(terms), : len(terms)]
        gram += np.diag([self.alpha * self._variances.get(term, 0.0) for term in terms])
        # Near the fit, the deviance rises as the squared distance of the sums from the fitted ones.
        products = gram @ fit.coef
        span = Span.of(np.block([[gram, products], [products.T, fit.coef.T @ products]]), len(terms), len(terms))
        kept = span.independent()
        order, rises, _ = drop_order(
            span, [terms[k] for k in kept], fixed, self.problem.n, fit.dispersion * self.problem.n
        )
        order = np.array(kept)[order]
        starts = nested_solutions(gram[np.ix_(order, order)], products[order])
        return [terms[k] for k in order], rises, lambda size: starts[size - 1, :size].copy()

    def _path(self, ranked: list[Term], fits: list[tuple[list[Term], Fit]], total: float, dispersion: float) -> Path:
        position = {term: k for k, term in enumerate(ranked)}
        coefs = np.zeros((len(fits), len(ranked), len(self.problem.centre)))
        for row, (terms, fit) in zip(coefs, fits, strict=True):
            row[[position[term] for term in terms]] = fit.coef
        sizes = np.array([len(terms) for terms, _ in fits])
        losses = np.array([fit.deviance + fit.shrinkage for _, fit in fits])
        extras = np.array([sum(set_costs(terms).values()) for terms, _ in fits], float)
        return Path(ranked, sizes, losses, extras, total, self.problem.n, lambda _: coefs, dispersion)


def _target_as_column(shard: Shard) -> Shard:
    return shard._replace(x=shard.y)
