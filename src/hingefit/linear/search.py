"""Choices by cross-validation. One pass gives each fold's Gram matrices, and after it a candidate needs no rows."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, solve_triangular

from hingefit.data.column import Floats, Ints
from hingefit.data.dataset import Dataset
from hingefit.data.folds import Fold
from hingefit.data.rows import Shard
from hingefit.data.tally import TAIL, Tally
from hingefit.linear.fit import MAX_CELLS, Form, Units
from hingefit.linear.gram import shard_gram
from hingefit.linear.powers import check_size, cross_degree, degree_of, expand
from hingefit.linear.record import Search
from hingefit.linear.survey import survey
from hingefit.model.basis import Basis, flatten
from hingefit.model.terms import Term

Degrees = tuple[int, ...]  # one for each column

MAX_TERMS = 2000  # a candidate costs the cube of its size
EXHAUSTIVE_CANDIDATES, EXHAUSTIVE_TERMS = 625, 100  # up to these, all candidates are tried
RIDGE = 1e-13  # times the terms, on a unit diagonal: just enough to solve with aliased terms
FLOOR = 1e-12  # of the TSS: a Gram matrix cannot tell smaller errors apart
LISTED = 100  # candidates that the record keeps
REACH = 2.0  # how far a new extreme may lie beyond the data, in lengths of the tail; heavy tails need more than one


class HeldOut(NamedTuple):
    """The (folds, terms + outputs, terms + outputs) Gram matrices of the training and the test rows."""

    train: Floats
    test: Floats
    terms: int

    def errors(self, chosen: Ints) -> Floats:
        """For each output, the held-out RSS of a fit on the chosen terms, as a share of the TSS. The constant is 0."""
        size, outputs = len(chosen), self.train.shape[1] - self.terms
        lanes = np.append(chosen, np.arange(outputs) + self.terms)
        train, test = self.train[:, chosen[:, None], lanes], self.test[:, lanes[:, None], lanes]
        squares = np.einsum("fii->fi", train[:, :, :size])  # a view
        squares += RIDGE * size * squares + (squares == 0)
        scale = squares[:, :, None] ** -0.5
        coef = scale * np.linalg.solve(scale * train[:, :, :size] * scale.mT, scale * train[:, :, size:])
        weights = np.concatenate([coef, np.broadcast_to(-np.eye(outputs), (len(coef), outputs, outputs))], axis=1)
        rss = np.abs((weights * (test @ weights)).sum(axis=1)).sum(axis=0)
        tss = np.einsum("fii->i", test[:, size:, size:])
        shares: Floats = np.maximum(rss / np.where(tss > 0, tss, np.inf), FLOOR)
        return shares

    def leverages(self, powers: Ints, at: Floats) -> Floats:
        """For degrees 0, 1, ... of one column, the summed leverage of the scaled values `at`, times the rows.

        `powers` are the constant and the column's rising powers. The result ends at the last that the rows tell apart.
        """
        products = self.train[:, powers[:, None], powers].sum(axis=0)
        products /= products[0, 0]
        lower, failed = lapack.dpotrf(products, lower=True)
        new = (lower.diagonal() ** 2 > RIDGE * products.diagonal())[: failed - 1 if failed else None]
        size = int(np.cumprod(new).sum())
        orthonormal = solve_triangular(
            lower[:size, :size], at ** np.arange(size)[:, None], lower=True, check_finite=False
        )
        leverages: Floats = np.square(orthonormal).sum(axis=1).cumsum()
        return leverages


def search_degrees(dataset: Dataset, folds: Sequence[Fold], max_degree: int, interactions: bool) -> Search:
    """Each column's degree, from 1 to `max_degree`.

    A term must lower the held-out error by more than noise would. Cross-validation itself charges it about 2 / n of
    the error, as AIC does, which lets in one useless term in six. The charge is raised to BIC's log(n) / n.
    """
    highest = [1 if column.levels else max_degree for column in dataset.columns]
    check_size(dataset.columns, highest, interactions, _limit(folds))
    units = _units(dataset)
    terms = units.terms(dataset.columns, Form(highest, interactions))
    (held_out,) = _held_out(dataset, units, folds, [terms])
    powers = np.zeros((len(terms), len(highest)), np.int8)
    for t, term in enumerate(terms):
        powers[t, [f.column for f in term]] = [degree_of(f) for f in term]
    totals = powers.sum(axis=1)
    charge = max(1.0, math.log(dataset.n) - 2) / dataset.n
    risks = _risks(dataset, units, held_out, powers)
    tried: dict[Degrees, tuple[int, float]] = {}

    @cache
    def cost(degrees: Degrees) -> float:
        chosen = np.flatnonzero((powers <= np.array(degrees, np.int8)).all(axis=1) & (totals <= cross_degree(degrees)))
        errors = held_out.errors(chosen)
        tried[degrees] = len(chosen), float(1 - errors.mean())
        risk = sum(own[degree] for own, degree in zip(risks, degrees, strict=True))
        return float(np.log(errors).mean()) + charge * len(chosen) + risk

    choices = [range(1, len(own)) for own in risks]
    if math.prod(map(len, choices)) <= EXHAUSTIVE_CANDIDATES and len(terms) <= EXHAUSTIVE_TERMS:
        for degrees in product(*choices):
            cost(degrees)
    else:
        _descend(cost, choices)
    ranked = sorted(tried, key=cost)[:LISTED]
    return Search(ranked, [tried[d][0] for d in ranked], [tried[d][1] for d in ranked], len(tried), len(folds))


def _risks(dataset: Dataset, units: Units, held_out: HeldOut, powers: NDArray[np.int8]) -> list[list[float]]:
    """For each column and each degree that it can have, from 0, what new extremes would add to the log of the error.

    Folds hold no value beyond the data, yet one new row in n lies beyond each end, where a high power runs away. Its
    expected squared error is the noise times its leverage. Bounded columns pay almost nothing, and heavy tails much.
    """
    totals, risks = powers.sum(axis=1), []
    for j, tally in enumerate(dataset.rows.tallies(len(dataset.columns), 2)):
        leverages = np.empty(0)
        if not dataset.columns[j].levels:
            extremes = (_new_extremes(tally) - units.centres[j]) * units.scales[j]
            leverages = held_out.leverages(np.flatnonzero(totals == powers[:, j]), extremes)
        risks.append(np.log1p(leverages / dataset.n**2).tolist() if len(leverages) > 1 else [0.0, 0.0])
    return risks


def _new_extremes(tally: Tally) -> Floats:
    """A value below and one above the data. A tail is the few rows at an end: 3 of 200, and 17 of 100,000."""
    n = tally.ranks[-1]
    share = min(0.5, min(TAIL, 1 + n ** (1 / 3) / 3) / n)
    ends = tally.values[[0, -1]]
    extremes: Floats = ends + REACH * (ends - [tally.quantile(share), tally.quantile(1 - share)])
    return extremes


def _descend(cost: Callable[[Degrees], float], choices: Sequence[range]) -> None:
    """Tries each column's degrees in turn, with the others at their best so far, until none changes."""
    best, last = (1,) * len(choices), None
    while best != last:
        last = best
        for j, degrees in enumerate(choices):
            best = min([best, *((*best[:j], degree, *best[j + 1 :]) for degree in degrees)], key=cost)


