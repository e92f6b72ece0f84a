"""MARS under any loss, or with monotone columns: least-squares steps on a problem that follows the fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.rows import Shard
from hingefit.linear.gram import gram
from hingefit.linear.losses import Loss, Quantile
from hingefit.linear.penalised import nested_solutions, variances
from hingefit.linear.reweight import Fit, minimise, rescaled, working
from hingefit.mars.cost import set_costs
from hingefit.mars.forward import Growth, count_fixed, grow
from hingefit.mars.path import Path
from hingefit.mars.problem import Problem, pose
from hingefit.mars.prune import drop_order
from hingefit.mars.settings import Settings
from hingefit.mars.shape import slope_bounds
from hingefit.mars.space import Space
from hingefit.mars.span import Span
from hingefit.model.basis import flatten
from hingefit.model.terms import Term

# Of the mean curvature. Rows that are fitted to near certainty would otherwise promise gains that no step can deliver.
CURVATURE_FLOOR = 0.1
TRIAL_SLACK, FINAL_SLACK = 1.0, 1e-10  # in dispersions; the last Newton step is taken on trust, and squares the error
LEAST_SCALE = 1e-6  # of the target's spread, for a fit that is exact on most rows
SIZES_APART = 8  # pruning refits after dropping about one term in this many
SHARPENING = (3, 9, 27, 81)  # the pinball's rounded corner is narrowed by these factors in the final fit


class Reweighted:
    """The same steps as `Squared`. A ridge applies throughout, which keeps separable classes finite."""

    scale, loss_unit, least_noise = 1.0, 1.0, 0.0  # its losses are in the user's units, and come from the rows

    def __init__(self, space: Space, settings: Settings, loss: Loss) -> None:
        self.space, self.settings, self.loss, self.alpha = space, settings, loss, settings.ridge
        self.problem = pose(space.rows)
        self.constant = loss.start(self.problem.centre)[None]
        if loss.robust:
            target = space.rows.map(_target_as_column).tallies(1, 1024)[0]
            self.constant = np.array([[target.quantile(loss.share if isinstance(loss, Quantile) else 0.5)]])
            self.loss = rescaled(space.rows, flatten([()], space.columns), loss, self.constant, 1e-100)
        self._least_scale = LEAST_SCALE * self.loss.scale
        self._latest: dict[Term, Floats] = {(): self.constant[0]}  # where the next fit starts from
        self._totals: dict[Loss, float] = {}
        self._variances: dict[Term, float] = {(): 0.0}

    def explore(self) -> tuple[Growth, Path]:
        """The forward and the backward pass."""
        growth, _ = grow(self.space, self.settings, lambda terms: self.linearised(terms, self._settle(terms))[0], True)
        return growth, self._prune(growth.terms)

    def trial(self, terms: list[Term], start: Floats | None = None, alpha: float = 0.0) -> Fit:
        """A quick fit, whose deviance takes in the search's ridge. The final one, `alpha`, is too like it to matter."""
        fit = self._fit(terms, start, TRIAL_SLACK)
        return fit._replace(deviance=fit.deviance + fit.shrinkage)

    def linearised(self, terms: list[Term], fit: Fit) -> tuple[Problem, Floats]:
        """The problem whose least-squares fit is the next step, and the coefficients on its scale before that step."""
        floor = fit.curvature / self.problem.weight * (1 if self.loss.robust else CURVATURE_FLOOR)
        rows = self.space.rows.map(working, flatten(terms, self.space.columns), self.loss, fit.coef, floor)
        problem = pose(rows.keep(), balance=False)
        return problem, -problem.centre * np.eye(len(terms), 1)  # its targets are residuals

    def finish(self, terms: list[Term], alpha: float, start: Floats | None = None) -> tuple[Fit, float, Floats]:
        """The final fit, the share of the deviance that it explains, and its terms' Gram matrix."""
        self.alpha = alpha
        fit = self._settle(terms, start)
        if isinstance(loss := self.loss, Quantile):
            for factor in SHARPENING:
                self.loss = replace(loss, rounding=loss.rounding / factor)
                fit = self._fit(terms, fit.coef, 1e-2)
        else:
            fit = self._fit(terms, fit.coef, FINAL_SLACK)
        total = self._total()
        return fit, 1 - fit.deviance / total if self.problem.tss and total else np.nan, self._hessian(terms, fit)

    def _prune(self, terms: list[Term]) -> Path:
        """Ranks the terms by the working problem, drops a few, refits, and ranks again."""
        fit, n, fixed = self._settle(terms), self.problem.n, count_fixed(terms, self.space, self.settings)
        dispersion = self.loss.dispersion or fit.dispersion * n / max(n - len(terms), 1)
        dispersion *= max(1, fit.coef.shape[1] - 1) ** 0.5  # a term has a coefficient for each class
        fits = [(terms, fit)]
        while len(terms) > fixed:
            terms, start = self._fewer(terms, fit, fixed, dispersion)
            fit = self._fit(terms, start, TRIAL_SLACK)
            fits.insert(0, (terms, fit))
        position = {term: k for k, term in enumerate(dict.fromkeys(term for terms, _ in fits for term in terms))}
        coefs = np.zeros((len(fits), len(position), fit.coef.shape[1]))
        for row, (terms, fit) in zip(coefs, fits, strict=True):
            row[[position[term] for term in terms]] = fit.coef
        sizes = [len(terms) for terms, _ in fits]
        losses = [fit.deviance + fit.shrinkage for _, fit in fits]
        extras = [sum(set_costs(terms).values(), 0.0) for terms, _ in fits]
        total = losses[0] if fixed == 1 else self._total()
        refits = partial(self._refits, list(position), sizes, coefs)
        return Path(list(position), sizes, losses, extras, total, n, refits, dispersion)

    def _refits(self, terms: list[Term], sizes: list[int], coefs: Floats, alpha: float, at: list[int]) -> Floats:
        """Some of the path's models under another ridge."""
        coefs, self.alpha = coefs.copy(), alpha
        for k in set(at) if alpha != self.settings.ridge else ():
            coefs[k, : sizes[k]] = self._fit(terms[: sizes[k]], coefs[k, : sizes[k]].copy(), TRIAL_SLACK).coef
        self.alpha = self.settings.ridge
        return coefs[at]

    def _fewer(self, terms: list[Term], fit: Fit, fixed: int, dispersion: float) -> tuple[list[Term], Floats]:
        """The next terms on the path, and a start for them. Near a fit the deviance is a quadratic, like an RSS."""
        hessian, size = self._hessian(terms, fit), len(terms)
        products = hessian @ fit.coef
        span = Span.of(np.block([[hessian, products], [products.T, fit.coef.T @ products]]), size, size)
        kept = span.independent()
        order, losses, _ = drop_order(
            span, [terms[k] for k in kept], fixed, self.problem.n, dispersion * self.problem.n
        )
        # Terms that are plainly useless go together, down to the size that GCV would choose.
        charges = (2 + max(self.settings.penalty, 0)) * dispersion * np.arange(len(kept))
        wanted = fixed + int(np.argmin((losses + charges)[fixed - 1 :]))
        wanted = max(wanted, size * 2 // 3) if wanted < size else size - 1 - size // SIZES_APART
        cap = self.settings.max_kept or 0
        chosen = np.array(kept)[order[: max(wanted, fixed, cap if cap < size else 0)]]
        return [terms[k] for k in chosen], nested_solutions(hessian[np.ix_(chosen, chosen)], products[chosen])[-1]

    def _hessian(self, terms: list[Term], fit: Fit) -> Floats:
        return np.add(fit.gram, np.diag(self._ridge(terms)))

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
        if start is None:
            start = np.array([self._latest.get(term, np.zeros(self.constant.shape[1])) for term in terms])
        basis, bounds = flatten(terms, self.space.columns), slope_bounds(terms, self.settings.monotone)
        solve = partial(
            minimise, self.space.rows, basis, self.loss, ridge=self._ridge(terms), bounds=bounds, slack=slack
        )
        fit = solve(start)
        if len(terms) > 1 and not (fit.converged and fit.deviance <= self._total() * (1 + 1e-9)):
            # Coefficients that suited other terms can be too wild a start. The constant is a safe one.
            again = solve(self.constant * np.eye(len(terms), 1))
            return fit if fit.deviance + fit.shrinkage < again.deviance + again.shrinkage else again
        return fit

    def _total(self) -> float:
        """The deviance of the best constant."""
        if self.loss not in self._totals:
            self._totals[self.loss] = self._fit([()], self.constant, 1e-2).deviance
        return self._totals[self.loss]

    def _ridge(self, terms: list[Term]) -> Floats:
        if self.alpha and (new := [term for term in terms if term not in self._variances]):
            products = gram(self.space.rows, flatten([(), *new], self.space.columns))
            self._variances |= zip(new, variances(products)[1:], strict=False)
        return np.array([self.alpha * self._variances.get(term, 0.0) for term in terms])


def _target_as_column(shard: Shard) -> Shard:
    return shard._replace(x=shard.y)
