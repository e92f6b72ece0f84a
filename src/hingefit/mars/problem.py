"""One weighted least-squares problem over the encoded table."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Column, Floats
from hingefit.data.rows import Rows, Shard
from hingefit.errors import InputError
from hingefit.linear.gram import gram
from hingefit.mars.span import RSS_FLOOR, Span
from hingefit.model.basis import Basis, flatten
from hingefit.model.terms import Term


class Problem(NamedTuple):
    """The search fits (y − centre) · scale, so that neither a target's offset nor its units matter."""

    rows: Rows
    n: float
    weight: float  # Σ w
    coding: Floats  # (2, outputs) the centres and the scales
    tss: float  # after scaling
    sums: Floats  # (2, outputs) Σ w (y − centre), which is rounding, and Σ w (y − centre)², before scaling

    @property
    def centre(self) -> Floats:
        return self.coding[0]  # type: ignore[no-any-return]

    @property
    def scale(self) -> Floats:
        """Zero for a constant target."""
        return self.coding[1]  # type: ignore[no-any-return]

    def gram(self, basis: Basis) -> Floats:
        """Of the terms, then the scaled targets."""
        scales = np.concatenate((np.ones(len(basis.starts) - 1), self.scale))
        return gram(self.rows, basis, self.centre) * scales * scales[:, None]

    def span(self, terms: Sequence[Term], columns: Sequence[Column], capacity: int) -> Span:
        if len(terms) == 1:  # the constant alone needs no pass
            span = Span(capacity, self.sums[1] * self.scale**2)
            span.extend(self.sums[:1] * self.scale, np.array([self.weight]))
            return span
        return Span.of(self.gram(flatten(terms, columns)), len(terms), capacity)


def pose(rows: Rows, *, balance: bool = True) -> Problem:
    """With `balance`, each target gets a variance of one, and so an equal say in the choice of terms."""
    n, weight, weighted = rows.reduce(_totals)
    if not weight:
        raise InputError("A fold has no training rows of positive weight.")
    centre = weighted / weight
    sums, scales, total = rows.reduce(_deviations, centre), [], 0.0
    for drift, squares in sums.T.tolist():
        if not math.isfinite(tss := squares - drift * drift / weight):
            raise InputError("The target is too large to square in floating point. Change its units.")
        scale = math.sqrt(weight / tss) if balance and tss > 0 else 1.0
        scales.append(scale if tss > RSS_FLOOR * squares else 0.0)
        total += tss * (scales[-1] * scales[-1])
    return Problem(rows, n, weight, np.array([centre.tolist(), scales]), total, sums)


def _totals(shard: Shard) -> tuple[float, float, Floats]:
    return float(shard.counts.sum()), float(shard.w.sum()), shard.y @ shard.w


def _deviations(shard: Shard, centre: Floats) -> Floats:
    deviations = shard.y - centre[:, None]
    with np.errstate(over="ignore"):
        return np.array([deviations @ shard.w, np.square(deviations) @ shard.w])
