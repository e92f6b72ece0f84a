"""How a MARS fit went. Saved with the model; holds no training rows."""

from typing import Literal

from msgspec import Struct

from hingefit.data.column import Floats
from hingefit.model.terms import Term

StopReason = Literal["max_terms", "tol", "r2", "gcv", "noise", "numerical"]
STOP_REASONS: dict[StopReason, str] = {
    "max_terms": "reached max_terms",
    "tol": "R² gained less than tol",
    "r2": "R² reached 1 - tol",
    "gcv": "GCV stopped improving",
    "noise": "the last steps gained no more than noise would",
    "numerical": "reached the numerical limit: nothing that is left can be fitted",
}


class Addition(Struct, frozen=True):
    """One step of the forward pass."""

    terms: tuple[Term, ...]
    size: int  # after the step, counting the constant
    r2: float


class Pruning(Struct, frozen=True):
    """The backward pass. The model of each size is the first so many of `terms`."""

    terms: tuple[Term, ...]
    sizes: tuple[int, ...]  # rising, counting the constant
    r2: Floats  # at each size
    gcv: Floats
    chosen: int  # the position of the size that was kept, before any knots moved


class Tuning(Struct, frozen=True):
    """The settings that cross-validation tried. Each array has an entry for each setting."""

    folds: int
    rows: int  # that were held out, each counted once
    degree: tuple[int, ...]
    penalty: Floats
    alpha: Floats
    size: Floats  # the mean over the folds, counting the constant
    loss: Floats  # the mean on held-out rows: squared error, or the deviance of another loss
    stderr: Floats  # of the difference from the least loss
    chosen: int
    r2: float  # on held-out rows, at the chosen setting; as it also made the choice, it is a little optimistic


class MARSRecord(Struct, frozen=True):
    """Under a loss other than squared error, every R² here is the share of the deviance that is explained."""

    n: float  # rows, or the sum of frequency weights
    loss: str
    r2: float
    deviance: float  # the RSS, under squared error
    gcv: float  # under other losses, the deviance per row plus a like charge for the terms
    importances: Floats  # (columns,) summing to one, or all zero
    max_degree: int
    penalty: float  # the cost of a knot that chose the size
    alpha: float
    stop_reason: StopReason
    converged: bool = True
    forward: tuple[Addition, ...] = ()
    pruning: Pruning | None = None  # a bagged model has none, and no forward steps
    tuning: Tuning | None = None
    members: int = 1
    # For each column in a term: the rows of each level, or the rows up to each knot and then all rows without a gap.
    counts: dict[int, Floats] = {}
