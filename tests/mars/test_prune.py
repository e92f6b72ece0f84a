import numpy as np
import pytest
from synthetic import rss

from hingefit.mars.prune import drop_order, importances
from hingefit.mars.span import Span
from hingefit.model.terms import Levels, Power


def span_of(columns, y):
    stacked = np.vstack([columns, y])
    return Span.of(stacked @ stacked.T, len(columns), len(columns))


def test_order_matches_backward_elimination_by_refitting(rng):
    columns = np.vstack([np.ones(80), rng.normal(size=(8, 80)) + rng.normal(size=80)])
    y, w = rng.normal(size=(2, 9)) @ columns + rng.normal(size=(2, 80)), np.ones(80)
    span = span_of(columns, y)
    order, losses, _ = drop_order(span, [(), *((Power(j),) for j in range(8))], 1, 80.0, span.rss)
    kept = list(range(9))
    while len(kept) > 1:
        assert set(order[: len(kept)]) == set(kept)
        assert losses[len(kept) - 1] == pytest.approx(rss(list(columns[kept]), y, w))
        kept.remove(min(kept[1:], key=lambda out: rss([columns[k] for k in kept if k != out], y, w)))


def test_a_set_chosen_from_many_levels_goes_before_an_equally_useful_line(rng):
    columns = np.vstack([np.ones(200), rng.normal(size=(2, 200))])
    span = span_of(columns, 0.5 * columns[1] + 0.4 * columns[2] + rng.normal(size=(1, 200)))
    order, _, extras = drop_order(span, [(), (Levels(0, (1,), 100),), (Power(1),)], 1, 200.0, span.rss)
    assert list(order) == [0, 2, 1]
    assert extras[1] == 0 < extras[2]


def test_a_dependent_term_adds_nothing(rng):
    x = rng.normal(size=(2, 50))
    assert span_of(np.vstack([np.ones(50), x[0], 3 - 2 * x[0], x[1]]), x[:1]).independent() == [0, 1, 3]


def test_importance_is_the_rise_in_rss_without_the_column(rng):
    a, b = rng.normal(size=(2, 100))
    columns, y, w = (
        np.array([np.ones(100), a, b, a * b]),
        (a + 2 * b + a * b + rng.normal(size=100))[None],
        np.ones(100),
    )
    terms = [(), (Power(0),), (Power(1),), (Power(0), Power(1))]
    rises = np.array([rss(list(columns[kept]), y, w) - rss(list(columns), y, w) for kept in ([0, 2], [0, 1])])
    found = importances(columns @ columns.T, terms, 3, np.linalg.lstsq(columns.T, y.T)[0])
    assert found == pytest.approx([*rises / rises.sum(), 0])
