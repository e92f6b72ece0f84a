"""Fits a linear or polynomial model to a dataset."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Column, Floats
from hingefit.data.dataset import Dataset
from hingefit.data.rows import Rows, Shard
from hingefit.linear.factor import EPSILON, Factors, by_cholesky, by_qr
from hingefit.linear.gram import gram
from hingefit.linear.influence import robust_errors
from hingefit.linear.powers import check_size, expand, lowered
from hingefit.linear.record import Record
from hingefit.linear.solve import estimate, refine
from hingefit.linear.survey import Survey, survey
from hingefit.model.basis import Basis, flatten
from hingefit.model.model import Model, NormalIntervals
from hingefit.model.terms import Power, Term

MAX_TERMS = 100_000
MAX_CELLS = 25_000_000  # of the triangular factor, terms × min(terms, rows): 200 MB
SMALL = 2**18  # up to this many rows × terms, the most careful route costs little
CHOLESKY_SMALL, CHOLESKY_LARGE = 1e-12, 1e-9  # the errors allowed in standard errors, which are not refined
UNREFINED = 100 * EPSILON  # the error allowed in a fit that is not refined
UNEXPLAINED = 1e-4  # below this share of the TSS, an RSS by subtraction has lost four digits
MODERATE = 2.0**200  # sums of squares of numbers within this factor of one neither overflow nor vanish


class Form(NamedTuple):
    """Which terms a model has."""

    degrees: Sequence[int]  # for each column; zero leaves it out
    interactions: bool = False
    intercept: bool = True


class Units(NamedTuple):
    """The origin and the power of two that bring each column and then each target near to one."""

    centres: list[float]
    scales: list[float]

    @classmethod
    def of(cls, found: Survey, intercept: bool, linear: Sequence[bool]) -> "Units":
        """What enters only `linear`ly keeps its scale, unless that is extreme."""
        centres = found.mean.tolist() if intercept else [0.0] * len(linear)
        scales = []
        for low, high, centre, plain in zip(found.low.tolist(), found.high.tolist(), centres, linear, strict=True):
            reach = max(high / 2 - centre / 2, centre / 2 - low / 2)
            kept = not reach or (plain and 1 / MODERATE < reach < MODERATE)
            scales.append(1.0 if kept else 2.0 ** min(1000, -1 - math.frexp(reach)[1]))
        return cls(centres, scales)

    def terms(self, columns: Sequence[Column], form: Form) -> list[Term]:
        return expand(
            columns, form.degrees, self.centres, self.scales, interactions=form.interactions, intercept=form.intercept
        )

    def targets(self, dataset: Dataset) -> tuple[Rows, Floats, Floats]:
        """The rows with their targets scaled, the centres of those, and the scales."""
        width = len(dataset.columns)
        scales = np.array(self.scales[width:])
        rows = dataset.rows if set(self.scales[width:]) == {1.0} else dataset.rows.map(_scale_targets, scales)
        return rows, scales * self.centres[width:], scales


def fit(dataset: Dataset, form: Form, *, robust: bool = False) -> tuple[Model, Record]:
    """A linear model with an intercept takes one pass over large, well-conditioned data."""
    columns, width = dataset.columns, len(dataset.columns)
    limit = min(MAX_TERMS, max(math.isqrt(MAX_CELLS), MAX_CELLS // dataset.size))
    size = check_size(columns, form.degrees, form.interactions, limit)
    small, wide = size * dataset.size <= SMALL, size > dataset.size
    linear = [degree <= 1 and not form.interactions for degree in form.degrees] + [True] * len(dataset.targets)
    one_pass = all(linear) and form.intercept and not wide
    found = survey(dataset, expand(columns, form.degrees, [0.0] * width, [1.0] * width) if one_pass else [()])
    units = Units.of(found, form.intercept, linear)
    rows, centre, scales = units.targets(dataset)

    def factorise(basis: Basis, products: Floats | None) -> Factors:
        if wide:
            return by_qr(rows, basis, centre)
        products = gram(rows, basis, centre) if products is None else products
        return by_cholesky(products, basis, CHOLESKY_SMALL if small else CHOLESKY_LARGE) or by_qr(rows, basis, centre)

    terms = units.terms(columns, form)
    surveyed = one_pass and set(units.scales) == {1.0}
    basis = found.basis if surveyed else flatten(terms, columns)
    factors = factorise(basis, found.products if surveyed else None)
    while _uncentre(units, terms, factors):
        terms = units.terms(columns, form)
        basis = flatten(terms, columns)
        factors = factorise(basis, None)
    solution = estimate(factors, centre if form.intercept else None)
    if small or factors.error > UNREFINED or (solution.rss < UNEXPLAINED * factors.total).any():
        refine(rows, basis, factors, solution)
    # The centre is the mean only to rounding, and the constant explains the difference.
    tss = abs(factors.total - factors.explained[0] ** 2) if form.intercept else factors.total
    rank = len(solution.root)
    rss = np.minimum(solution.rss, tss) if rank < dataset.size else np.zeros_like(tss)
    residual, freedom = np.sqrt(rss) / scales, max(0.0, dataset.n - rank)
    intervals = NormalIntervals(solution.root, residual / (math.sqrt(freedom) or math.nan), freedom)
    coef = solution.coef / scales
    model = Model(_with_ranges(columns, found), tuple(terms), coef, dataset.targets, dataset.named, intervals=intervals)
    return model, Record(
        n=dataset.n,
        aliased=tuple(solution.aliased.tolist()),
        low=solution.low / scales,
        residual=residual,
        total=np.sqrt(tss) / scales,
        log_weights=found.log_weights,
        robust=robust_errors(dataset.rows, model, factors.explained / scales) if robust else None,
    )


def _uncentre(units: Units, terms: Sequence[Term], factors: Factors) -> bool:
    """Moves to zero each centre that would give an aliased term a coefficient in the user's units, and says if any.

    If b is aliased but b² is not, as where b = a², then (b − centre)² would bring b back.
    """
    aliased = {terms[t] for t in factors.aliased}
    moved = False
    for term in set(terms) - aliased if aliased else ():
        for position, factor in enumerate(term):
            if isinstance(factor, Power) and factor.centre and lowered(term, position) in aliased:
                units.centres[factor.column], moved = 0.0, True
    return moved


def _with_ranges(columns: Sequence[Column], found: Survey) -> tuple[Column, ...]:
    ranges = zip(columns, found.low.tolist(), found.high.tolist(), strict=False)
    return tuple(Column(c.name, c.kind, c.levels, low, high) for c, low, high in ranges)


def _scale_targets(shard: Shard, scales: Floats) -> Shard:
    return shard._replace(y=shard.y * scales[:, None])
