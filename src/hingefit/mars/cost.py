"""What a model's freedom costs: generalised cross-validation."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hingefit.model.terms import Levels, Term

# Effective parameters for each level, beyond the second, that a set was chosen from. On pure noise the best set takes
# 2/π of the variation between the levels.
LEVEL_COST = 0.7


def set_costs(terms: Iterable[Term]) -> dict[Levels, float]:
    """The extra parameters of each distinct set of levels. Terms that share a set pay for it once."""
    return {f: LEVEL_COST * (f.choices - 2) for term in terms for f in term if type(f) is Levels and f.choices > 2}


def parameters(size: Any, extra: Any, penalty: float) -> Any:
    """C, for `size` terms counting the constant. Works on arrays too."""
    return size * (1 + penalty / 2) + (extra - penalty / 2)


def gcv(loss: Any, effective: Any, n: float, dispersion: float | None = None) -> Any:
    """RSS / (n (1 − C/n)²), infinite for C ≥ n. With a known dispersion φ, (deviance + 2 φ C / (1 − C/n)) / n."""
    left = np.maximum(1 - effective / n, 1e-100)
    score = loss / (left * left) if dispersion is None else loss + 2 * dispersion * effective / left
    return np.where(effective < n, score / n, np.inf)
