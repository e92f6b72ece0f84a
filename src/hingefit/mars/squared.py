"""MARS under squared error, where one Gram matrix serves the whole backward pass."""

from functools import partial

import numpy as np

from hingefit.data.column import Floats
from hingefit.linear.losses import Loss
from hingefit.linear.penalised import nested_solutions, variances
from hingefit.linear.reweight import Fit
from hingefit.linear.solve import least_squares
from hingefit.mars.forward import Growth, count_fixed, grow
from hingefit.mars.path import Path
from hingefit.mars.problem import Problem, pose
from hingefit.mars.prune import drop_order
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import RSS_FLOOR, Span
from hingefit.model.basis import flatten
from hingefit.model.terms import Term


class Squared:
    """Coefficients are in the user's units. Losses in a `Path` or a trial `Fit` are those of the targets times `scale`.

    `loss_unit` takes them back to the user's, and `least_noise` is the least that they can tell from zero.
    """

    def __init__(self, space: Space, settings: Settings) -> None:
        self.space, self.settings, self.loss = space, settings, Loss()
        self.problem = pose(space.rows)
        self.constant = self.problem.centre[None]
        self.scale = self.problem.scale
        spreads = [1 / scale for scale in self.scale.tolist() if scale] or [1.0]
        self.loss_unit = sum(spread * spread for spread in spreads) / len(spreads)  # the targets' mean variance
        self.least_noise = RSS_FLOOR * max(self.problem.tss, 1)
        self._units = np.array([1 / (scale or 1) for scale in self.scale.tolist()])
        self._known: dict[Term, int] = {}  # places in `_products`, the latest Gram matrix of terms and targets
        self._products = np.empty((0, 0))

    def explore(self) -> tuple[Growth, Path]:
        """The forward and the backward pass."""
        growth, span = grow(self.space, self.settings, lambda _: self.problem, reweigh=False)
        fixed, kept, problem = count_fixed(growth.terms, self.space, self.settings), span.independent(), self.problem
        order, losses, extras = drop_order(span, growth.terms, fixed, problem.n, span.rss)
        ranked = [growth.terms[k] for k in order.tolist()]
        self._remember(ranked, span.products([kept[k] for k in order.tolist()]))
        sizes = list(range(fixed, len(ranked) + 1))
        coefs = partial(_nested, self._products, self._units, problem.centre, fixed)
        return growth, Path(
            ranked, sizes, losses[fixed - 1 :].tolist(), extras[fixed - 1 :].tolist(), problem.tss, problem.n, coefs
        )

    def trial(self, terms: list[Term], start: Floats | None = None, alpha: float = 0.0) -> Fit:
        """A quick fit, good enough to compare terms by. Its deviance takes in the ridge."""
        products, size = self._gram(terms), len(terms)
        products[range(size), range(size)] += alpha * variances(products)[:size]
        span = Span.of(products, size, size)
        coef = span.inverse.T @ span.z * self._units
        coef[0] += self.problem.centre
        return Fit(coef, span.rss, dispersion=span.rss / self.problem.n)

    def linearised(self, terms: list[Term], fit: Fit) -> tuple[Problem, Floats]:
        """The problem whose least-squares fit is the next step, and the coefficients on its scale before that step."""
        return self.problem, (fit.coef - self.constant * np.eye(len(terms), 1)) * self.problem.scale

    def finish(self, terms: list[Term], alpha: float, start: Floats | None = None) -> tuple[Fit, float, Floats]:
        """The final fit, whose deviance is the RSS of its real residuals; its R²; and its terms' Gram matrix."""
        problem, products, size = self.problem, self._gram(terms), len(terms)
        units = np.concatenate((np.ones(size), self._units))
        unscaled, gram = products * units * units[:, None], products[:size, :size]
        solution = least_squares(problem.rows, terms, self.space.columns, centre=problem.centre, products=unscaled)
        coef, rss = solution.coef, solution.rss
        if alpha:
            ridge = alpha * variances(gram)
            change = -nested_solutions(gram + np.diag(ridge), ridge[:, None] * coef)[-1]
            coef, rss = coef + change, rss + (change * (gram @ change)).sum(axis=0)
        r2 = 1 - float(rss @ problem.scale**2) / problem.tss if problem.tss else np.nan
        return Fit(coef, float(rss.sum())), r2, gram

    def _gram(self, terms: list[Term]) -> Floats:
        """Of the terms and then the scaled targets. It takes a pass only if a term is new."""
        if not all(term in self._known for term in terms):
            self._remember(terms, self.problem.gram(flatten(terms, self.space.columns)))
        places = [*(self._known[term] for term in terms), *range(-len(self._units), 0)]
        return self._products.take(places, axis=0).take(places, axis=1)

    def _remember(self, terms: list[Term], products: Floats) -> None:
        self._known, self._products = {term: k for k, term in enumerate(terms)}, products


def _nested(products: Floats, units: Floats, centre: Floats, fixed: int, alpha: float, at: list[int]) -> Floats:
    size = len(products) - len(centre)
    gram = products[:size, :size]
    coefs = nested_solutions(gram + np.diag(alpha * variances(gram)), products[:size, size:])[fixed - 1 :][at] * units
    coefs[:, 0] += centre
    return coefs
