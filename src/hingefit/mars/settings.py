"""What a user can ask of the search. Columns are given by position."""

from collections.abc import Mapping
from typing import NamedTuple


class Settings(NamedTuple):
    max_degree: int = 1
    max_terms: int = 21  # in the forward pass, counting the constant
    penalty: float = 2.0  # GCV's cost of a knot; negative turns pruning off
    tol: float | None = None
    idle_steps: int | None = None  # stop after so many in a row that noise could explain, as GCV won't on wide tables
    min_span: int | None = None
    end_span: int | None = None
    interaction_span: float = 2.0  # times the end span: a thin corner of two columns invites wild slopes
    ridge: float = 0.0  # while terms are chosen under a loss other than squared error
    max_kept: int | None = None  # terms after pruning, counting the constant
    max_knots: Mapping[int, int] = {}
    forced: tuple[int, ...] = ()
    excluded: tuple[int, ...] = ()
    interactions: tuple[frozenset[int], ...] | None = None  # an interaction's columns must lie within one of these
    monotone: Mapping[int, int] = {}
    mirrors: bool = False  # whether a lone hinge's mirror image is a parent too: more accurate, at twice the time
    column_share: float = 1.0  # of the axes, drawn anew at each step, which makes bagged members differ
    seed: int = 0

    def may_interact(self, columns: set[int]) -> bool:
        if not columns.isdisjoint(self.monotone):
            return False
        return self.interactions is None or any(columns <= group for group in self.interactions)


def default_penalty(degree: int) -> float:
    return 2.0 if degree == 1 else 3.0
