"""MARS under squared error, where one Gram matrix serves the whole backward pass."""

from functools import partial

import numpy as np

from hingefit.data.column import Floats
from hingefit.linear.losses import Loss
from hingefit.linear.penalised import nested_solutions, variances
from hingefit.linear.reweight import Fit
from hingefit.linear.solve import least_squares
from hingefit.mars.forward import Growth, grow, starting_terms
from hingefit.mars.path import Path
from hingefit.mars.problem import Problem, pose
from hingefit.mars.prune import drop_order
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import Span
from hingefit.model.basis import flatten
from hingefit.model.terms import Term


class Squared:
    """Losses in a `Path` or a trial `Fit` are on the problem's scale. Coefficients are in the user's units."""

    def __init__(self, space: Space, settings: Settings) -> None:
        self.space, self.settings, self.loss = space, settings, Loss()
        self.problem = pose(space.rows)
        self.constant = self.problem.centre[None]

    def grow(self) -> Growth:
        return grow(self.space, self.settings, lambda _: self.problem, reweigh=False)

    def prune(self, terms: list[Term], span: Span | None = None) -> Path:
        """`span`, if given, has `terms` as its independent ones."""
        if span is None:
            span = self._span(terms)
            terms = [terms[k] for k in span.independent()]
        fixed, kept = count_fixed(terms, self.space, self.settings), span.independent()
        order, losses, extras = drop_order(span, terms, fixed, self.problem.n, span.rss)
        coefs = partial(self._nested, span, [kept[k] for k in order], fixed)
        sizes, ranked = np.arange(fixed, len(terms) + 1), [terms[k] for k in order]
        return Path(ranked, sizes, losses[fixed - 1 :], extras[fixed - 1 :], self.problem.tss, self.problem.n, coefs)

    def trial(self, terms: list[Term], start: Floats | None = None) -> Fit:
        """A quick fit without a ridge, good enough to compare terms by."""
        span = self._span(terms)
        return Fit(self._in_units(span.inverse.T @ span.z), span.rss, dispersion=span.rss / self.problem.n)

    def linearised(self, terms: list[Term], fit: Fit) -> Problem:
        return self.problem

    def finish(self, terms: list[Term], alpha: float, start: Floats | None = None) -> tuple[Fit, float]:
        """The final fit, whose deviance is the RSS of its real residuals, and its R²."""
        problem, basis, size = self.problem, flatten(terms, self.space.columns), len(terms)
        solution = least_squares(problem.rows, terms, self.space.columns, centre=problem.centre, basis=basis)
        coef, rss = solution.coef, solution.rss
        if alpha:
            gram = problem.gram(basis)[:size, :size]
            ridge = alpha * variances(gram)
            change = -nested_solutions(gram + np.diag(ridge), ridge[:, None] * coef)[-1]
            coef, rss = coef + change, rss + np.einsum("to,ts,so->o", change, gram, change)
        r2 = 1 - float(rss @ problem.scale**2) / problem.tss if problem.tss else np.nan
        return Fit(coef, float(rss.sum())), r2

    def _span(self, terms: list[Term]) -> Span:
        return self.problem.span(flatten(terms, self.space.columns))

    def _nested(self, span: Span, order: list[int], fixed: int, alpha: float) -> Floats:
        products = span.products(order)
        gram = products[:, : len(order)]
        return self._in_units(nested_solutions(gram + np.diag(alpha * variances(gram)), products[:, len(order) :]))[
            fixed - 1 :
        ]

    def _in_units(self, coef: Floats) -> Floats:
        coef = coef / np.where(self.problem.scale > 0, self.problem.scale, 1)
        coef[..., 0, :] += self.problem.centre
        return coef


def count_fixed(terms: list[Term], space: Space, settings: Settings) -> int:
    """How many of the terms pruning must keep. They come first."""
    return len(set(starting_terms(space, settings)).intersection(terms))
