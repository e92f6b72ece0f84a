"""The bounds that keep an effect monotone."""

from collections.abc import Mapping, Sequence

import numpy as np

from hingefit.data.column import Floats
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
