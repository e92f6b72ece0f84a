"""Moves all knots jointly to their best places, and drops the terms that this makes needless.

The forward pass places one knot at a time, so it may put two knots around a breakpoint, or one between two. Moving a
knot by δ changes the fit by δ times a sum of step functions, so one Gram pass with those steps gives a Gauss–Newton
move for all knots at once. The same matrix tells what a term is worth when the other knots are free to make up for it.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.linear.penalised import inverse_root
from hingefit.linear.reweight import Fit
from hingefit.mars.cost import gcv, parameters, set_costs
from hingefit.mars.forward import count_fixed
from hingefit.mars.reweighted import Reweighted
from hingefit.mars.space import Space
from hingefit.mars.squared import Squared
from hingefit.model.basis import flatten
from hingefit.model.terms import Factor, Hinge, Power, Step, Term, knots_by_column

MAX_MOVES = 6
MAX_ROUNDS = 8
REACH = 0.05  # the share of a column's rows that a knot is expected to pass in one move
MAX_WORK = 3e10  # rows × columns² of all the Gram passes, beyond which a large model keeps the knots that it has

Knot = tuple[int, float]


class Quadratic(NamedTuple):
    """The loss near a fit, over the coefficients (as in `coef.ravel()`) and then the knots."""

    knots: list[Knot]
    best: Floats  # the coefficients and the moves at its minimum
    covariance: Floats  # the inverse of its matrix
    gain: float


def polish(
    method: Squared | Reweighted, terms: list[Term], start: Floats | None, penalty: float, dispersion: float | None
) -> tuple[list[Term], Floats]:
    mover = Mover(method)
    terms, fit, quadratic = mover.move(terms, method.trial(terms, start))

    def score(terms: list[Term], fit: Fit) -> float:
        return float(
            gcv(fit.deviance, parameters(len(terms), sum(set_costs(terms).values()), penalty), mover.n, dispersion)
        )

    singly = False
    for _ in range(MAX_ROUNDS if penalty >= 0 else 0):
        worth = (2 + penalty) * fit.dispersion / max(1 - parameters(len(terms), 0, penalty) / mover.n, 0.1)
        if not quadratic or not (changes := mover.simplifications(terms, quadratic, worth)):
            break
        fewer, moved = mover.simplified(terms, quadratic, changes[:1] if singly else changes)
        simpler = mover.move(moved, method.trial(moved, fewer))
        if score(*simpler[:2]) < score(terms, fit):
            terms, fit, quadratic = simpler
        elif singly or len(changes) == 1:
            break
        else:
            singly = True
    return terms, fit.coef


class Change(NamedTuple):
    """Drops a term. Where the term has a mirror image, `straighten` turns that into a line."""

    cost: float
    term: int
    straighten: int | None
    constraints: Floats  # rows whose products with the parameters it sets to zero


class Mover:
    def __init__(self, method: Squared | Reweighted) -> None:
        self.method, self.space, self.work = method, method.space, 0.0
        self.n = method.problem.n

    def move(self, terms: list[Term], fit: Fit) -> tuple[list[Term], Fit, Quadratic | None]:
        """Gauss–Newton steps, for as long as they lower the loss."""
        for remaining in range(MAX_MOVES, -1, -1):
            quadratic = self._linearise(terms, fit)
            if not quadratic or not remaining or quadratic.gain < 0.2 * fit.dispersion:
                break
            for share in (1.0, 0.4, 0.1):
                moved = self._moved(terms, quadratic.knots, share * quadratic.best[fit.coef.size :])
                trial = self.method.trial(moved, fit.coef)
                if trial.deviance < fit.deviance and len(set(moved)) == len(moved):
                    terms, fit = moved, trial
                    break
            else:
                break
        return terms, fit, quadratic

    def simplifications(self, terms: list[Term], quadratic: Quadratic, worth: float) -> list[Change]:
        """The changes that cost less than `worth`, cheapest first, and no two on one column."""
        size = len(quadratic.best) - len(quadratic.knots)
        outputs, unit, position = size // len(terms), np.eye(len(quadratic.best)), {t: k for k, t in enumerate(terms)}
        own = [unit[k * outputs : (k + 1) * outputs] for k in range(len(terms))]
        users = {knot: {k for k, term in enumerate(terms) if knot in _knots(term)} for knot in quadratic.knots}

        def change(k: int, mirror: int | None, constraints: Floats, lost: list[Knot]) -> Change:
            idle = [size + quadratic.knots.index(knot) for knot in lost if users[knot] <= {k, mirror}]
            constraints = np.vstack([constraints, unit[idle]])
            whitened = inverse_root(constraints @ quadratic.covariance @ constraints.T) @ constraints @ quadratic.best
            return Change(float(whitened @ whitened), k, mirror, constraints)

        changes = []
        for k in range(count_fixed(terms, self.space, self.method.settings), len(terms)):
            changes.append(change(k, None, own[k], _knots(terms[k])))
            *parent, last = terms[k]
            if isinstance(last, Hinge) and last.sign < 0 and (mirror := position.get((*parent, replace(last, sign=1)))):
                changes.append(change(k, mirror, own[k] + own[mirror], [(last.column, last.knot)]))
        chosen, touched = [], set()
        for each in sorted(changes, key=lambda each: each.cost):
            columns = {factor.column for factor in terms[each.term]}
            if each.cost < worth and columns.isdisjoint(touched):
                chosen.append(each)
                touched |= columns
        return chosen

    def simplified(self, terms: list[Term], quadratic: Quadratic, changes: list[Change]) -> tuple[Floats, list[Term]]:
        """The coefficients and the terms after the changes, with the other knots moved to make up for them."""
        constraints = np.vstack([change.constraints for change in changes])
        root = inverse_root(constraints @ quadratic.covariance @ constraints.T) @ constraints
        best = quadratic.best - quadratic.covariance @ root.T @ (root @ quadratic.best)
        size = len(best) - len(quadratic.knots)
        terms = self._moved(terms, quadratic.knots, best[size:])
        for change in changes:
            if change.straighten:
                *parent, hinge = terms[change.straighten]
                assert isinstance(hinge, Hinge)
                terms[change.straighten] = (*parent, Power(hinge.column, hinge.knot))
        kept = [
            k for k in range(len(terms)) if all(k != change.term for change in changes) and terms[k] not in terms[:k]
        ]
        return best[:size].reshape(len(terms), -1)[kept], [terms[k] for k in kept]

    def _linearise(self, terms: list[Term], fit: Fit) -> Quadratic | None:
        knots = [(j, knot) for j, values in knots_by_column(terms).items() for knot in values]
        hinges = [(k, f) for k, term in enumerate(terms) for f in term if isinstance(f, Hinge)]
        self.work += self.n * (len(terms) + len(hinges)) ** 2
        if not knots or (self.work > MAX_WORK and self.work > 3 * self.n * (len(terms) + len(hinges)) ** 2):
            return None
        steps = [[Step(f.column, f.knot, f.sign) if g is f else g for g in terms[k]] for k, f in hinges]
        (problem, current), (size, outputs) = self.method.linearised(terms, fit), fit.coef.shape
        gram, width = problem.gram(flatten([*terms, *steps], self.space.columns)), size + len(steps)
        position = {knot: fit.coef.size + i for i, knot in enumerate(knots)}
        reach = np.array([_reach(self.space, *knot) for knot in knots])
        matrix = np.diag(np.concatenate([np.zeros(fit.coef.size), fit.dispersion / reach**2]))
        gradient = np.zeros(len(matrix))
        for output, scale in enumerate(problem.scale):
            # How the sums of this output change with each parameter, as combinations of the terms and the steps.
            jacobian = np.zeros((width, len(matrix)))
            jacobian[np.arange(size), np.arange(size) * outputs + output] = scale
            for s, (k, hinge) in enumerate(hinges):
                jacobian[size + s, position[hinge.column, hinge.knot]] = -hinge.sign * fit.coef[k, output] * scale
            products = gram[:width, width + output] - gram[:width, :size] @ current[:, output]
            matrix += jacobian.T @ gram[:width, :width] @ jacobian
            gradient += jacobian.T @ products
        root = inverse_root(matrix)
        step = root.T @ (root @ gradient)
        return Quadratic(knots, step + np.append(fit.coef, np.zeros(len(knots))), root.T @ root, float(step @ gradient))

    def _moved(self, terms: list[Term], knots: list[Knot], moves: Floats) -> list[Term]:
        places = {knot: _place(self.space, *knot, move) for knot, move in zip(knots, moves, strict=True)}

        def placed(factor: Factor) -> Factor:
            return replace(factor, knot=places[factor.column, factor.knot]) if isinstance(factor, Hinge) else factor

        return [tuple(map(placed, term)) for term in terms]


def _knots(term: Term) -> list[Knot]:
    return [(factor.column, factor.knot) for factor in term if isinstance(factor, Hinge)]


def _reach(space: Space, column: int, knot: float) -> float:
    """The distance to the nearer of the values a share `REACH` of the rows away."""
    values, counts, _ = space.tallies[column]
    ranks, at = counts.cumsum(), int(values.searchsorted(knot))
    low, high = ranks.searchsorted([ranks[at] - counts[at] - REACH * ranks[-1], ranks[at] + REACH * ranks[-1]])
    return float(min(knot - values[max(min(low, at - 1), 0)], values[min(high, len(values) - 1)] - knot))


def _place(space: Space, column: int, knot: float, move: float) -> float:
    """The observed value nearest to the knot after its move, leaving the end span on each side."""
    values, counts, _ = space.tallies[column]
    ranks = counts.cumsum()
    inner = values[(ranks - counts >= space.end_span) & (ranks[-1] - ranks >= space.end_span)]
    return float(inner[np.abs(inner - (knot + move)).argmin()]) if len(inner) else knot
