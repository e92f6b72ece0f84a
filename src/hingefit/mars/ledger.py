"""The parents that may use a group of axes, and their candidates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Ints
from hingefit.errors import InputError
from hingefit.mars import scores
from hingefit.mars.candidates import TIE, allocate, open_parent, update, update_from_memory
from hingefit.mars.grid import NUMBER, make_grid
from hingefit.mars.problem import Problem
from hingefit.mars.scores import Choice, Rules, order_levels, pick
from hingefit.mars.settings import Settings
from hingefit.mars.space import Space
from hingefit.mars.span import Span
from hingefit.mars.sweep import GROUP, Moments, Request, sweep
from hingefit.model.basis import Basis
from hingefit.model.terms import Term

INTERACTION_SPAN = 2  # times the rows that a knot needs on each side: a thin corner of two columns invites wild slopes
MINROWS = 1
MAX_BYTES = 2**35
# While each candidate's products with the terms are remembered, a new term is swept on its own rows only. Otherwise
# every parent is swept on all of its rows, which needs no memory and is the quicker way when rows are few.
MEMORY_BYTES, ROWS_PER_TERM = 2**30, 50
SWEEP_BYTES = 2**25  # new parents are swept together while their moments stay under this


def spans(space: Space, parent: Term) -> tuple[float, float]:
    """The rows that a knot needs on each side under this parent, and that a line or a set of levels needs."""
    return (
        (float(INTERACTION_SPAN * space.end_span), float(MINROWS * space.end_span))
        if parent
        else (float(space.end_span), 0.0)
    )


class Ledger:
    def __init__(self, space: Space, axes: slice, max_degree: int, problem: Problem, capacity: int) -> None:
        self.space, self.axes, self.first_axis, self.max_degree = space, space.axes[axes], axes.start, max_degree
        self.grid = make_grid(self.axes)
        self.parents: list[int] = []  # positions among the terms
        self._rows: dict[Term, int] = {}
        most, outputs = capacity if max_degree > 1 else 1, len(problem.scale)
        levels = sum(len(axis.origins) for axis in self.axes if axis.kind != NUMBER)
        needed = 8 * most * (len(self.grid.origins) * (3 + outputs) + levels * capacity)
        if needed > MAX_BYTES:
            raise InputError(
                f"The search could need {needed / 2**30:,.0f} GB, and the limit is {MAX_BYTES // 2**30} GB. "
                "Lower max_terms or max_degree, or use fewer columns."
            )
        affordable = MEMORY_BYTES // (8 * most * len(self.grid.origins))
        self._remembered = int(min(capacity + outputs + GROUP, affordable, problem.n / ROWS_PER_TERM))
        # Pages are touched only as parents and terms come.
        self.state = allocate(self.grid, levels, most, outputs, capacity, self._remembered)
        self._allowed, self._min_rows = np.empty((most, len(self.axes)), np.int64), np.empty(most)

    def enter(
        self, terms: Sequence[Term], first: int, basis: Basis, span: Span, problem: Problem, settings: Settings
    ) -> None:
        """Sweeps the rows for the terms from `first` on: against the old parents, and as parents themselves."""
        old, size, lanes = np.array(self.parents, np.int64), len(terms), len(terms) + len(problem.scale)
        new = [k for k in range(first, size) if self._admit(terms[k], k, settings)]
        everything, mix, z = np.arange(size), span.directions(first if len(old) else size), span.z[first:]

        def gather(terms: Ints, old: Ints, new: Ints, width: int) -> Moments:
            request = Request(terms, old, mix, new, width, problem.centre)
            return problem.rows.reduce(sweep, basis, self.grid, self.first_axis, request)

        if not len(old):
            together = max(1, SWEEP_BYTES // (16 * size * len(self.grid.origins)))
            for batch in (new[k : k + together] for k in range(0, len(new), together)):
                self._open(terms, batch, gather(everything, old, np.array(batch), lanes), span, problem)
        elif lanes + GROUP > self._remembered:
            moments = gather(everything, old, np.array(new, np.int64), lanes)
            update(self.state, self.grid, moments.old, z, first)
            self._open(terms, new, moments, span, problem)
        elif new:
            moments = gather(everything, old[:0], everything[first:], lanes)
            update_from_memory(self.state, self.grid, moments.new, old, mix, z)
            self._open(terms, range(first, size), moments, span, problem)
        else:
            places = np.arange(len(old) + size - first)
            moments = gather(np.concatenate((old, everything[first:])), old[:0], places[len(old) :], len(old))
            update_from_memory(self.state, self.grid, moments.new, places[: len(old)], mix, z)

    def _open(self, terms: Sequence[Term], swept: Sequence[int], moments: Moments, span: Span, problem: Problem) -> None:
        for k, sums, squares in zip(swept, moments.new, moments.squares, strict=True):
            if (row := self._rows.get(terms[k])) is not None and self.parents[row] == k:
                limits = spans(self.space, terms[k])
                open_parent(self.state, row, self.grid, sums, squares, span.inverse, span.z, problem.scale, *limits)

    def pick(self, rules: Rules, drawn: NDArray[np.bool_] | None) -> Choice:
        """The best candidate, among the `drawn` ones of all the space's axes."""
        allowed = self._allowed if drawn is None else self._allowed * drawn[self.first_axis :][: len(self.axes)]
        return Choice(*pick(self.state, self.grid, allowed, self._min_rows[: len(self.parents)], rules))

    def centre(self, choice: Choice) -> float:
        return float(self.grid.origins[self.state.turns[choice.parent, choice.axis, 1]])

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

    def keep_clear(self, parent: Term, column: int, near: tuple[float, float]) -> None:
        """Strikes a parent's knots between two values."""
        for a in self._number_axes(column) if parent in self._rows else ():
            _, _, first, split, _ = self.grid.axes[a].tolist()
            origins, norm = self.axes[a].origins, self.state.norm[self._rows[parent]]
            line = norm[split - 1]
            norm[first + origins.searchsorted(near[0], "right") : first + origins.searchsorted(near[1])] = 0
            norm[split - 1] = line

    def close_knots(self, column: int) -> None:
        for a in self._number_axes(column):
            allowed = self._allowed[: len(self.parents), a]
            np.minimum(allowed, scores.LINE_ONLY, out=allowed)

    def _number_axes(self, column: int) -> list[int]:
        return [a for a, axis in enumerate(self.axes) if axis.column == column and axis.kind == NUMBER]

    def _admit(self, term: Term, position: int, settings: Settings) -> bool:
        """Makes a term a parent, if it may be one."""
        if len(term) >= self.max_degree or term in self._rows:
            return False
        used = {factor.column for factor in term}
        allowed = [not used or (a.column not in used and settings.may_interact(used | {a.column})) for a in self.axes]
        if not any(allowed):
            return False
        row = self._rows[term] = len(self.parents)
        self.parents.append(position)
        self._allowed[row], self._min_rows[row] = np.multiply(allowed, scores.OPEN), spans(self.space, term)[1]
        return True
