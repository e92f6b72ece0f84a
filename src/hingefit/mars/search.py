"""The state of the forward search under one set of weights, and how one step changes it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats
from hingefit.mars import scores
from hingefit.mars.cost import LEVEL_COST, set_costs
from hingefit.mars.grid import GAP, Grid, make_grid, number_grid
from hingefit.mars.ledger import Ledger, least_rows, open_ledgers
from hingefit.mars.placing import place
from hingefit.mars.problem import Problem
from hingefit.mars.scores import Choice, Rules
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import RSS_FLOOR
from hingefit.mars.sweep import UNBINNED, sweep_terms
from hingefit.model.basis import flatten
from hingefit.model.terms import Factor, Gap, Hinge, Levels, Power, Term

KNOT_CHARGE = 8.0  # in units of RSS / n: the best of many knots seldom gains more on pure noise
AGREEMENT = 0.99  # a winner's own Gram row must confirm this share of its claimed gain
MAX_STRIKES = 20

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
        self.terms, self.costs, self.basis = list(terms), set_costs(terms), flatten(terms, space.columns)
        complements = settings.max_terms if any(column.levels for column in space.columns) or settings.mirrors else 0
        capacity = len(terms) + settings.max_terms + complements + 1
        self.span = problem.span(self.basis, capacity)
        self.rank = len(self.span.independent())
        self._ledgers = open_ledgers(space, settings, problem, capacity)
        self._placed: set[tuple[Term, int, float]] = set()  # parent, column and knot
        self._near: dict[tuple[Term, int], list[tuple[float, float]]] = {}  # too near a knot of this parent and column
        self._swept = 0  # terms that the candidates know of

    def propose(self) -> Step | None:
        """None where no candidate is left that the arithmetic can confirm."""
        self._catch_up()
        span, room, drawn = self.span, self.settings.max_terms - self.rank, None
        rules = Rules(span.rss, RSS_FLOOR * span.total, self.problem.n, KNOT_CHARGE, 2 * LEVEL_COST, span.size, room)
        if (share := self.settings.column_share) < 1:
            axes = len(self.space.axes)
            drawn = np.random.default_rng([self.settings.seed, self.rank]).permutation(axes) < share * axes
        for _ in range(MAX_STRIKES):
            if not (best := self._best(rules, drawn) or (drawn is not None and self._best(rules, None))):
                break
            ledger, choice = best
            is_set = choice.shape == scores.SET
            step = self._add_set(ledger, choice) if is_set else self._add_knot(ledger, choice, rules)
            if step and step.gain >= AGREEMENT * choice.gain:
                return step
            self.reject()
            ledger.strike(choice, line=bool(step and choice.shape == scores.PAIR and step.independent == 1))
        return None

    def accept(self, step: Step) -> None:
        self.terms += step.terms
        if type(step.terms[0][-1]) is Levels:
            self.costs |= set_costs(step.terms[:1])
        self.basis = flatten(step.terms, self.space.columns, onto=self.basis)
        self.rank += step.independent

    def reject(self) -> None:
        self.span.size = len(self.terms)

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
        for term in self.terms[first:]:
            hinge = term[-1] if term else None
            if type(hinge) is Hinge and (key := (term[:-1], hinge.column, hinge.knot)) not in self._placed:
                tally, where = self.space.tallies[hinge.column], key[:2]
                near = tally.around(int(tally.values.searchsorted(hinge.knot)), self.space.min_span)
                self._placed.add(key)
                self._near[where] = [*self._near.get(where, ()), near]
                for ledger in self._ledgers:
                    ledger.keep_clear(*where, *near)
        for column, most in self.settings.max_knots.items():
            if len({knot for _, j, knot in self._placed if j == column}) >= most:
                for ledger in self._ledgers:
                    ledger.close_knots(column)

    def _add_knot(self, ledger: Ledger, choice: Choice, rules: Rules) -> Step | None:
        """Sweeps the winner's axis again, finely, for a hinge's exact place, and for its or a line's own Gram rows."""
        parent, axis, line = ledger.parents[choice.parent], ledger.axes[choice.axis], choice.shape == scores.LINE
        term, span, column = self.terms[parent], self.span, axis.column
        grid = Grid(*number_grid(column, axis.fill, ledger.fine_knots(choice)))
        near = np.array(self._near[term, column]) if (term, column) in self._near else _NOWHERE
        known = span.inverse, span.z, self.problem.scale, least_rows(self.space, self.settings, term)
        sums, squares = self._probe(parent, grid)
        shape, slot, sign, products, norms = place(grid, sums, squares, *known, near, rules, line)
        knot = grid.origins.item(slot)
        if shape == scores.NOTHING:
            return None
        factors: list[Factor] = [Power(column, knot) if line else Hinge(column, knot, sign)]
        if shape == scores.PAIR or (self.settings.mirrors and not line and self._has_room(term)):
            factors.append(Hinge(column, knot, -sign))
        return self._add(term, factors, products, norms)

    def _add_set(self, ledger: Ledger, choice: Choice) -> Step:
        parent, axis, sides = ledger.parents[choice.parent], ledger.axes[choice.axis], ledger.levels(choice)
        (sums, squares), term = self._probe(parent, make_grid([axis])), self.terms[parent]
        if axis.kind == GAP:
            return self._add(term, [Gap(axis.column)], sums[1:], squares[1:, 0].copy())
        # The other side adds nothing to the span, but is a parent of its own.
        sets = [Levels(axis.column, tuple(codes), sum(map(len, sides))) for codes in sides[: 1 + self._has_room(term)]]
        products, norms = (np.array([part[codes].sum(axis=0) for codes in sides]) for part in (sums, squares[:, 0]))
        return self._add(term, sets, products, norms)

    def _probe(self, parent: int, grid: Grid) -> tuple[Floats, Floats]:
        """A parent's moments against every term and target, and its squares, along one axis."""
        lanes = np.arange(len(self.terms))
        where = self.basis, grid, UNBINNED, lanes[parent : parent + 1], lanes
        moments, squares = self.problem.rows.reduce(sweep_terms, *where, self.problem.centre)
        return moments[0], squares[0]

    def _has_room(self, parent: Term) -> bool:
        """Whether a child of this parent could have children."""
        return len(parent) + 1 < self.settings.max_degree and self.rank + 1 < self.settings.max_terms

    def _add(self, parent: Term, factors: Sequence[Factor], products: Floats, norms: Floats) -> Step:
        """Two terms of one step share no rows, so their product is zero, as the span takes it to be."""
        gains = [
            g for g in self.span.extend(products[: len(factors)], self.span.size, norms, self.problem.scale) if g >= 0
        ]
        return Step([(*parent, factor) for factor in factors], len(gains), sum(gains))
