import numpy as np
import pandas as pd
import pytest

from hingefit.data.dataset import Reading, open_dataset
from hingefit.linear.leaks import find_leak

pytestmark = pytest.mark.filterwarnings("error")


def leak(X, y):
    with open_dataset(X, y, None, Reading(gaps=True)) as data:
        return find_leak(data.rows, data.columns)


def table(height, width):
    return pd.DataFrame(np.random.default_rng(0).normal(50, 10, (height, width))).add_prefix("c")


@pytest.mark.parametrize("shape", [(300, 12), (40, 40), (60, 300), (40_000, 6)])
def test_names_the_parts_of_a_sum(shape):
    X = table(*shape)
    assert leak(X, X.c1 + X.c4) == ("c1", "c4")


def test_a_difference_of_close_columns_with_gaps():
    X = table(300, 20)
    X["c3"] = X.c2 + X.c3 / 100
    y = X.c3 - X.c2
    X.loc[::5, "c2"] = X.loc[3:, "c7"] = X["c8"] = np.nan
    assert leak(X, y) == ("c2", "c3")


def test_a_category_that_spells_the_target_but_not_an_identifier():
    y = np.arange(40) % 3
    X = table(40, 2).assign(id=np.arange(40).astype(str))
    assert leak(X, y) == ()
    assert leak(X.assign(grade=np.array(list("abc"))[y]), y) == ("grade",)


@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (9, 8), (12, 11), (30, 29), (30, 500)])
def test_no_alarm_from_as_many_columns_as_rows(shape):
    assert leak(table(*shape), np.random.default_rng(1).normal(size=shape[0])) == ()


def test_no_alarm_from_a_close_fit_or_a_constant():
    X = table(200, 5)
    assert leak(X.iloc[:, :4], X.c0 + X.c4 * 1e-4) == ()
    assert leak(X, np.full(200, 0.1)) == ()
