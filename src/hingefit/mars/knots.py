"""Moves all knots jointly to their best places.

Moving a knot by δ changes the fit by δ times a sum of step functions, so one Gram pass with those steps gives a
Gauss–Newton move for all knots at once.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.data.tally import Tally
from hingefit.linear.penalised import inverse_root
from hingefit.linear.reweight import Fit
from hingefit.mars.reweighted import Reweighted
from hingefit.mars.squared import Squared
from hingefit.model.basis import flatten
from hingefit.model.terms import Factor, Hinge, Step, Term, knots_by_column

MAX_MOVES = 6
SETTLED = 0.2  # in dispersions: a move that promises less is not worth a pass
REACH = 0.05  # the share of a column's rows that a knot is expected to pass in one move; this damps idle knots

Knot = tuple[int, float]  # column and value


class Quadratic(NamedTuple):
    """The loss near a fit, over the coefficients (as in `coef.ravel()`) and then the moves of the knots."""

    knots: list[Knot]
    best: Floats  # the parameters at its minimum
    covariance: Floats  # the inverse of its matrix
    gain: float

    def constrained(self, zeros: Floats) -> tuple[float, Floats]:
        """The rise in loss, and the best parameters, when their products with these rows must be zero."""
        root = inverse_root(zeros @ self.covariance @ zeros.T) @ zeros
        whitened = root @ self.best
        return float(whitened @ whitened), self.best - self.covariance @ (root.T @ whitened)


class Placed(NamedTuple):
    terms: list[Term]
    fit: Fit
    quadratic: Quadratic


class Mover:
    def __init__(self, method: Squared | Reweighted) -> None:
        self.method, self.space = method, method.space
        self.work = 0.0  # rows × columns² of the Gram passes so far

    def settle(self, terms: list[Term], start: Floats | None, max_work: float) -> Placed:
        """Fits the terms, and takes Gauss–Newton steps for as long as they lower the loss."""
        fit = self.method.trial(terms, start)
        quadratic = self._linearise(terms, fit)
        for _ in range(MAX_MOVES):
            if quadratic.gain < SETTLED * fit.dispersion or self.work > max_work:
                break
            for share in (1.0, 0.4, 0.1):
                moved = self.moved(terms, quadratic.knots, share * quadratic.best[fit.coef.size :])
                if (
                    len(set(moved)) == len(moved)
                    and (trial := self.method.trial(moved, fit.coef)).deviance < fit.deviance
                ):
                    break
            else:
                break
            terms, fit, quadratic = moved, trial, self._linearise(moved, trial)
        return Placed(terms, fit, quadratic)

    def moved(self, terms: list[Term], knots: list[Knot], moves: Floats) -> list[Term]:
        places = {
            (j, knot): _place(self.space.tallies[j], self.space.end_span, knot, move)
            for (j, knot), move in zip(knots, moves, strict=True)
        }

        def placed(factor: Factor) -> Factor:
            return replace(factor, knot=places[factor.column, factor.knot]) if isinstance(factor, Hinge) else factor

        return [tuple(map(placed, term)) for term in terms]

    def _linearise(self, terms: list[Term], fit: Fit) -> Quadratic:
        knots = [(j, knot) for j, values in knots_by_column(terms).items() for knot in values]
        hinges = [(k, factor) for k, term in enumerate(terms) for factor in term if isinstance(factor, Hinge)]
        steps = [[Step(f.column, f.knot, f.sign) if g is f else g for g in terms[k]] for k, f in hinges]
        (problem, current), (size, outputs) = self.method.linearised(terms, fit), fit.coef.shape
        gram, width = problem.gram(flatten([*terms, *steps], self.space.columns)), size + len(steps)
        self.work += problem.n * width**2
        position = {knot: fit.coef.size + i for i, knot in enumerate(knots)}
        reach = np.array([_reach(self.space.tallies[j], knot) for j, knot in knots])
        matrix = np.diag(np.concatenate([np.zeros(fit.coef.size), fit.dispersion / reach**2]))
        gradient = np.zeros(len(matrix))
        for output, scale in enumerate(problem.scale):
            # How this output changes with each parameter, as a combination of the terms and the steps.
            jacobian = np.zeros((width, len(matrix)))
            jacobian[np.arange(size), np.arange(size) * outputs + output] = scale
            for s, (k, hinge) in enumerate(hinges):
                jacobian[size + s, position[hinge.column, hinge.knot]] = -hinge.sign * fit.coef[k, output] * scale
            matrix += jacobian.T @ gram[:width, :width] @ jacobian
            gradient += jacobian.T @ (gram[:width, width + output] - gram[:width, :size] @ current[:, output])
        root = inverse_root(matrix)
        step = root.T @ (root @ gradient)
        return Quadratic(knots, step + np.append(fit.coef, np.zeros(len(knots))), root.T @ root, float(step @ gradient))


def _reach(tally: Tally, knot: float) -> float:
    """The distance to the nearer of the values that lie a share `REACH` of the rows away."""
    around = tally.around(knot, REACH * tally.ranks[-1])
    return min(abs(value - knot) for value in around if value != knot)


def _place(tally: Tally, end_span: float, knot: float, move: float) -> float:
    """The observed value nearest to the knot after its move, among those with the end span on each side."""
    values, ranks, _ = tally
    inner = values[ranks.searchsorted(end_span) + 1 : ranks.searchsorted(ranks[-1] - end_span, "right")]
    return float(inner[np.abs(inner - (knot + move)).argmin()]) if len(inner) else knot
