"""The state of the forward search under one set of weights, and how one step changes it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats
from hingefit.mars import scores
from hingefit.mars.candidates import allocate, both_hinges, open_parent
from hingefit.mars.cost import LEVEL_COST
from hingefit.mars.grid import GAP, Axis, Grid, make_grid, number_axis
from hingefit.mars.ledger import Ledger, spans
from hingefit.mars.problem import Problem
from hingefit.mars.scores import Choice, Rules, pick
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.sweep import GROUP, Moments, Request, sweep
from hingefit.model.basis import flatten
from hingefit.model.terms import Factor, Gap, Hinge, Levels, Power, Term

KNOT_CHARGE = 6.0  # in units of RSS / n: about what the best of many knots gains on pure noise
AGREEMENT = 0.99  # a winner's own Gram row must confirm this share of its claimed gain
MAX_STRIKES = 20
MIRRORS = 1
NO_PARENTS, NO_MIX = np.empty(0, np.int64), np.empty((2, 0))


class Step(NamedTuple):
    """A verified addition, already in the span but not yet in the candidates."""

    terms: list[Term]  # a second term may be a mirror image that only serves as a parent
    independent: int  # how many of them enlarge the span
    gain: float


class Search:
    """Starts from any list of terms. `propose` finds the best addition, and `accept` or `reject` must follow."""

    def __init__(self, space: Space, settings: Settings, problem: Problem, terms: Sequence[Term]) -> None:
        self.space, self.settings, self.problem = space, settings, problem
        self.terms = list(terms)
        self.basis = flatten(terms, space.columns)
        self.span = problem.span(self.basis, capacity=2 * max(settings.max_terms, len(terms)) + 2)
        self.rank = len(self.span.independent())
        self.knots: dict[int, set[float]] = {}
        self.near: dict[tuple[Term, int], list[tuple[float, float]]] = {}  # too near a knot of this parent and column
        parts = [(0, space.shared, settings.max_degree), (space.shared, len(space.axes), 1)]
        capacity = len(self.span.gram)
        self.ledgers = [Ledger(space, slice(a, b), degree, problem, capacity) for a, b, degree in parts if a < b]
        self._swept = 0  # terms that the candidates know of

    def propose(self) -> Step | None:
        """None where no candidate is left that the arithmetic can confirm."""
        self._catch_up()
        rules = Rules(
            self.span.rss,
            self.problem.n,
            KNOT_CHARGE,
            2 * LEVEL_COST,
            self.span.size,
            self.settings.max_terms - self.rank,
        )
        drawn = None
        if (share := self.settings.column_share) < 1:
            axes = len(self.space.axes)
            drawn = np.random.default_rng([self.settings.seed, self.rank]).permutation(axes) < share * axes
        for _ in range(MAX_STRIKES if self.ledgers else 0):
            choice, ledger = max(
                ((each.pick(rules, drawn), each) for each in self.ledgers), key=lambda pair: pair[0].score
            )
            if choice.shape == scores.NOTHING:
                if drawn is None:
                    break
                drawn = None
                continue
            step = self._verify(ledger, choice, rules)
            if step and step.gain >= AGREEMENT * choice.gain:
                return step
            self.span.size = len(self.terms)
            ledger.strike(choice, line=bool(step and choice.shape == scores.PAIR and step.independent == 1))
        return None

    def independent(self) -> list[Term]:
        return [self.terms[k] for k in self.span.independent()]

    def accept(self, step: Step) -> None:
        self.terms += step.terms
        self.basis = flatten(step.terms, self.space.columns, onto=self.basis)
        self.rank += step.independent

    def reject(self) -> None:
        self.span.size = len(self.terms)

    def _catch_up(self) -> None:
        """Tells the candidates of the terms added since the last sweep."""
        first, self._swept = self._swept, len(self.terms)
        for ledger in self.ledgers:
            ledger.enter(self.terms, first, self.basis, self.span, self.problem, self.settings)
        for term in self.terms[first:]:
            if term and isinstance(hinge := term[-1], Hinge) and hinge.knot not in self.knots.get(hinge.column, ()):
                self.knots.setdefault(hinge.column, set()).add(hinge.knot)
                near = self.space.surroundings(hinge.column, hinge.knot)
                self.near.setdefault((term[:-1], hinge.column), []).append(near)
                for ledger in self.ledgers:
                    ledger.keep_clear(term[:-1], hinge.column, near)
        for column, most in self.settings.max_knots.items():
            if len(self.knots.get(column, ())) >= most:
                for ledger in self.ledgers:
                    ledger.close_knots(column)

    def _verify(self, ledger: Ledger, choice: Choice, rules: Rules) -> Step | None:
        """Sweeps the winner's axis again, finely, for its exact place and its own Gram rows."""
        parent, axis = ledger.parents[choice.parent], ledger.axes[choice.axis]
        if choice.shape == scores.SET:
            return self._add_set(parent, axis, ledger.levels(choice))
        if choice.shape == scores.LINE:
            return self._add_line(parent, axis, ledger.centre(choice))
        return self._add_hinges(parent, self.space.window(axis, ledger.grid.origins[choice.slot]), rules)

    def _probe(self, parent: int, grid: Grid) -> Moments:
        size, centre = len(self.terms), self.problem.centre
        request = Request(np.arange(size), NO_PARENTS, NO_MIX, np.array([parent]), size + len(centre), centre)
        return self.problem.rows.reduce(sweep, self.basis, grid, None, request)

    def _add_line(self, parent: int, axis: Axis, centre: float) -> Step:
        grid = make_grid([number_axis(axis.column, axis.fill, np.array([centre]))])
        moments = self._probe(parent, grid)
        left, right = both_hinges(grid, moments.new[0], moments.squares[0], 1)
        line = right - left
        line[-1] = right[-1] + left[-1]
        return self._add(parent, [(Power(axis.column, centre), line)])

    def _add_hinges(self, parent: int, axis: Axis, rules: Rules) -> Step | None:
        grid, term = make_grid([axis]), self.terms[parent]
        moments = self._probe(parent, grid)
        state = allocate(grid, 0, 1, len(self.problem.centre), 0, 0)
        end_span, min_rows = spans(self.space, term)
        sums, squares, span = moments.new[0], moments.squares[0], self.span
        open_parent(state, 0, grid, sums, squares, span.inverse, span.z, self.problem.scale, end_span, min_rows)
        for low, high in self.near.get((term, axis.column), ()):
            near = (low < grid.origins) & (grid.origins < high)
            near[axis.lower - 1] = False
            state.norm[0, near] = 0
        choice = Choice(*pick(state, grid, _OPEN, _NO_LEAST, rules._replace(knot_charge=0.0)))
        if choice.shape not in (scores.PAIR, scores.LIGHT, scores.HEAVY):
            return None
        sides, knot = both_hinges(grid, sums, squares, choice.slot), float(grid.origins[choice.slot])
        first = int((choice.slot >= state.turns[0, 0, 0]) != (choice.shape == scores.HEAVY))
        hinges = [(Hinge(axis.column, knot, 2 * side - 1), sides[side]) for side in (first, 1 - first)]
        return self._add(parent, hinges, mirror=choice.shape != scores.PAIR)

    def _add_set(self, parent: int, axis: Axis, sides: tuple[list[int], list[int]]) -> Step:
        moments = self._probe(parent, make_grid([axis]))
        products = moments.new[0, :, :, :GROUP].transpose(1, 0, 2).reshape(len(axis.origins), -1)
        products = np.hstack([products, moments.squares[0, :, :1]])
        if axis.kind == GAP:
            return self._add(parent, [(Gap(axis.column), products[1])])
        choices = len(sides[0]) + len(sides[1])
        sets: list[tuple[Factor, Floats]]
        sets = [(Levels(axis.column, tuple(codes), choices), products[codes].sum(axis=0)) for codes in sides]
        return self._add(parent, sets, mirror=True)

    def _add(self, parent: int, factors: Sequence[tuple[Factor, Floats]], mirror: bool = False) -> Step:
        """Each factor comes with its term's products with the terms and the targets, and last its squared norm.

        With `mirror`, the second term is the first's mirror image. It lies in the span, but is a parent of its own.
        """
        size, outputs, term = self.span.size, len(self.problem.scale), self.terms[parent]
        if mirror and (
            not MIRRORS or len(term) + 1 == self.settings.max_degree or self.rank + 1 == self.settings.max_terms
        ):
            factors = factors[:1]
        # Two terms of one step share no rows, so their product is zero.
        gains = [
            self.span.append(row[:size], row[-1], row[size : size + outputs] * self.problem.scale) for _, row in factors
        ]
        terms = [(*term, factor) for factor, _ in factors]
        return Step(terms, sum(gain >= 0 for gain in gains), sum(max(gain, 0) for gain in gains))


_OPEN, _NO_LEAST = np.full((1, 1), scores.OPEN), np.zeros(1)
