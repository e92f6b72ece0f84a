import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hingefit.data.dataset import Reading, open_dataset
from hingefit.linear.gram import gram
from hingefit.linear.survey import survey
from hingefit.model.basis import flatten
from hingefit.model.terms import Hinge, Power


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 1100), st.integers(1, 14), st.integers(1, 3))
def test_gram_is_the_weighted_product_at_every_shape(height, width, outputs):
    rng = np.random.default_rng(height)
    X, y, w = rng.normal(size=(height, width)), rng.normal(size=(height, outputs)), rng.uniform(0.5, 2, height)
    centre, terms = rng.normal(size=outputs), [(), *((Hinge(j, 0.1, -1),) for j in range(width))]
    with open_dataset(X, y, w, Reading(frequency=True)) as data:
        found = gram(data.rows, flatten(terms, data.columns), centre)
    B = np.column_stack([np.ones(height), np.maximum(0, 0.1 - X), y - centre])
    assert found == pytest.approx(B.T @ (w[:, None] * B), abs=1e-10)


def test_survey_merges_shards_whose_means_differ():
    rng = np.random.default_rng(0)
    X = np.sort(rng.normal(size=(100_003, 7)), axis=0) + 1e6
    y, w = rng.normal(size=len(X)), rng.uniform(0.5, 2, len(X))
    with open_dataset(X, y, w, Reading(frequency=True)) as data:
        found = survey(data, [(), *((Power(j),) for j in range(7))])
    table = np.column_stack([X, y])
    B = np.column_stack([np.ones(len(X)), table - found.mean])
    assert (found.low == table.min(axis=0)).all()
    assert (found.high == table.max(axis=0)).all()
    assert found.mean == pytest.approx(np.average(table, axis=0, weights=w), rel=1e-12)
    assert found.products == pytest.approx(B.T @ (w[:, None] * B), abs=1e-8)
