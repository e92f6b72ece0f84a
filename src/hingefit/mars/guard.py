"""The range guard, which keeps interactions from predicting wildly away from the data."""

from typing import Literal, TypeVar

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.data.rows import Rows, Shard
from hingefit.model.basis import Basis, combine
from hingefit.model.model import Guard, Model
from hingefit.model.terms import Hinge, Power

Extrapolation = Literal["auto", "linear", "hold"]
Bound = TypeVar("Bound", float, Floats)
MARGIN = 0.1  # of the training range, on each side


def guarded(model: Model, rows: Rows, extrapolation: Extrapolation) -> Model:
    """The model with its guard, which changes no prediction on `rows`."""
    least_degree = {"auto": 2, "hold": 1, "linear": np.inf}[extrapolation]
    interacting = {
        f.column for term in model.terms if len(term) >= least_degree for f in term if type(f) in (Hinge, Power)
    }
    if not interacting:
        return model
    held = {j: widened(model.columns[j].low, model.columns[j].high) for j in sorted(interacting)}
    covered = np.array([any(factor.column in held for factor in term) for term in model.terms])[:, None]
    low, high = widened(*rows.reduce(_extent, model.basis, model.coef * covered, merge=widest))
    return replace(model, guard=Guard(held, low, high))


def widened(low: Bound, high: Bound) -> tuple[Bound, Bound]:
    return low - MARGIN * (high - low), high + MARGIN * (high - low)


def _extent(shard: Shard, basis: Basis, coef: Floats) -> tuple[Floats, Floats]:
    sums = combine(basis, coef, shard.x)
    sums = sums if shard.w.all() else sums[:, shard.w > 0]
    return sums.min(axis=1, initial=np.inf), sums.max(axis=1, initial=-np.inf)


def widest(one: tuple[Floats, Floats], two: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return np.minimum(one[0], two[0]), np.maximum(one[1], two[1])
