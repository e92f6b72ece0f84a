"""The terms of linear and polynomial models, and their coefficients in the user's units.

A model is fitted and predicts in powers of u = (x − centre) · scale. Its coefficients are shown for powers of x.
"""

import math
from collections.abc import Sequence

import numpy as np

from hingefit.data.column import Column, Floats, Ints, quoted
from hingefit.errors import InputError
from hingefit.kernel import kernel
from hingefit.linear.residuals import add_product
from hingefit.model.terms import Factor, Levels, Power, Term

CANCELLED = 1e-25  # a sum this much smaller than its parts is the rounding of double-double arithmetic


def expand(
    columns: Sequence[Column],
    degrees: Sequence[int],
    centres: Sequence[float],
    scales: Sequence[float],
    *,
    interactions: bool = False,
    intercept: bool = True,
) -> list[Term]:
    """The constant, each column's powers or dummies in turn, and then the cross terms by rising total degree."""
    terms: list[Term] = [()] if intercept else []
    spanned, choices = intercept, []
    for j, (column, degree) in enumerate(zip(columns, degrees, strict=True)):
        factors: list[Factor]
        if column.kind == "category" and degree:
            factors = [Levels(j, (code,)) for code in range(1, len(column.levels))]
            # The first level is the baseline, unless nothing stands for it or it is the only one.
            if not (spanned and factors):
                terms.append((Levels(j, (0,)),))
            spanned = True
        else:
            factors = [Power(j, centres[j], scales[j], power) for power in range(1, degree + 1)]
        terms += [(factor,) for factor in factors]
        choices.append(factors)
    return terms + _cross_terms(choices, cross_degree(degrees)) if interactions else terms


def cross_degree(degrees: Sequence[int]) -> int:
    """The highest total degree of a cross term."""
    return max(2, *degrees)


def degree_of(factor: Factor) -> int:
    return factor.power if isinstance(factor, Power) else 1


def check_size(columns: Sequence[Column], degrees: Sequence[int], interactions: bool, limit: int) -> int:
    """About how many terms `expand` would give. Refuses more than `limit`, before any is built."""
    own = [min(d, 1) * max(1, len(c.levels) - 1) if c.levels else d for c, d in zip(columns, degrees, strict=True)]
    count = 1.0 + sum(own)
    if interactions:
        by_degree = np.eye(1, cross_degree(degrees) + 1)[0]
        for column, size in zip(columns, own, strict=True):
            by_degree = np.convolve(by_degree, [1, size] if column.levels else [1] * (size + 1))[: len(by_degree)]
        count = by_degree.sum()
    if count <= limit:
        return int(count)
    largest = columns[int(np.argmax(own))]
    if len(largest.levels) > min(count / 2, limit):
        cure = f"Column {quoted(largest.name)} has {len(largest.levels):,} levels: leave it out or merge levels."
    else:
        cure = (
            "Use fewer columns" + ", a lower degree" * (max(degrees) > 1) + " or no interactions" * interactions + "."
        )
    raise InputError(f"This fit would have {count:,.0f} terms, and the limit for these rows is {limit:,}. {cure}")


def uncentred(term: Term) -> Term:
    """The term that a coefficient in the user's units multiplies."""
    return tuple(Power(f.column, power=f.power) if isinstance(f, Power) else f for f in term)


def lowered(term: Term, position: int) -> Term:
    """The term with one power less of a factor."""
    f = term[position]
    assert isinstance(f, Power)
    rest = (Power(f.column, f.centre, f.scale, f.power - 1),) if f.power > 1 else ()
    return (*term[:position], *rest, *term[position + 1 :])


def to_user_units(terms: Sequence[Term], high: Floats, low: Floats | None = None) -> Floats:
    """Converts (terms, any) coefficients, which may be double-double, by Horner's shift in one column at a time."""
    index = {term: t for t, term in enumerate(terms)}
    steps, exponents = [], [0] * len(terms)
    for t, term in enumerate(terms):
        for position, f in enumerate(term):
            if isinstance(f, Power):
                exponents[t] += f.power * (math.frexp(f.scale)[1] - 1)
                if f.centre:
                    below = index[lowered(term, position)]
                    steps += [(f.column, turn, -f.power, below, t, -f.centre * f.scale) for turn in range(f.power)]
    table = np.array(sorted(steps)).reshape(-1, 6)
    high, low = np.array(high, order="C"), np.zeros(high.shape) if low is None else np.array(low, order="C")
    _shift(table[:, 3:5].astype(np.int64), table[:, 5].copy(), high, low)
    with np.errstate(over="ignore"):
        converted: Floats = np.ldexp(high + low, np.array(exponents)[:, None])
    return converted


def _cross_terms(choices: Sequence[Sequence[Factor]], highest: int) -> list[Term]:
    growing: list[tuple[int, Term]] = [(0, ())]
    found = []
    for factors in choices:
        new = [(d + degree_of(f), (*term, f)) for d, term in growing for f in factors if d + degree_of(f) <= highest]
        growing += [(d, term) for d, term in new if d < highest]
        found += [(d, term) for d, term in new if len(term) > 1]
    found.sort(key=lambda item: (item[0], [(f.column, -degree_of(f)) for f in item[1]]))
    return [term for _, term in found]


@kernel
def _shift(pairs: Ints, multipliers: Floats, high: Floats, low: Floats) -> None:
    """For each pair of rows in turn, adds a multiple of the second to the first."""
    for step in range(len(pairs)):
        to, source, by = pairs[step, 0], pairs[step, 1], multipliers[step]
        for k in range(high.shape[1]):
            a, b = add_product(high[to, k], low[to, k], high[source, k], low[source, k], by, 0.0)
            high[to, k], low[to, k] = (0.0, 0.0) if abs(a + b) < CANCELLED * abs(high[to, k]) else (a, b)
