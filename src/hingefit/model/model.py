"""The fitted model: link(Σ coefficient × Π factors), as plain data."""

from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct
from scipy import special

from hingefit.data.column import Column, Floats, Level, quoted
from hingefit.errors import InputError
from hingefit.model.basis import BLOCK, Basis, combine, evaluate, flatten
from hingefit.model.terms import Factor, Gap, Hinge, Levels, Term

Link = Literal["identity", "log", "logit", "softmax"]


class Guard(Struct, frozen=True):
    """Holds some columns within a range, and also the sum of all the terms that use one of them."""

    held: dict[int, tuple[float, float]]
    low: Floats  # (outputs,)
    high: Floats

    def covers(self, term: Term) -> bool:
        return any(factor.column in self.held for factor in term)


class NormalIntervals(Struct, frozen=True, tag="normal"):
    """Least-squares intervals: prediction ± t · sigma · √(1 + ‖root · b‖²), for the values b of the model's terms."""

    root: Floats  # (rank, terms), with rootᵀ root the inverse of the Gram matrix
    sigma: Floats  # (outputs,) NaN where there are no residual degrees of freedom
    freedom: float

    def critical(self, level: float) -> float:
        return float(special.stdtrit(self.freedom, (1 + level) / 2))


class ConformalIntervals(Struct, frozen=True, tag="conformal"):
    """Intervals from out-of-fold residuals: prediction + multiplier · max(floor, spread).

    `spread` predicts the size of the error in each output. Its columns are the model's, then one for each output's
    prediction.
    """

    spread: "Model"
    floor: Floats  # (outputs,)
    shares: Floats  # (points,) rising
    quantiles: Floats  # (points, outputs) of residual / spread at those shares

    @property
    def highest_level(self) -> float:
        """Above this, too few residuals were seen to place the interval's ends."""
        return float(1 - 2 * self.shares[0])

    def multipliers(self, level: float) -> Floats:
        """The (2, outputs) lower and upper multipliers."""
        return np.array([np.interp([(1 - level) / 2, (1 + level) / 2], self.shares, q) for q in self.quantiles.T]).T


