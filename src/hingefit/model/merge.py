"""Several models as one sum of terms."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.model.model import Model
from hingefit.model.terms import Term


def weighted_sum(models: Sequence[Model], weights: Floats) -> Model:
    """Adds the models before the link, each times its weight, which broadcasts against its coefficients.

    Equal terms merge, whatever the order of their factors. The result has no guard.
    """
    coefs: dict[Term, Floats] = {}
    for model, weight in zip(models, weights, strict=True):
        for term, coef in zip(model.terms, model.coef * weight, strict=True):
            key = tuple(sorted(term, key=lambda factor: factor.column))
            coefs[key] = coefs[key] + coef if key in coefs else coef
    return replace(models[0], terms=tuple(coefs), coef=np.array(list(coefs.values())), guard=None)
