"""The parents that may use a group of axes, and their candidates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats, Ints
from hingefit.errors import InputError
from hingefit.mars import scores
from hingefit.mars.candidates import SQUARES, TIE, allocate, open_parent, update, update_from_memory
from hingefit.mars.directions import sweep_directions
from hingefit.mars.grid import NUMBER, Grid, make_grid
from hingefit.mars.problem import Problem
from hingefit.mars.scores import Choice, Rules, order_levels, pick
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import Span
from hingefit.mars.sweep import NO_WINDOW, sweep_terms
from hingefit.mars.window import Profile
from hingefit.model.basis import Basis
from hingefit.model.terms import Term

MAX_BYTES = 2**35
LEDGER_BINS = 6000  # a wide table is swept in parts, whose moments stay small enough to be cached and reused
SWEEP_BYTES = 2**25  # the parents of a rebuilt search are swept together while their moments stay under this
# While each candidate's products with the terms are remembered, a new term is swept on its own rows only. Otherwise
# every parent is swept on all of its rows, which needs no memory and is the quicker way when rows are few.
MEMORY_BYTES = 2**30
LANES_PER_ROW = 2.0  # that are worth remembering, for each row that a bin has


def interaction_rows(space: Space, settings: Settings) -> float:
    """The rows that any candidate needs under a parent other than the constant."""
    return settings.interaction_span * space.end_span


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
    affordable = MEMORY_BYTES / (8 * sum(candidates) + 1) - SQUARES
    worthwhile = LANES_PER_ROW * problem.n * len(sizes) / max(1, sum(sizes))
    remembered = int(max(0, min(outputs + capacity, affordable, worthwhile)))
    ledgers, first, bins = [], 0, 0
    for stop, size in enumerate(sizes, 1):
        if (bins := bins + size) > LEDGER_BINS or stop in (space.shared, len(sizes)):
            own = settings if first < space.shared else settings._replace(max_degree=1)
            ledgers.append(Ledger(space, slice(first, stop), own, problem, capacity, remembered))
            first, bins = stop, 0
    return ledgers


class Ledger:
    def __init__(
        self, space: Space, axes: slice, settings: Settings, problem: Problem, capacity: int, remembered: int
    ) -> None:
        self.space, self.settings, self.problem, self.part = space, settings, problem, axes
        self.axes = space.axes[axes]
        self.grid = space.grid if len(self.axes) == len(space.axes) else make_grid(self.axes)
        self.parents: list[Term] = []
        self._on_column: dict[int, list[int]] = {}
        for a, axis in enumerate(self.axes):
            self._on_column.setdefault(axis.column, []).append(a)
        most, self._remembered = capacity if settings.max_degree > 1 else 1, remembered
        levels = sum(len(axis.origins) for axis in self.axes if axis.kind != NUMBER)
        self.state = allocate(self.grid, levels, most, len(problem.scale), capacity, remembered)
        self.positions = np.empty(most, np.int64)  # of the parents among the terms
        self._allowed = np.full((most, len(self.axes)), scores.OPEN, np.int8)

    def enter(self, terms: Sequence[Term], first: int, basis: Basis, span: Span) -> None:
        """Sweeps the rows for the terms from `first` on: against the old parents, and as parents themselves."""
        old, lanes = self.positions[: len(self.parents)], span.lanes
        for position in range(first, len(terms)):
            self._admit(terms[position], position)
        new = range(len(old), len(self.parents))
        if len(old) and len(lanes) <= self._remembered:
            against = lanes if new else old
            moments, squares = self.sweep(basis, self.grid, 0, lanes[span.outputs + first :], against)
            update_from_memory(self.state, moments, against, old, span.inverse, span.z)
            for parent in new:
                k = self.positions.item(parent) - first
                self._open(parent, moments[k], squares[k], span)
            return
        if len(old):
            mix = span.inverse[first:, : span.size].copy()
            moments = self.problem.rows.reduce(sweep_directions, basis, self.grid, self.part.start, old, mix)
            update(self.state, moments, span.z, first)
        together = max(1, SWEEP_BYTES // (16 * len(lanes) * len(self.grid.origins)))
        for batch in (new[k : k + together] for k in range(0, len(new), together)):
            swept = self.sweep(basis, self.grid, 0, self.positions[batch.start : batch.stop], lanes)
            for parent, moments, squares in zip(batch, *swept, strict=True):
                self._open(parent, moments, squares, span)

    def sweep(
        self, basis: Basis, grid: Grid, axis: int, parents: Ints, lanes: Ints, window: tuple[int, int] = NO_WINDOW
    ) -> tuple[Floats, Floats]:
        """`sweep_terms` over all rows, on a grid that begins at one of this ledger's axes."""
        first_axis, problem = self.part.start + axis, self.problem
        return problem.rows.reduce(sweep_terms, basis, grid, first_axis, parents, lanes, problem.coding, window)

    def pick(self, rules: Rules, drawn: NDArray[np.bool_] | None, to_beat: float) -> Choice:
        """The best candidate, among the `drawn` ones of all the space's axes, if it beats that score."""
        allowed = self._allowed[: len(self.parents)]
        allowed = allowed if drawn is None else allowed * drawn[self.part]
        return Choice(*pick(self.state, allowed, rules, to_beat))

    def additive_gains(self) -> Floats:
        """Of each of the constant's admissible candidates, alone."""
        norm, free, pull = self.state.norm[0], self.state.free[0], self.state.pull[0]
        admissible = (free > scores.ADMISSIBLE * norm) & (norm > 0)
        gains: Floats = np.square(pull[:, admissible]).sum(axis=0) / free[admissible]
        return gains

    def profile(self, choice: Choice, basis: Basis, span: Span) -> Profile:
        """Of a choice's parent along its axis. Where that is not remembered, it takes a pass."""
        lanes, parent = span.lanes, choice.parent
        if len(lanes) <= self._remembered:
            return self.state, parent, choice.axis
        grid = make_grid(self.axes[choice.axis : choice.axis + 1])
        state = allocate(grid, len(grid.origins), 1, span.outputs, span.size, len(lanes))
        moments, squares = self.sweep(basis, grid, choice.axis, self.positions[parent : parent + 1], lanes)
        open_parent(state, 0, moments[0], squares[0], span.inverse, span.z, self.least_rows(parent))
        return state, 0, 0

    def least_rows(self, parent: int) -> tuple[float, float]:
        """The rows that a knot needs on each side under a parent, and that a line or a set of levels needs."""
        return (interaction_rows(self.space, self.settings),) * 2 if parent else (self.space.end_span, 0.0)

    def levels(self, choice: Choice) -> list[list[int]]:
        """The two sides of a chosen set, the lighter first."""
        _, _, first, _, stop = self.grid.axes[choice.axis].tolist()
        order, norm = order_levels(self.state, choice.parent, first, stop), self.state.norm[choice.parent]
        one, two = sorted([np.sort(order[: choice.slot]), np.sort(order[choice.slot :])], key=lambda side: -side[0])
        if norm[two].sum() < norm[one].sum() * (1 - TIE):
            one, two = two, one
        return [(one - first).tolist(), (two - first).tolist()]

    def strike(self, choice: Choice, line: bool, near: Floats) -> None:
        """Gives up a candidate whose gain was not confirmed, or only its line if that was at fault.

        The knots between the two values of a row of `near` go too, as none of them could be placed.
        """
        if choice.shape == scores.SET:
            self._allowed[choice.parent, choice.axis] = scores.CLOSED
            return
        _, _, first, split, stop = self.grid.axes[choice.axis].tolist()
        norm, knots = self.state.norm[choice.parent, first:stop], self.grid.origins[first:stop]
        line_slot = split - 1 - first
        for low, high in near:
            norm[(low < knots) & (knots < high) & (np.arange(len(knots)) != line_slot)] = 0
        norm[line_slot if line else choice.slot] = 0

    def close_knots(self, column: int) -> None:
        for a in self._on_column.get(column, ()):
            if self.axes[a].kind == NUMBER:
                allowed = self._allowed[: len(self.parents), a]
                np.minimum(allowed, scores.LINE_ONLY, out=allowed)

    def _admit(self, term: Term, position: int) -> None:
        """Makes a term a parent, if it may be one."""
        settings, parent = self.settings, len(self.parents)
        if len(term) >= settings.max_degree or term in self.parents:
            return
        closed = {a for factor in term for a in self._on_column.get(factor.column, ())}
        if term and (settings.monotone or settings.interactions):
            used = {factor.column for factor in term}
            closed |= {a for a, axis in enumerate(self.axes) if not settings.may_interact(used | {axis.column})}
        if len(closed) < len(self.axes):
            for a in closed:
                self._allowed[parent, a] = scores.CLOSED
            self.positions[parent] = position
            self.parents.append(term)

    def _open(self, parent: int, moments: Floats, squares: Floats, span: Span) -> None:
        open_parent(self.state, parent, moments, squares, span.inverse, span.z, self.least_rows(parent))
