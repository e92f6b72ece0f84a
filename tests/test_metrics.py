import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from hingefit import InputError, r2_score


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
@pytest.mark.parametrize("shape", [(20,), (20, 3)])
def test_agrees_with_scikit_learn_in_any_unit(shape, unit):
    rng = np.random.default_rng(0)
    true, predicted, w = rng.normal(size=shape), rng.normal(size=shape), rng.integers(0, 3, 20)
    expected = metrics.r2_score(true, predicted, sample_weight=w)
    assert r2_score(true * unit, predicted * unit, sample_weight=w) == pytest.approx(expected)


def test_constant_target_is_undefined():
    assert np.isnan(r2_score([0.1] * 3, [0.1, 0.2, 0.3]))


@pytest.mark.parametrize(
    ("predicted", "message"),
    [([1, 2], "shape"), ([1, np.nan, 2], "y_pred has a gap"), (pd.Series([3, 2, 1], [2, 1, 0]), "index")],
)
def test_refusals(predicted, message):
    with pytest.raises(InputError, match=message):
        r2_score(pd.Series([1, 2, 3]), predicted)
