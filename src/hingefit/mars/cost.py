"""What a model's freedom costs: generalised cross-validation."""

import math
from collections.abc import Iterable

from hingefit.model.terms import Levels, Term

# Effective parameters for each level, beyond the second, that a set was chosen from. On pure noise the best set takes
# 2/π of the variation between the levels.
LEVEL_COST = 0.7


def set_costs(terms: Iterable[Term]) -> dict[Levels, float]:
    """The extra parameters of each distinct set of levels. Terms that share a set pay for it once."""
    return {f: LEVEL_COST * (f.choices - 2) for term in terms for f in term if type(f) is Levels and f.choices > 2}


def parameters(size: int, extra: float, penalty: float) -> float:
    """C, for `size` terms counting the constant."""
    return size + penalty * (size - 1) / 2 + extra


def gcv(loss: float, effective: float, n: float, dispersion: float | None = None) -> float:
    """RSS / (n (1 − C/n)²), infinite for C ≥ n. With a known dispersion φ, (deviance + 2 φ C / (1 − C/n)) / n."""
    if (left := 1 - effective / n) <= 0:
        return math.inf
    return (loss / (left * left) if dispersion is None else loss + 2 * dispersion * effective / left) / n
