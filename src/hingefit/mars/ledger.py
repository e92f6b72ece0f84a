"""The parents that may use a group of axes, and their candidates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats
from hingefit.data.rows import Shard
from hingefit.errors import InputError
from hingefit.mars import scores
from hingefit.mars.candidates import TIE, allocate, open_parent, strike_between, update, update_from_memory
from hingefit.mars.directions import sweep_directions
from hingefit.mars.grid import GAP, NUMBER, level_axis, make_grid
from hingefit.mars.problem import Problem
from hingefit.mars.scores import Choice, Rules, order_levels, pick
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import Span
from hingefit.mars.sweep import sweep_terms
from hingefit.model.basis import Basis, flatten
from hingefit.model.terms import Term

MAX_BYTES = 2**35
LEDGER_BINS = 6000  # a wide table is swept in parts, whose moments stay small enough to be cached and reused
SWEEP_BYTES = 2**25  # the parents of a rebuilt search are swept together while their moments stay under this
# While each candidate's products with the terms are remembered, a new term is swept on its own rows only. Otherwise
# every parent is swept on all of its rows, which needs no memory and is the quicker way when rows are few.
MEMORY_BYTES, ROWS_PER_TERM = 2**30, 50


def least_rows(space: Space, settings: Settings, parent: Term) -> tuple[float, float]:
    """The rows that a knot needs on each side under this parent, and that a line or a set of levels needs."""
    return (settings.interaction_span * space.end_span,) * 2 if parent else (space.end_span, 0.0)


def open_ledgers(space: Space, settings: Settings, problem: Problem, capacity: int) -> list["Ledger"]:
    """Shares out the axes. `capacity` is the most terms that the search may come to hold."""
    sizes, outputs = [len(axis.origins) for axis in space.axes], len(problem.scale)
    parents = [capacity if a < space.shared and settings.max_degree > 1 else 1 for a in range(len(sizes))]
    candidates = [size * count for size, count in zip(sizes, parents, strict=True)]
    levels = sum(count for count, axis in zip(candidates, space.axes, strict=True) if axis.kind != NUMBER)
    if (needed := 8 * (sum(candidates) * (3 + outputs) + levels * capacity)) > MAX_BYTES:
        raise InputError(
            f"The search could need {needed / 2**30:,.0f} GB, and the limit is {MAX_BYTES // 2**30} GB. "
            "Lower max_terms or max_degree, or use fewer columns."
        )
    remembered = int(min(capacity + outputs + 1, MEMORY_BYTES / (8 * sum(candidates) + 1), problem.n / ROWS_PER_TERM))
    ledgers, first, bins = [], 0, 0
    for stop, size in enumerate(sizes, 1):
        if (bins := bins + size) > LEDGER_BINS or stop in (space.shared, len(sizes)):
            own = settings if first < space.shared else settings._replace(max_degree=1)
            ledgers.append(Ledger(space, slice(first, stop), own, problem, capacity, remembered))
            first, bins = stop, 0
    return ledgers


def compile_updates() -> None:
    """Runs the kernels that a search first needs in its second step, on no parents, so that they are compiled."""
    grid, none, two = make_grid([level_axis(0, GAP, 0.0, 2)]), np.empty(0, np.int64), np.zeros((2, 1))
    state, shard = allocate(grid, 2, 2, 1, 1, 1), Shard(np.zeros((1, 1)), np.zeros((1, 1)), np.ones(1), np.ones(1), 0)
    moments = sweep_directions(shard, flatten([()], []), grid, 0, none, two)
    update(state, grid, moments, two, 0)
    update_from_memory(state, grid, moments, none, two, two)


class Ledger:
    def __init__(
        self, space: Space, axes: slice, settings: Settings, problem: Problem, capacity: int, remembered: int
    ) -> None:
        self.space, self.settings, self.problem, self.part = space, settings, problem, axes
        self.axes = space.axes[axes]
        self.grid = make_grid(self.axes)
        self.parents: list[int] = []  # positions among the terms
        self._rows: dict[Term, int] = {}  # each parent's place in the state
        self._number_axis = {axis.column: a for a, axis in enumerate(self.axes) if axis.kind == NUMBER}
        self._on_column: dict[int, list[int]] = {}
        for a, axis in enumerate(self.axes):
            self._on_column.setdefault(axis.column, []).append(a)
        most, outputs, self._remembered = capacity if settings.max_degree > 1 else 1, len(problem.scale), remembered
        levels = sum(len(axis.origins) for axis in self.axes if axis.kind != NUMBER)
        # Pages are touched only as parents and terms come.
        self.state = allocate(self.grid, levels, most, outputs, capacity, self._remembered)
        self._allowed, self._min_rows = np.empty((most, len(self.axes)), np.int64), np.empty(most)

    def enter(self, terms: Sequence[Term], first: int, basis: Basis, span: Span) -> None:
        """Sweeps the rows for the terms from `first` on: against the old parents, and as parents themselves."""
        old, size, lanes = np.array(self.parents, np.int64), len(terms), len(terms) + len(self.problem.scale)
        new = [k for k in range(first, size) if self._admit(terms[k], k)]
        everything, rows, z = np.arange(size), self.problem.rows, span.z[first:]
        where = basis, self.grid, self.part.start
        if not len(old) or lanes >= self._remembered:
            if len(old):
                moments = rows.reduce(sweep_directions, *where, old, span.directions(first))
                update(self.state, self.grid, moments, z, first)
            together = max(1, SWEEP_BYTES // (16 * lanes * len(self.grid.origins)))
            for batch in (new[k : k + together] for k in range(0, len(new), together)):
                swept = rows.reduce(sweep_terms, *where, np.array(batch), everything, self.problem.centre)
                self._open(terms, batch, *swept, span)
        elif new:
            moments, squares = rows.reduce(sweep_terms, *where, everything[first:], everything, self.problem.centre)
            update_from_memory(self.state, self.grid, moments, old, span.directions(first), z)
            self._open(terms, range(first, size), moments, squares, span)
        else:
            moments, _ = rows.reduce(sweep_terms, *where, everything[first:], old, self.problem.centre[:0])
            update_from_memory(self.state, self.grid, moments, everything[: len(old)], span.directions(first), z)

    def pick(self, rules: Rules, drawn: NDArray[np.bool_] | None, to_beat: float) -> Choice:
        """The best candidate, among the `drawn` ones of all the space's axes, if it beats that score."""
        allowed = self._allowed if drawn is None else self._allowed[: len(self.parents)] * drawn[self.part]
        return Choice(*pick(self.state, self.grid, allowed, self._min_rows[: len(self.parents)], rules, to_beat))

    def fine_knots(self, choice: Choice) -> Floats:
        """Where a chosen hinge may be placed, or the centre of a chosen line."""
        if choice.shape == scores.LINE:
            return self.grid.origins[self.state.turns.item(choice.parent, choice.axis, 1) :][:1]
        axis = self.axes[choice.axis]
        return self.space.tallies[axis.column].values[
            self.space.window(axis, choice.slot - self.grid.axes.item(choice.axis, 2))
        ]

    def levels(self, choice: Choice) -> tuple[list[int], list[int]]:
        """The two sides of a chosen set, the lighter first."""
        _, _, first, _, stop = self.grid.axes[choice.axis].tolist()
        order, norm = order_levels(self.state, choice.parent, first, stop), self.state.norm[choice.parent]
        one, two = sorted([np.sort(order[: choice.slot]), np.sort(order[choice.slot :])], key=lambda side: -side[0])
        if norm[two].sum() < norm[one].sum() * (1 - TIE):
            one, two = two, one
        return (one - first).tolist(), (two - first).tolist()

    def strike(self, choice: Choice, line: bool) -> None:
        """Gives up a candidate whose gain was not confirmed, or only its line if that was at fault."""
        if choice.shape == scores.SET:
            self._allowed[choice.parent, choice.axis] = scores.CLOSED
        else:
            self.state.norm[choice.parent, self.grid.axes[choice.axis, 3] - 1 if line else choice.slot] = 0

    def keep_clear(self, parent: Term, column: int, low: float, high: float) -> None:
        """Strikes a parent's knots between two values."""
        if parent in self._rows and column in self._number_axis:
            strike_between(self.state.norm[self._rows[parent]], self.grid, self._number_axis[column], low, high)

    def close_knots(self, column: int) -> None:
        if column in self._number_axis:
            allowed = self._allowed[: len(self.parents), self._number_axis[column]]
            np.minimum(allowed, scores.LINE_ONLY, out=allowed)

    def _admit(self, term: Term, position: int) -> bool:
        """Makes a term a parent, if it may be one."""
        if len(term) >= self.settings.max_degree or term in self._rows:
            return False
        allowed = self._allowed[len(self.parents)]
        closed = [a for factor in term for a in self._on_column.get(factor.column, ())]
        allowed.fill(scores.OPEN)
        for a in closed:
            allowed[a] = scores.CLOSED
        if term and (self.settings.monotone or self.settings.interactions):
            used = {factor.column for factor in term}
            allowed *= [self.settings.may_interact(used | {axis.column}) for axis in self.axes]
            closed = np.flatnonzero(allowed == scores.CLOSED).tolist()
        if len(closed) == len(allowed):
            return False
        self._min_rows[len(self.parents)], self._rows[term] = (
            least_rows(self.space, self.settings, term)[1],
            len(self.parents),
        )
        self.parents.append(position)
        return True

    def _open(self, terms: Sequence[Term], swept: Sequence[int], moments: Floats, squares: Floats, span: Span) -> None:
        """Starts the candidates of those swept terms that are new parents."""
        for i, k in enumerate(swept):
            if (row := self._rows.get(terms[k])) is not None and self.parents[row] == k:
                swept_by, limits = (self.grid, moments[i], squares[i]), least_rows(self.space, self.settings, terms[k])
                open_parent(self.state, row, *swept_by, span.inverse, span.z, self.problem.scale, limits)
