"""The nested models that pruning leaves, from which the caller picks a size."""

from collections.abc import Callable
from typing import NamedTuple

from hingefit.data.column import Floats, Ints
from hingefit.mars.candidates import TIE
from hingefit.mars.cost import gcv, parameters
from hingefit.model.terms import Term


class Path(NamedTuple):
    terms: list[Term]  # the model of each size is a prefix
    sizes: Ints  # rising
    losses: Floats  # at each size
    extras: Floats  # parameters spent on sets of levels, at each size
    total: float  # the loss of the constant
    n: float
    coefs: Callable[[float, list[int]], Floats]  # the (positions, terms, outputs) coefficients under a ridge
    dispersion: float | None = None  # the cost of a parameter, where GCV's own estimate from the loss would be wrong

    def scores(self, penalty: float) -> Floats:
        """GCV at each size."""
        effective = parameters(self.sizes, self.extras, max(penalty, 0))
        scores: Floats = gcv(self.losses, effective, self.n, self.dispersion)
        return scores

    def best(self, penalty: float, max_kept: int | None = None) -> int:
        """The position of the size of least GCV, or of the largest under a negative penalty. Near-ties go to fewer."""
        allowed = max(1, int(self.sizes.searchsorted(max_kept, "right"))) if max_kept else len(self.sizes)
        if penalty < 0:
            return allowed - 1
        scores = self.scores(penalty)[:allowed]
        return int((scores <= (least := scores.min()) + TIE * (self.dispersion or least)).argmax())
