"""Evaluates terms on rows. Every pass and every prediction gets its term values from here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Column, Floats, Ints
from hingefit.kernel import kernel, subkernel
from hingefit.model.terms import Factor, Hinge, Levels, Power, Step

BLOCK = 512  # rows at a time: a block of term values stays in the processor's cache
POWER, HINGE, ROUNDED, LEVELS, GAP, STEP = range(6)
UNBOUNDED = (-np.inf, np.inf)


class Basis(NamedTuple):
    """Terms in the flat form that kernels read."""

    starts: Ints  # (terms + 1,) each term's first row in `factors`
    factors: Floats  # (factors, 9) kind, column, fill, low, high, centre, scale, and two numbers particular to the kind
    members: NDArray[np.uint8]  # for each set of levels in turn, a flag for each level of its column


def flatten(
    terms: Sequence[Sequence[Factor | Step]],
    columns: Sequence[Column],
    held: Mapping[int, tuple[float, float]] | None = None,
) -> Basis:
    """`held` gives the range within which a column is held."""
    return write_terms(empty_basis(len(terms), sum(map(len, terms))), 0, terms, columns, held)


def empty_basis(terms: int, factors: int) -> Basis:
    """Room for so many terms and factors."""
    return Basis(np.zeros(terms + 1, np.int64), np.empty((factors, 9)), np.empty(0, np.uint8))


def write_terms(
    basis: Basis,
    first: int,
    terms: Sequence[Sequence[Factor | Step]],
    columns: Sequence[Column],
    held: Mapping[int, tuple[float, float]] | None = None,
) -> Basis:
    """The basis with these terms from position `first` on. It writes into the arrays that have room."""
    numbers: list[float] = []
    starts, factors, members = basis
    start = stop = starts.item(first)
    for k, term in enumerate(terms, first + 1):
        for factor in term:
            column = columns[factor.column]
            low, high = held.get(factor.column, UNBOUNDED) if held else UNBOUNDED
            kind, centre, scale, one, two = _numbers(factor, len(members))
            numbers += kind, factor.column, column.fill or 0.0, low, high, centre, scale, one, two
            if type(factor) is Levels:
                flags = np.zeros(len(column.levels), np.uint8)
                flags[list(factor.codes)] = 1
                members = np.append(members, flags)
        starts[k] = stop = stop + len(term)
    factors[start:stop].ravel()[:] = numbers
    return basis if members is basis.members else Basis(starts, factors, members)


def _numbers(factor: Factor | Step, members: int) -> tuple[float, float, float, float, float]:
    if type(factor) is Hinge:  # `isinstance` and `match` take several times as long on these classes
        return ROUNDED if factor.after else HINGE, factor.knot, factor.sign, factor.before, factor.after
    if type(factor) is Power:
        return POWER, factor.centre, factor.scale, factor.power, 0
    if type(factor) is Step:
        return STEP, factor.knot, factor.sign, 0, 0
    return LEVELS if type(factor) is Levels else GAP, 0, 1, members, 0


@subkernel
def evaluate_term(basis: Basis, term: int, x: Floats, start: int, out: Floats) -> None:
    """Writes a term's values on the rows from `start` into the one-dimensional `out`."""
    size, lead = len(out), basis.starts[term]
    if lead == basis.starts[term + 1] or basis.factors[lead, 0] > HINGE:
        for i in range(size):
            out[i] = 1.0
    for f in range(lead, basis.starts[term + 1]):
        row = basis.factors[f]
        kind, fill, low, high = row[0], row[2], row[3], row[4]
        centre, scale, first, second = row[5], row[6], row[7], row[8]
        values = x[int(row[1]), start : start + size]
        if kind == HINGE and -low == high == np.inf:  # as in every search, where it is worth the shorter loop
            for i in range(size):
                v = (or_fill(values[i], fill) - centre) * scale
                out[i] = (1.0 if f == lead else out[i]) * (v if v > 0 else 0.0)
        elif kind == HINGE:
            for i in range(size):
                v = (_settled(values[i], fill, low, high) - centre) * scale
                out[i] = (1.0 if f == lead else out[i]) * (v if v > 0 else 0.0)
        elif kind == POWER:
            for power in range(int(first)):
                fresh = f == lead and power == 0
                for i in range(size):
                    out[i] = (1.0 if fresh else out[i]) * ((_settled(values[i], fill, low, high) - centre) * scale)
        elif kind == LEVELS:
            for i in range(size):
                out[i] *= basis.members[np.uint32(first + _settled(values[i], fill, low, high))]
        elif kind == GAP:
            for i in range(size):
                out[i] *= values[i] != values[i]
        elif kind == STEP:
            for i in range(size):
                out[i] *= (_settled(values[i], fill, low, high) - centre) * scale > 0
        else:
            width = first + second
            for i in range(size):
                v = (_settled(values[i], fill, low, high) - centre) * scale
                s = (v + first) / width if v > -first else 0.0
                out[i] *= v if v >= second else s * s * (2 * second - first + s * (first - second))


@subkernel
def or_fill(value: float, fill: float) -> float:
    return value if value == value else fill


@subkernel
def _settled(value: float, fill: float, low: float, high: float) -> float:
    value = or_fill(value, fill)
    value = value if value > low else low
    return value if value < high else high


@kernel
def evaluate(basis: Basis, x: Floats, start: int, stop: int) -> Floats:
    """The (terms, rows) values on rows `start` to `stop` of the (columns, rows) array `x`."""
    out = np.empty((len(basis.starts) - 1, stop - start))
    for term in range(len(out)):
        evaluate_term(basis, term, x, start, out[term])
    return out


@kernel
def combine(basis: Basis, coef: Floats, x: Floats) -> Floats:
    """The (sums, rows) sums of the terms times the (terms, sums) coefficients."""
    out, scratch = np.zeros((coef.shape[1], x.shape[1])), np.empty(BLOCK)
    for start in range(0, x.shape[1], BLOCK):
        values = scratch[: min(BLOCK, x.shape[1] - start)]
        for term in range(len(coef)):
            evaluate_term(basis, term, x, start, values)
            for k in range(coef.shape[1]):
                weight, total = coef[term, k], out[k, start : start + len(values)]
                if weight != 0:
                    for i in range(len(values)):
                        total[i] += weight * values[i]
    return out
