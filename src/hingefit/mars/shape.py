"""Constraints on the shape of an effect: monotone slopes, and rounded hinges."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Column, Floats
from hingefit.model.terms import Hinge, Power, Term, knots_by_column


def slope_bounds(terms: Sequence[Term], monotone: Mapping[int, int]) -> Floats:
    """Rows that turn the coefficients into each monotone column's segment slopes, none of which may be negative."""
    rows, knots = [], knots_by_column(terms) if monotone else {}
    for column, direction in monotone.items():
        own = [term[0] if term and term[0].column == column else None for term in terms]
        for left in [-np.inf, *knots.get(column, [])]:
            slopes = [
                f.sign * ((left >= f.knot) == (f.sign > 0)) if isinstance(f, Hinge) else isinstance(f, Power)
                for f in own
            ]
            if any(slopes):
                rows.append(direction * np.array(slopes, float))
    return np.array(rows).reshape(len(rows), len(terms))


def rounded(terms: Sequence[Term], columns: Sequence[Column], monotone: Mapping[int, int]) -> list[Term]:
    """Friedman's cubic hinges: each bends from midway to its neighbour below to midway to its neighbour above.

    Neighbours are the knots on the same column among terms of the same columns. A monotone column's hinges bend
    equally on both sides, since only then does the slope stay between those of the two segments.
    """
    groups: dict[frozenset[int], list[Term]] = {}
    for term in terms:
        groups.setdefault(frozenset(factor.column for factor in term), []).append(term)
    smooth: dict[Term, Term] = {}
    for group in groups.values():
        reach = {}
        for j, knots in knots_by_column(group).items():
            gaps = [(b - a) / 2 for a, b in pairwise([columns[j].low, *knots, columns[j].high])]
            for knot, sides in zip(knots, pairwise(gaps), strict=True):
                reach[j, knot] = (min(sides), min(sides)) if j in monotone else sides
        for term in group:
            smooth[term] = tuple(_round(f, *reach[f.column, f.knot]) if isinstance(f, Hinge) else f for f in term)
    return [smooth[term] for term in terms]


def _round(hinge: Hinge, below: float, above: float) -> Hinge:
    before, after = (below, above) if hinge.sign > 0 else (above, below)
    return replace(hinge, before=before, after=after)
