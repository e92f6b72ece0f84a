"""Each step of the search against a brute-force refit of every candidate."""

from contextlib import contextmanager
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from synthetic import friedman, hinge, rss, term_values

from hingefit import MARSRegressor
from hingefit.data.dataset import Reading, open_dataset
from hingefit.mars import ledger
from hingefit.mars.problem import pose
from hingefit.mars.search import KNOT_CHARGE, Search
from hingefit.mars.settings import Settings
from hingefit.mars.space import build_space
from hingefit.model.terms import Hinge, Levels

END_SPAN = 4


@contextmanager
def searching(X, y, w=None, **settings):
    settings = Settings(**{"max_terms": 40, "min_span": 1, "end_span": END_SPAN} | settings)
    with open_dataset(X, y, w, Reading(gaps=True)) as dataset:
        space = build_space(dataset.rows, dataset.columns, dataset.n, settings)
        search = Search(space, settings, pose(space.rows), [()])
        shards = space.rows.reduce(lambda shard: [shard])
        x, y, w = (np.concatenate(parts, axis=-1) for parts in zip(*(shard[:3] for shard in shards), strict=True))
        yield search, x, y * search.problem.scale[:, None], w


def additions(search, x, parent):
    """Every line, gap indicator, hinge pair and lone hinge under a parent, each with its charge."""
    fills = [column.fill for column in search.space.columns]
    base, least = term_values(parent, x, fills), END_SPAN * (search.settings.interaction_span if parent else 1)
    for j in set(range(len(x))) - {factor.column for factor in parent}:
        gap = np.isnan(x[j])
        values = np.where(gap, fills[j], x[j])
        yield 0, [base * values]
        if not parent or min(gap[base != 0].sum(), (~gap[base != 0]).sum()) >= least:
            yield 0, [base * gap]
        for knot in np.unique(values):
            sides = [base * hinge(knot - values), base * hinge(values - knot)]
            if min(map(np.count_nonzero, sides)) >= least:
                last = search.rank + 1 == search.settings.max_terms
                yield from [(KNOT_CHARGE, [side]) for side in sides] if last else [(KNOT_CHARGE, sides)]


@pytest.mark.parametrize("lanes_per_row", [10, 0.4, 0], ids=["remembering", "forgetting midway", "forgetting"])
@pytest.mark.parametrize("variant", ["plain", "weights", "gaps", "two targets"])
def test_each_step_is_the_best_by_brute_force(variant, lanes_per_row, monkeypatch, rng):
    monkeypatch.setattr(ledger, "LANES_PER_ROW", lanes_per_row)
    X, y = friedman(250, 5, seed=3)
    X = np.round(X[:, :4] * 12) ** 1.5  # few enough values that every one is a coarse knot
    w = rng.uniform(0.1, 3, 250) if variant == "weights" else None
    if variant == "gaps":
        y[:60] += 6
        X[:60, 1] = np.nan
    if variant == "two targets":
        y = np.column_stack([y, 1e4 * (np.abs(X[:, 3] - 20) + rng.normal(size=250))])
    with searching(X, y, w, max_degree=3, max_terms=12) as (search, x, y, w):
        fills = [column.fill for column in search.space.columns]
        while search.rank < 12:
            model = [term_values(term, x, fills) for term in search.terms]
            parents = [term for term in search.terms if len(term) < 3]
            options = [(c, rss(model + new, y, w)) for parent in parents for c, new in additions(search, x, parent)]
            _, best = min(options, key=lambda option: option[1] * np.exp(option[0] / 250))
            step = search.propose()
            assert rss(model + [term_values(term, x, fills) for term in step.terms], y, w) == pytest.approx(best)
            assert step.gain == pytest.approx(rss(model, y, w) - best)
            search.accept(step)