def score_columns(dataset: Dataset, folds: Sequence[Fold]) -> Floats:
    """The held-out R² of each column as the only predictor."""
    for column in dataset.columns:
        check_size([column], [1], False, _limit(folds))
    units = _units(dataset)
    lists: list[list[Term]] = [[()] for _ in dataset.columns]
    for term in expand(dataset.columns, [1] * len(lists), *units)[1:]:
        lists[term[0].column].append(term)
    return np.array([1 - one.errors(np.arange(one.terms)).mean() for one in _held_out(dataset, units, folds, lists)])


def _limit(folds: Sequence[Fold]) -> int:
    return min(MAX_TERMS, math.isqrt(MAX_CELLS // len(folds)))


def _units(dataset: Dataset) -> Units:
    linear = [False] * len(dataset.columns) + [True] * len(dataset.targets)
    return Units.of(survey(dataset, [()]), True, linear)


def _held_out(dataset: Dataset, units: Units, folds: Sequence[Fold], lists: Sequence[list[Term]]) -> list[HeldOut]:
    """For each list of terms."""
    rows, centre, _ = units.targets(dataset)
    bases = [flatten(terms, dataset.columns) for terms in lists]
    # Where the test sets divide the rows among them, a training set is the sum of the others.
    divided = all(fold.trained is None and fold.label == k for k, fold in enumerate(folds))
    tests = rows.reduce(_shard_grams, folds, True, bases, centre)
    if divided:
        trains = tuple(np.tensordot(1 - np.eye(len(folds)), test, axes=1) for test in tests)
    else:
        trains = rows.reduce(_shard_grams, folds, False, bases, centre)
    return [HeldOut(train, test, len(terms)) for train, test, terms in zip(trains, tests, lists, strict=True)]


def _shard_grams(
    shard: Shard, folds: Sequence[Fold], testing: bool, bases: Sequence[Basis], centre: Floats
) -> tuple[Floats, ...]:
    grams = []
    for fold in folds:
        w = fold.select(shard, testing).w
        at = np.flatnonzero(w)
        part = shard._replace(x=shard.x.take(at, axis=1), y=shard.y.take(at, axis=1), w=w[at])
        grams.append([shard_gram(part, basis, centre) for basis in bases])
    return tuple(map(np.array, zip(*grams, strict=True)))
