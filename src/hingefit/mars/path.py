"""The nested models that pruning leaves, from which the caller picks a size."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from hingefit.data.column import Floats
from hingefit.mars.candidates import TIE
from hingefit.mars.cost import gcv, parameters
from hingefit.model.terms import Term


class Path(NamedTuple):
    terms: list[Term]  # the model of each size is a prefix
    sizes: list[int]  # rising
    losses: list[float]  # at each size
    extras: list[float]  # parameters spent on sets of levels, at each size
    total: float  # the loss of the constant
    n: float
    coefs: Callable[[float, list[int]], Floats]  # the (positions, terms, outputs) coefficients under a ridge
    dispersion: float | None = None  # the cost of a parameter, where GCV's own estimate from the loss would be wrong

    def scores(self, penalty: float) -> list[float]:
        """GCV at each size."""
        return [
            gcv(loss, parameters(size, extra, max(penalty, 0)), self.n, self.dispersion)
            for size, loss, extra in zip(self.sizes, self.losses, self.extras, strict=True)
        ]

    def best(self, penalty: float, max_kept: int | None = None) -> int:
        """The position of the size of least GCV, or of the largest under a negative penalty. Near-ties go to fewer."""
        allowed = max(1, bisect_right(self.sizes, max_kept or math.inf))
        if penalty < 0:
            return allowed - 1
        scores = self.scores(penalty)[:allowed]
        enough = min(scores) + TIE * (self.dispersion or min(scores))
        return next((at for at, score in enumerate(scores) if score <= enough), 0)