@pytest.mark.parametrize("rows", [400, 40_000], ids=["one shard", "two shards"])
def test_claimed_gains_are_real_with_categories(rows, rng):
    X, y = friedman(rows, 5)
    level = rng.integers(0, 7, rows)
    table = pd.DataFrame(X).assign(shop=pd.Categorical(level), big=pd.Categorical(rng.integers(0, rows // 50, rows)))
    y = y + 8 * (level % 3 == 0) * X[:, 3] + 3 * (level == 1) + 2 * (table.big.cat.codes.to_numpy() % 2)
    with searching(table, y, rng.uniform(0.5, 2, rows), max_degree=3) as (search, x, y, w):
        fills = [column.fill for column in search.space.columns]
        for _ in range(12):
            before = rss([term_values(term, x, fills) for term in search.terms], y, w)
            search.accept(step := search.propose())
            assert step.gain == pytest.approx(before - rss([term_values(t, x, fills) for t in search.terms], y, w))
        assert {5, 6} == {factor.column for term in search.terms for factor in term if isinstance(factor, Levels)}
        assert any(len(term) > 1 and 5 in {factor.column for factor in term} for term in search.terms)


def test_sweeping_a_table_in_parts_changes_nothing(monkeypatch):
    X, y = friedman(500, 12)
    model = MARSRegressor(3, max_knots={3: 0}, min_span=30)
    whole = model.fit(X[:, ::-1], y).terms_
    monkeypatch.setattr(ledger, "LEDGER_BINS", 50)
    assert model.fit(X[:, ::-1], y).terms_ == whole


def test_first_set_of_levels_is_the_best_of_all_subsets(rng):
    level = rng.integers(0, 7, 500)
    y = rng.normal(size=7)[level] + rng.normal(size=500)
    with searching(pd.DataFrame({"shop": pd.Categorical(level)}), y) as (search, _, y, w):
        subsets = [subset for size in range(1, 4) for subset in combinations(range(7), size)]
        best = min(rss([np.ones(500), np.isin(level, subset)], y, w) for subset in subsets)
        assert search.propose().gain == pytest.approx(rss([np.ones(500)], y, w) - best)


def test_a_search_rebuilt_from_its_terms_takes_the_same_step():
    with searching(*friedman(600), max_degree=2) as (search, *_):
        for _ in range(6):
            search.accept(search.propose())
        rebuilt = Search(search.space, search.settings, search.problem, search.terms).propose()
        step = search.propose()
        assert (rebuilt.terms, rebuilt.gain) == (step.terms, pytest.approx(step.gain))


MESSY = {
    "a high sentinel": lambda x, rng: np.where(rng.random(len(x)) < 0.01, 99999999, x),
    "a low sentinel in most rows": lambda x, rng: np.where(rng.random(len(x)) < 0.9, -99999999, x),
    "far outliers on both sides": lambda x, rng: np.where(x > 0.998, rng.choice([-1e9, 1e9], len(x)), x),
    "a heavy tail": lambda x, rng: np.exp(20 * x),
    "two tight clusters": lambda x, rng: 1e6 * (rng.random(len(x)) < 0.03) + x,
    "ties": lambda x, rng: np.round(x * 80),
    "gaps": lambda x, rng: np.where(rng.random(len(x)) < 0.4, np.nan, x),
    "an offset": lambda x, rng: 1e9 + x,
}


@pytest.mark.parametrize("lanes_per_row", [10, 0], ids=["remembering", "forgetting"])
@pytest.mark.parametrize("heaviest", [1, 1e16], ids=["even weights", "a few heavy rows"])
@pytest.mark.parametrize("mess", MESSY)
def test_gram_rows_from_a_window_are_those_of_all_rows(mess, heaviest, lanes_per_row, monkeypatch, rng):
    monkeypatch.setattr(ledger, "LANES_PER_ROW", lanes_per_row)
    X, y = friedman(3000, 5)
    X = np.column_stack([MESSY[mess](x, rng) for x in X.T])
    w = rng.uniform(0.1, 3, 3000) * np.where(np.arange(3000) < 40, heaviest, 1)
    with searching(X, y, w, max_degree=3, mirrors=True) as (search, x, y, w):
        while search.rank < 25 and (step := search.propose()):
            search.accept(step)
        fills = [column.fill for column in search.space.columns]
        lanes = np.array([*(term_values(term, x, fills) for term in search.terms), y[0] - np.average(y[0], weights=w)])
        expected, norms = lanes * w @ lanes.T, np.sqrt(lanes**2 @ w)
        found = search.span.products(list(range(len(search.terms))))
        assert np.abs((found - expected) / norms / norms[:, None]).max() < 1e-13


@pytest.mark.parametrize("at", [5, 12, 400, 499, 500, 501, 530, 988, 994])
def test_fine_search_reaches_every_observed_value(at, rng):
    x = np.sort(rng.random(1000))
    with searching(x[:, None], np.abs(x - x[at])) as (search, *_):
        assert {term[0] for term in search.propose().terms} == {Hinge(0, x[at], -1), Hinge(0, x[at], 1)}


def test_many_knots_too_near_others_do_not_end_the_search(rng):
    X = rng.random((4000, 31))
    y = (X[:, 1:] > 0.5).sum(axis=1) + 0.3 * X[:, 0]
    terms = [(), *((Hinge(j, np.sort(X[:, j])[2000], sign),) for j in range(1, 31) for sign in (-1, 1))]
    with searching(X, y, max_terms=99, min_span=4000) as (search, *_):
        step = Search(search.space, search.settings, search.problem, terms).propose()
        assert step.terms[0][0].column == 0
