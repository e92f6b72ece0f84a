"""Backward pruning, on the Gram matrix alone.

With V = L⁻¹ and z the targets' coordinates, the coefficients are Vᵀz, and column j of V is the direction that only term
j spans. Dropping the term projects that direction out of V and z, which is as stable as Gram–Schmidt.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats, Ints
from hingefit.kernel import kernel, subkernel
from hingefit.linear.intrinsics import inner
from hingefit.linear.penalised import inverse_root
from hingefit.mars.candidates import TIE
from hingefit.mars.cost import set_costs
from hingefit.mars.span import RSS_FLOOR, Span
from hingefit.model.terms import Term


def drop_order(span: Span, terms: Sequence[Term], fixed: int, n: float, rss: float) -> tuple[Ints, Floats, Floats]:
    """Ranks `terms`, the span's independent ones, so that the model of each size is a prefix.

    The first `fixed` stay first. Also gives, for sizes from one up, the RSS (`rss` at the largest) and the cost of the
    sets of levels.
    """
    costs = set_costs(terms)
    uses = np.array([[factor in term for factor in costs] for term in terms], np.bool_).reshape(len(terms), -1)
    kept = np.array(span.independent())
    directions, z = span.inverse.take(kept, axis=0).T.take(kept, axis=0), span.z.T.take(kept, axis=1)
    floor = RSS_FLOOR * span.total
    return _prune(directions, z, uses, np.array([*costs.values()], float), fixed, rss, floor, n)


def importances(gram: Floats, terms: Sequence[Term], width: int, coef: Floats) -> Floats:
    """For each column, the squared part of the fitted values that the terms without it cannot reproduce, as shares."""
    root = inverse_root(gram)
    uses = np.zeros((width, len(terms)), np.bool_)
    for k, (term, norm) in enumerate(zip(terms, gram.diagonal().tolist(), strict=True)):
        for factor in term:
            uses[factor.column, k] = norm > 0
    shares = _rises(root.T.copy(), coef[1:].T @ gram[1:] @ root.T, uses)
    return shares / (shares.sum() or 1)


@kernel
def _rises(directions: Floats, z: Floats, groups: NDArray[np.bool_]) -> Floats:
    """The rise in RSS from dropping the terms that each row of `groups` marks."""
    rises, left, z_left = np.zeros(len(groups)), directions, z
    for g in range(len(groups)):
        untouched = True
        for term in range(len(directions)):
            if groups[g, term]:
                if untouched:
                    left, z_left, untouched = directions.copy(), z.copy(), False
                rises[g] += _rise(left[term], z_left)
                _drop(left, z_left, term)
    return rises


@kernel
def _prune(
    directions: Floats,
    z: Floats,
    uses: NDArray[np.bool_],
    costs: Floats,
    fixed: int,
    rss: float,
    floor: float,
    n: float,
) -> tuple[Ints, Floats, Floats]:
    size = len(directions)
    order, losses, extras, users = np.empty(size, np.int64), np.empty(size), np.zeros(size), np.zeros(len(costs))
    for k in range(size):
        order[k] = k
        for s in range(len(costs)):
            users[s] += uses[k, s]
    for last in range(size - 1, -1, -1):
        losses[last] = max(rss, floor)
        for s in range(len(costs)):
            extras[last] += costs[s] * (users[s] > 0)
        best, least = last, np.inf
        for k in range(last, fixed - 1, -1):  # of near-equals, the newest goes
            refund = 0.0
            for s in range(len(costs)):
                refund += costs[s] * (uses[order[k], s] and users[s] == 1)
            rise = _rise(directions[order[k]], z)
            score = max(rss + rise, floor) * math.exp(-2 * refund / n)
            if score < least - TIE * rise - 1e-15 * rss:
                best, least = k, score
        term = order[best]
        for k in range(best, last):
            order[k] = order[k + 1]
        order[last] = term
        rss += _rise(directions[term], z)
        _drop(directions, z, term)
        for s in range(len(costs)):
            users[s] -= uses[term, s]
    return order, losses, extras


@subkernel
def _rise(direction: Floats, z: Floats) -> float:
    norm: float = inner(direction, direction)
    total = 0.0
    for output in range(len(z)):
        total += inner(direction, z[output]) ** 2
    return total / norm


@subkernel
def _drop(directions: Floats, z: Floats, term: int) -> None:
    direction = directions[term]
    norm = inner(direction, direction)
    for k in range(len(directions) + len(z)):
        if k != term:
            other = directions[k] if k < len(directions) else z[k - len(directions)]
            share = inner(other, direction) / norm
            for i in range(len(other)):
                other[i] -= share * direction[i]
