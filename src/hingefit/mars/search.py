"""The state of the forward search under one set of weights, and how one step changes it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats
from hingefit.mars import scores
from hingefit.mars.cost import LEVEL_COST, set_costs
from hingefit.mars.grid import GAP
from hingefit.mars.ledger import Ledger, interaction_rows, open_ledgers
from hingefit.mars.placing import place
from hingefit.mars.problem import Problem
from hingefit.mars.scores import Choice, Rules
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import RSS_FLOOR
from hingefit.mars.window import open_window
from hingefit.model.basis import empty_basis, write_terms
from hingefit.model.terms import Factor, Gap, Hinge, Levels, Power, Term, knots_by_column

KNOT_CHARGE = 8.0  # in units of RSS / n: the best of many knots seldom gains more on pure noise
AGREEMENT = 0.99  # a winner's own Gram row must confirm this share of its claimed gain
MAX_STRIKES = 20
TRIES_PER_AXIS = 20  # as many independent candidates would gain as much by chance as the best pair of hinges

_NOWHERE = np.empty((0, 2))


class Step(NamedTuple):
    """A verified addition, already in the span but not yet in the candidates."""

    terms: list[Term]  # a second term may be a complement or a mirror image that only serves as a parent
    independent: int  # how many of them enlarge the span
    gain: float


class Search:
    """Starts from any list of terms. `propose` finds the best addition, and `accept` or `reject` must follow."""

    def __init__(self, space: Space, settings: Settings, problem: Problem, terms: Sequence[Term]) -> None:
        self.space, self.settings, self.problem = space, settings, problem
        self.terms, self.costs = list(terms), set_costs(terms)
        complements = settings.max_terms if any(column.levels for column in space.columns) or settings.mirrors else 0
        self._capacity = capacity = len(terms) + settings.max_terms + complements + 1
        self.basis = write_terms(empty_basis(capacity, capacity * settings.max_degree), 0, terms, space.columns)
        self.span = problem.span(terms, space.columns, capacity)
        self.rank = len(self.span.independent())
        self._ledgers = open_ledgers(space, settings, problem, capacity)
        self._swept = 0  # terms that the candidates know of

    def propose(self) -> Step | None:
        """None where no candidate is left that the arithmetic can confirm."""
        if len(self.terms) + 2 > self._capacity:  # pairs of which rounding left only one have used up the room
            return None
        self._catch_up()
        span, room, drawn = self.span, self.settings.max_terms - self.rank, None
        floor, least_rows = RSS_FLOOR * span.total, interaction_rows(self.space, self.settings)
        rules = Rules(span.rss, floor, self.problem.n, KNOT_CHARGE, 2 * LEVEL_COST, least_rows, span.size, room)
        if (share := self.settings.column_share) < 1:
            axes = len(self.space.axes)
            drawn = np.random.default_rng([self.settings.seed, self.rank]).permutation(axes) < share * axes
        for _ in range(MAX_STRIKES + span.size):  # each knot may cost one, for the candidates too near it
            if not (best := self._best(rules, drawn) or (drawn is not None and self._best(rules, None))):
                break
            ledger, choice = best
            near = _NOWHERE
            if choice.shape == scores.SET:
                step: Step | None = self._add_set(ledger, choice)
            elif choice.shape == scores.LINE:
                step = self._add_line(ledger, choice)
            else:
                near = self._near(ledger.parents[choice.parent], ledger.axes[choice.axis].column)
                step = self._add_knot(ledger, choice, near, rules)
            if step and step.gain >= AGREEMENT * choice.gain:
                return step
            self.reject()
            ledger.strike(choice, bool(step and choice.shape == scores.PAIR and step.independent == 1), near)
        return None

    def accept(self, step: Step) -> None:
        self.basis = write_terms(self.basis, len(self.terms), step.terms, self.space.columns)
        self.terms += step.terms
        if type(step.terms[0][-1]) is Levels:
            self.costs |= set_costs(step.terms[:1])
        self.rank += step.independent

    def reject(self) -> None:
        self.span.resize(len(self.terms))

    def is_noise(self, gain: float, rss: float) -> bool:
        """Whether pure noise could explain the gain of a proposed step, and also what the other candidates promise.

        Many effects that are each too weak to stand out still raise the mean gain, which under noise is the variance.
        """
        variance = rss / max(1, self.problem.n - self.rank)
        tries = TRIES_PER_AXIS * sum(len(ledger.parents) * len(ledger.axes) for ledger in self._ledgers)
        if gain > variance * (1 + 2 * math.log(tries) / self.span.outputs):
            return False
        gains = np.concatenate([ledger.additive_gains() for ledger in self._ledgers])
        return bool(gains.sum() <= len(gains) * variance)

    def independent(self) -> list[Term]:
        return [self.terms[k] for k in self.span.independent()]

    def _best(self, rules: Rules, drawn: NDArray[np.bool_] | None) -> tuple[Ledger, Choice] | None:
        best = None
        for ledger in self._ledgers:
            choice = ledger.pick(rules, drawn, best[1].score if best else -np.inf)
            best = (ledger, choice) if choice.shape != scores.NOTHING else best
        return best

    def _catch_up(self) -> None:
        """Tells the candidates of the terms added since the last sweep."""
        first, self._swept = self._swept, len(self.terms)
        for ledger in self._ledgers:
            ledger.enter(self.terms, first, self.basis, self.span)
        for column, most in self.settings.max_knots.items():
            if len(knots_by_column(self.terms).get(column, ())) >= most:
                for ledger in self._ledgers:
                    ledger.close_knots(column)

    def _near(self, parent: Term, column: int) -> Floats:
        """The stretches, one a row, that lie too near the knots that a parent has in a column."""
        own = [term[-1] for term in self.terms if term and term[-1].column == column and term[:-1] == parent]
        if not (knots := {factor.knot for factor in own if type(factor) is Hinge}):
            return _NOWHERE
        return np.array([self.space.tallies[column].around(knot, self.space.min_span) for knot in knots])

    def _add_knot(self, ledger: Ledger, choice: Choice, near: Floats, rules: Rules) -> Step | None:
        """Sweeps the rows around the winner again, finely, for its exact place and its own Gram rows."""
        span, axis, term = self.span, ledger.axes[choice.axis], ledger.parents[choice.parent]
        profile = ledger.profile(choice, self.basis, span)
        window = open_window(axis, choice.slot, self.space.tallies[axis.column].values)
        position = ledger.positions[choice.parent : choice.parent + 1]
        known = span.gram_row(position.item()), span.inverse, span.z, ledger.least_rows(choice.parent), near, rules
        for _ in range(2):
            moments, squares = ledger.sweep(self.basis, window.grid, choice.axis, position, span.lanes, window.bins)
            shape, knot, sign, products, norms, exact = place(profile, window, moments[0], squares[0], *known)
            if exact or shape == scores.NOTHING:
                break
            window = window._replace(bins=(0, len(axis.origins) - 1))  # with all rows inside, nothing is subtracted
        if shape == scores.NOTHING:
            return None
        both = shape == scores.PAIR or (self.settings.mirrors and self._has_room(term))
        return self._add(term, [Hinge(axis.column, knot, side) for side in (sign, -sign)[: 1 + both]], products, norms)

    def _add_line(self, ledger: Ledger, choice: Choice) -> Step:
        state, parent, a = ledger.profile(choice, self.basis, self.span)
        line = Power(ledger.axes[choice.axis].column, state.origins.item(state.turns.item(parent, a, 1)))
        slot = state.axes.item(a, 2) + choice.slot
        products = state.products[parent, None, : len(self.span.lanes), slot].copy()
        return self._add(ledger.parents[choice.parent], [line], products, state.norm[parent, slot : slot + 1])

    def _add_set(self, ledger: Ledger, choice: Choice) -> Step:
        axis, term = ledger.axes[choice.axis], ledger.parents[choice.parent]
        factors: list[Factor]
        if axis.kind == GAP:
            sides, factors = [[1]], [Gap(axis.column)]
        else:  # the other side adds nothing to the span, but is a parent of its own
            sides = ledger.levels(choice)
            factors = [Levels(axis.column, tuple(codes), sum(map(len, sides))) for codes in sides]
        state, parent, a = ledger.profile(choice, self.basis, self.span)
        slots = [np.add(state.axes.item(a, 2), codes) for codes in sides]
        remembered = state.products[parent, : len(self.span.lanes)]
        products = np.array([remembered[:, side].sum(axis=1) for side in slots])
        norms = np.array([state.norm[parent, side].sum() for side in slots])
        return self._add(term, factors[: 1 + self._has_room(term)], products, norms)

    def _has_room(self, parent: Term) -> bool:
        """Whether a child of this parent could have children."""
        return len(parent) + 1 < self.settings.max_degree and self.rank + 1 < self.settings.max_terms

    def _add(self, parent: Term, factors: Sequence[Factor], products: Floats, norms: Floats) -> Step:
        """Two terms of one step share no rows, so their product is zero, as the span takes it to be."""
        rank, gain = self.span.extend(products[: len(factors)], norms)
        return Step([(*parent, factor) for factor in factors], rank, gain)