class Model(Struct, frozen=True, dict=True):
    """Methods take `x` of shape (columns, rows), encoded as `Column` says, with NaN for a gap or an unseen level."""

    columns: tuple[Column, ...]
    terms: tuple[Term, ...]  # the constant, if there is one, is first
    coef: Floats  # (terms, outputs)
    targets: tuple[str, ...] = ("y",)
    named: bool = False  # whether the columns' names are the user's, and so are checked at prediction
    link: Link = "identity"  # "logit" has one output, the probability of the second class
    classes: tuple[Level, ...] = ()
    guard: Guard | None = None
    exposure: int | None = None  # a column that multiplies the prediction, after the link
    intervals: NormalIntervals | ConformalIntervals | None = None

    @property
    def held(self) -> dict[int, tuple[float, float]]:
        """The range of each column that the guard holds."""
        return self.guard.held if self.guard else {}

    @cached_property
    def basis(self) -> Basis:
        return flatten(self.terms, self.columns, self.held)

    @cached_property
    def used(self) -> list[int]:
        """The columns that the prediction depends on."""
        in_terms = {factor.column for term in self.terms for factor in term}
        return sorted(in_terms if self.exposure is None else in_terms | {self.exposure})

    @cached_property
    def _split_coef(self) -> Floats:
        """The coefficients of the free terms, beside those of the guarded ones."""
        if not self.guard:
            return np.array(self.coef, order="C")
        guarded = np.array([self.guard.covers(term) for term in self.terms])[:, None]
        return np.ascontiguousarray(np.hstack([self.coef * ~guarded, self.coef * guarded]))

    def transform(self, x: Floats) -> Floats:
        """The (terms, rows) values of the terms."""
        return evaluate(self.basis, x, 0, x.shape[1])

    def linear(self, x: Floats) -> Floats:
        """The (outputs, rows) guarded sum, before the link."""
        sums = combine(self.basis, self._split_coef, x)
        if not self.guard:
            return sums
        free, guarded = sums[: len(sums) // 2], sums[len(sums) // 2 :]
        return free + np.minimum(np.maximum(guarded, self.guard.low[:, None]), self.guard.high[:, None])

    def predict(self, x: Floats) -> Floats:
        """The (outputs, rows) predictions."""
        mean = inverse_link(self.link, self.linear(x))
        if self.exposure is None:
            return mean
        if (negative := x[self.exposure][x[self.exposure] < 0]).size:
            name = quoted(self.columns[self.exposure].name)
            raise InputError(f"The exposure {name} may not be negative, but holds {negative[0]:g}.")
        exposed: Floats = mean * x[self.exposure]
        return exposed

    def interval(self, x: Floats, level: float, *, of_mean: bool = False) -> Floats:
        """The (2, outputs, rows) ends of the intervals. Only least squares has them for the mean."""
        predicted, intervals = self.predict(x), self.intervals
        if isinstance(intervals, NormalIntervals):
            blocks = (evaluate(self.basis, x, k, min(k + BLOCK, x.shape[1])) for k in range(0, x.shape[1], BLOCK))
            variance = np.concatenate([np.square(intervals.root @ b).sum(axis=0) for b in blocks]) + (not of_mean)
            half = intervals.critical(level) * intervals.sigma[:, None] * np.sqrt(variance)
            return np.array([predicted - half, predicted + half])
        assert intervals is not None
        spread = np.maximum(intervals.spread.predict(np.vstack([x, predicted])), intervals.floor[:, None])
        ends: Floats = predicted + intervals.multipliers(level)[:, :, None] * spread
        return np.maximum(ends, 0) if self.link == "log" else ends

    def check(self) -> None:
        """Raises ValueError unless the parts fit together. Kernels index without checks, so a loaded model must."""
        outputs = len(self.classes) if self.link == "softmax" else len(self.targets)
        shapes: list[tuple[object, object]] = [(self.coef.shape, (len(self.terms), outputs))]
        if self.guard:
            shapes += [(self.guard.low.shape, (outputs,)), (self.guard.high.shape, (outputs,))]
        if isinstance(self.intervals, ConformalIntervals):
            spread = self.intervals.spread
            spread.check()
            shapes += [((len(spread.columns),), (len(self.columns) + outputs,))]
            if [c.levels for c in spread.columns] != [c.levels for c in self.columns] + [()] * outputs:
                raise ValueError("its intervals describe other columns")
        if any(found != expected for found, expected in shapes) or not np.isfinite(self.coef).all():
            raise ValueError("its coefficients do not match its terms")
        if not all(0 <= j < len(self.columns) for j in [*self.used, *self.held]):
            raise ValueError("a term uses a column that the model does not have")
        if any(self.columns[j].kind == "category" for j in self.held):
            raise ValueError("its guard holds a category")
        if not all(_fits(factor, self.columns[factor.column]) for term in self.terms for factor in term):
            raise ValueError("a factor does not fit its column")


def inverse_link(link: Link, linear: Floats) -> Floats:
    if link == "identity":
        return linear
    mean: Floats = {"log": np.exp, "logit": special.expit, "softmax": _softmax}[link](linear)
    return mean


def _softmax(linear: Floats) -> Floats:
    shares: Floats = special.softmax(linear, axis=0)
    return shares


def _fits(factor: Factor, column: Column) -> bool:
    if isinstance(factor, Levels):
        return all(0 <= code < len(column.levels) for code in (*factor.codes, column.fill or 0))
    if isinstance(factor, Hinge):
        return column.kind != "category" and abs(factor.sign) == 1
    return column.kind != "category" and (isinstance(factor, Gap) or 0 < factor.power <= 100)
