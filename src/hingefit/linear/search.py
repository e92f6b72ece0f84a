"""Choices by cross-validation. One pass gives each fold's Gram matrices, and after it a candidate needs no rows."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hingefit.data.column import Floats, Ints
from hingefit.data.dataset import Dataset
from hingefit.data.folds import Fold
from hingefit.data.rows import Shard
from hingefit.linear.fit import MAX_CELLS, Form, Units
from hingefit.linear.gram import shard_gram
from hingefit.linear.powers import check_size, cross_degree, degree_of, expand
from hingefit.linear.record import Search
from hingefit.linear.survey import survey
from hingefit.model.basis import Basis, flatten
from hingefit.model.terms import Term

MAX_TERMS = 2000  # a candidate costs the cube of its size
EXHAUSTIVE = 625, 100  # up to this many candidates and terms, all are tried
RIDGE = 1e-13  # times the terms, on a unit diagonal: just enough to solve with aliased terms
FLOOR = 1e-12  # of the TSS: a Gram matrix cannot tell smaller errors apart
LISTED = 100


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

    def distinct(self, powers: Ints) -> int:
        """How many of a column's rising powers, after the constant, the rows tell apart. At least one."""
        products = self.train[:, powers[:, None], powers].sum(axis=0)
        lower, failed = lapack.dpotrf(products, lower=True)
        new = (lower.diagonal() ** 2 > RIDGE * products.diagonal())[: failed - 1 if failed else None]
        return max(1, int(np.cumprod(new).sum()) - 1)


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
    totals, charge = powers.sum(axis=1), max(1.0, math.log(dataset.n) - 2) / dataset.n
    alone = [np.flatnonzero(totals == column) for column in powers.T]  # the constant and a column's own powers
    highest = [held_out.distinct(own[: top + 1]) for own, top in zip(alone, highest, strict=True)]
    tried: dict[tuple[int, ...], tuple[int, float]] = {}

    @cache
    def cost(degrees: tuple[int, ...]) -> float:
        chosen = np.flatnonzero((powers <= np.array(degrees, np.int8)).all(axis=1) & (totals <= cross_degree(degrees)))
        errors = held_out.errors(chosen)
        tried[degrees] = len(chosen), float(1 - errors.mean())
        return float(np.log(errors).mean()) + charge * len(chosen)

    if math.prod(highest) <= EXHAUSTIVE[0] and len(terms) <= EXHAUSTIVE[1]:
        min(product(*(range(1, top + 1) for top in highest)), key=cost)
    else:
        best, last = (1,) * len(highest), None
        while best != last:
            last = best
            for j, top in enumerate(highest):
                best = min([best, *((*best[:j], d, *best[j + 1 :]) for d in range(1, top + 1))], key=cost)
    ranked = sorted(tried, key=cost)[:LISTED]
    return Search(ranked, [tried[d][0] for d in ranked], [tried[d][1] for d in ranked], len(tried), len(folds))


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
