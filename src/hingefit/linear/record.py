"""What a least-squares fit keeps beside its model."""

from msgspec import Struct

from hingefit.data.column import Floats


class Robust(Struct, frozen=True):
    """HC3 inference, which needs the rows and so cannot be derived later."""

    stderr: Floats  # (terms, outputs) in the user's units
    f: Floats  # (outputs,) Wald's statistic for all terms but the constant


class Search(Struct, frozen=True):
    """The best candidates of a degree search, with the chosen one first."""

    degrees: list[tuple[int, ...]]
    terms: list[int]
    r2: list[float]  # on held-out rows
    tried: int
    folds: int


class Record(Struct, frozen=True):
    n: float
    aliased: tuple[int, ...]  # positions among the model's terms
    low: Floats  # (terms, outputs) what rounding took from the model's coefficients
    residual: Floats  # (outputs,) √RSS, which does not overflow where the RSS would
    total: Floats  # (outputs,) √TSS, about the mean if there is an intercept
    log_weights: float
    robust: Robust | None = None
    search: Search | None = None
