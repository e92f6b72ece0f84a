"""The state of the forward search under one set of weights, and how one step changes it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats
from hingefit.mars import scores
from hingefit.mars.candidates import allocate, both_hinges, open_parent, strike_between
from hingefit.mars.cost import LEVEL_COST, set_costs
from hingefit.mars.grid import GAP, Axis, Grid, make_grid, number_axis
from hingefit.mars.ledger import Ledger, least_rows
from hingefit.mars.problem import Problem
from hingefit.mars.scores import Choice, Rules, pick
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.sweep import UNBINNED, sweep_terms
from hingefit.model.basis import flatten
from hingefit.model.terms import Factor, Gap, Hinge, Levels, Power, Term

KNOT_CHARGE = 6.0  # in units of RSS / n: about what the best of many knots gains on pure noise
AGREEMENT = 0.99  # a winner's own Gram row must confirm this share of its claimed gain
MAX_STRIKES = 20

_OPEN, _NO_LEAST = np.full((1, 1), scores.OPEN), np.zeros(1)


class Step(NamedTuple):
    """A verified addition, already in the span but not yet in the candidates."""

    terms: list[Term]  # a second term may be a complement or a mirror image that only serves as a parent
    independent: int  # how many of them enlarge the span
    gain: float


class Search:
    """Starts from any list of terms. `propose` finds the best addition, and `accept` or `reject` must follow."""

    def __init__(self, space: Space, settings: Settings, problem: Problem, terms: Sequence[Term]) -> None:
        self.space, self.settings, self.problem = space, settings, problem
        self.terms, self.costs, self.basis = list(terms), set_costs(terms), flatten(terms, space.columns)
        complements = settings.max_terms if any(column.levels for column in space.columns) or settings.mirrors else 0
        capacity = len(terms) + settings.max_terms + complements + 1
        self.span = problem.span(self.basis, capacity)
        self.rank = len(self.span.independent())
        parts = [
            (slice(0, space.shared), settings),
            (slice(space.shared, len(space.axes)), settings._replace(max_degree=1)),
        ]
        self._ledgers = [Ledger(space, axes, own, problem, capacity) for axes, own in parts if space.axes[axes]]
        self._knots: dict[int, set[float]] = {}
        self._near: dict[tuple[Term, int], set[tuple[float, float]]] = {}  # too near a knot of this parent and column
        self._swept = 0  # terms that the candidates know of

    def propose(self) -> Step | None:
        """None where no candidate is left that the arithmetic can confirm."""
        self._catch_up()
        room, drawn = self.settings.max_terms - self.rank, None
        rules = Rules(self.span.rss, self.problem.n, KNOT_CHARGE, 2 * LEVEL_COST, self.span.size, room)
        if (share := self.settings.column_share) < 1:
            axes = len(self.space.axes)
            drawn = np.random.default_rng([self.settings.seed, self.rank]).permutation(axes) < share * axes
        for _ in range(MAX_STRIKES if self._ledgers else 0):
            choices = [ledger.pick(rules, drawn) for ledger in self._ledgers]
            choice, ledger = max(choices), self._ledgers[choices.index(max(choices))]
            if choice.shape == scores.NOTHING:
                if drawn is None:
                    break
                drawn = None
                continue
            step = self._verify(ledger, choice, rules)
            if step and step.gain >= AGREEMENT * choice.gain:
                return step
            self.reject()
            ledger.strike(choice, line=bool(step and choice.shape == scores.PAIR and step.independent == 1))
        return None

    def accept(self, step: Step) -> None:
        self.terms += step.terms
        self.costs |= set_costs(step.terms[:1])
        self.basis = flatten(step.terms, self.space.columns, onto=self.basis)
        self.rank += step.independent

    def reject(self) -> None:
        self.span.size = len(self.terms)

    def independent(self) -> list[Term]:
        return [self.terms[k] for k in self.span.independent()]

    def _catch_up(self) -> None:
        """Tells the candidates of the terms added since the last sweep."""
        first, self._swept = self._swept, len(self.terms)
        for ledger in self._ledgers:
            ledger.enter(self.terms, first, self.basis, self.span)
        for parent, column, knot in {
            (t[:-1], f.column, f.knot) for t in self.terms[first:] for f in t[-1:] if isinstance(f, Hinge)
        }:
            near = self.space.surroundings(column, knot)
            self._knots.setdefault(column, set()).add(knot)
            self._near.setdefault((parent, column), set()).add(near)
            self._ledgers[0].keep_clear(parent, column, *near)
        for column, most in self.settings.max_knots.items():
            if self._ledgers and len(self._knots.get(column, ())) >= most:
                self._ledgers[0].close_knots(column)

    def _verify(self, ledger: Ledger, choice: Choice, rules: Rules) -> Step | None:
        """Sweeps the winner's axis again, finely, for its exact place and its own Gram rows."""
        parent, axis = ledger.parents[choice.parent], ledger.axes[choice.axis]
        if choice.shape == scores.SET:
            return self._add_set(parent, axis, ledger.levels(choice))
        if choice.shape == scores.LINE:
            return self._add_line(parent, axis, ledger.centre(choice))
        return self._add_hinges(parent, self.space.window(axis, choice.slot - ledger.grid.axes[choice.axis, 2]), rules)

    def _probe(self, parent: int, axis: Axis) -> tuple[Grid, Floats, Floats]:
        """A parent's moments against every term and target, and its squares, along one axis."""
        grid, lanes = make_grid([axis]), np.arange(len(self.terms))
        where = self.basis, grid, UNBINNED, lanes[parent : parent + 1], lanes
        moments, squares = self.problem.rows.reduce(sweep_terms, *where, self.problem.centre)
        return grid, moments[0], squares[0]

    def _add_line(self, parent: int, axis: Axis, centre: float) -> Step:
        left, right = both_hinges(*self._probe(parent, number_axis(axis.column, axis.fill, np.array([centre]))), 1)
        line = right - left
        line[-1] = right[-1] + left[-1]
        return self._add(parent, [(Power(axis.column, centre), line)])

    def _add_hinges(self, parent: int, axis: Axis, rules: Rules) -> Step | None:
        term, span, scale = self.terms[parent], self.span, self.problem.scale
        grid, sums, squares = self._probe(parent, axis)
        state = allocate(grid, 0, 1, len(scale), 0, 0)
        open_parent(state, 0, grid, sums, squares, span.inverse, span.z, scale, *least_rows(self.space, term))
        for near in self._near.get((term, axis.column), ()):
            strike_between(state.norm[0], grid, 0, *near)
        _, _, shape, _, _, slot = pick(state, grid, _OPEN, _NO_LEAST, rules._replace(knot_charge=0.0))
        if shape not in (scores.PAIR, scores.LIGHT, scores.HEAVY):
            return None
        products, knot = both_hinges(grid, sums, squares, slot), float(grid.origins[slot])
        first = int((slot >= state.turns[0, 0, 0]) != (shape == scores.HEAVY))
        sides = (
            (first, 1 - first)
            if shape == scores.PAIR or (self.settings.mirrors and self._has_room(parent))
            else (first,)
        )
        return self._add(parent, [(Hinge(axis.column, knot, 2 * side - 1), products[side]) for side in sides])

    def _add_set(self, parent: int, axis: Axis, sides: tuple[list[int], list[int]]) -> Step:
        _, sums, squares = self._probe(parent, axis)
        products = np.hstack([sums[:, : sums.shape[1] // 2], squares[:, :1]])
        if axis.kind == GAP:
            return self._add(parent, [(Gap(axis.column), products[1])])
        # The other side adds nothing to the span, but is a parent of its own.
        choices, wanted = len(sides[0]) + len(sides[1]), sides[: 1 + self._has_room(parent)]
        return self._add(
            parent, [(Levels(axis.column, tuple(codes), choices), products[codes].sum(axis=0)) for codes in wanted]
        )

    def _has_room(self, parent: int) -> bool:
        """Whether a child of this parent could have children."""
        return len(self.terms[parent]) + 1 < self.settings.max_degree and self.rank + 1 < self.settings.max_terms

    def _add(self, parent: int, factors: Sequence[tuple[Factor, Floats]]) -> Step:
        """Each factor comes with its term's products with the terms and the targets, and last its squared norm."""
        size, scale, terms, independent, total = self.span.size, self.problem.scale, [], 0, 0.0
        for factor, row in factors:  # two terms of one step share no rows, so their product is zero
            gain = self.span.append(row[:size], row[-1], row[size : size + len(scale)] * scale)
            terms.append((*self.terms[parent], factor))
            independent, total = independent + (gain >= 0), total + max(gain, 0)
        return Step(terms, independent, total)
