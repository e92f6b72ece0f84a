"""The same table gives the same model from every container, and bad tables are refused by name."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from synthetic import friedman

from hingefit import InputError, MARSRegressor, SimpleLinearRegression


@pytest.fixture
def table(rng):
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(300) < 0.1, np.nan, rng.integers(0, 50, 300)),
            "shop": rng.choice(np.array(["a", "b", "None", None]), 300),
            "open": rng.random(300) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 300), "D"),
        }
    )
    return X, (X["size"].fillna(80) - 20).abs() + 9 * X.shop.isna() + 5 * X.open + X.day.dt.day_of_year / 5


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda X: pa.Table.from_pandas(X.set_axis(np.arange(300) ** 2)),  # which stores the index as a column
        lambda X: pl.from_arrow(pa.Table.from_pandas(X.set_axis(np.arange(300) ** 2))),
        lambda X: pl.from_pandas(X).lazy(),
        lambda X: X.assign(day=X.day.dt.to_period("D")),
        lambda X: pa.concat_tables([pa.Table.from_pandas(X[:100]), pa.Table.from_pandas(X[100:])]),
        lambda X: pd.concat([X[:100], X[100:]]),
        lambda X: pl.from_pandas(X).with_columns(pl.col("shop").cast(pl.Categorical), pl.col("day").cast(pl.Date)),
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"shop": "category", "size": "float32", "day": "datetime64[s]"}),
        lambda X: X.astype(object),
        lambda X: X.assign(day=X.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda X: X.assign(day=X.day.dt.date),
    ],
)
def test_containers_agree(table, convert):
    X, y = table
    expected, model = MARSRegressor().fit(X, y), MARSRegressor().fit(convert(X), y)
    assert str(model.terms_) == str(expected.terms_)
    assert np.array_equal(expected.predict(convert(X)), expected.predict(X))


def test_lists_and_object_arrays(table):
    X, y = table
    expected = MARSRegressor().fit(X, y).predict(X)
    for rows in X.to_numpy(), X.to_numpy().tolist():
        assert np.array_equal(MARSRegressor().fit(rows, list(y)).predict(rows), expected)


def test_layout_and_dtype_do_not_matter_and_inputs_are_not_written():
    X, y = friedman(300)
    X = np.round(X * 100)
    expected = MARSRegressor(2).fit(X, y).predict(X)
    for given in np.asfortranarray(X), X.astype(np.int16), X.astype(">f8"), np.repeat(X, 2, axis=1)[:, ::2]:
        given.flags.writeable = False
        assert np.array_equal(MARSRegressor(2).fit(given, y).predict(given), expected)


def test_masked_cells_are_gaps(rng):
    x, gap = rng.random((200, 1)), rng.random((200, 1)) < 0.3
    model = MARSRegressor().fit(np.ma.array(x, mask=gap), 5.0 * gap[:, 0])
    assert str(model.terms_) == "[missing(x0)]"


def test_knots_of_a_date_are_dates():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=200)})
    model = MARSRegressor().fit(days, np.maximum(np.arange(200) - 60, 0))
    assert list(model.knots_["day"]) == [np.datetime64("2024-03-01")]
    assert str(model.terms_) == "[max(0, day - 2024-03-01)]"
    assert model.predict(pl.DataFrame({"day": [datetime.date(2025, 3, 1)]})) == pytest.approx([365])


X5, Y5 = np.arange(10.0).reshape(5, 2), np.arange(5.0)


@pytest.mark.parametrize(
    ("X", "y", "w", "message"),
    [
        (X5[:0], Y5[:0], None, "X is empty"),
        (X5[:, :0], Y5, None, "X is empty"),
        (X5, Y5[:4], None, "5 and 4 rows"),
        ([[1, 2], [3]], [1, 2], None, "unequal lengths"),
        (Y5, Y5, None, "Reshape your data"),
        ({"a": Y5}, Y5, None, "is of type dict"),
        (pl.DataFrame({"a": [{"b": 1}] * 5}), Y5, None, '"a" holds lists or records'),
        (pa.table({"a": [[1]] * 5}), Y5, None, '"a" holds lists or records'),
        (np.where(X5 == 7, np.inf, X5), Y5, None, '"x1" has infinity in row 3'),
        (X5, np.where(Y5 == 2, np.nan, Y5), None, 'target "y" has a gap .* row 2'),
        (X5, list("abcde"), None, "must be numeric"),
        (X5, Y5, [1, 1, -1, 1, 1], "row 2 .* has -1"),
        (X5, Y5, np.zeros(5), "All weights are zero"),
        (X5, Y5, np.ones(4), "each of the 5 rows"),
        (X5 * 1e200, Y5, None, "Change its units"),
        (X5, Y5 * 1e200, None, "Change its units"),
        (pd.DataFrame({"a": [1, 2, "l2.5", 4, 5]}), Y5, None, '"l2.5" in row 2'),
        (pd.DataFrame(X5, columns=["a", "a"]), Y5, None, "duplicate column names"),
        (pd.DataFrame(X5), pd.Series(Y5)[::-1], None, "index of y"),
    ],
)
def test_bad_data_is_named(X, y, w, message):
    with pytest.raises(InputError, match=message):
        MARSRegressor().fit(X, y, sample_weight=w)


def test_an_identifier_past_the_limit_is_refused():
    with pytest.raises(InputError, match=r'"id" has 60,000 levels'):
        MARSRegressor().fit(pd.DataFrame({"id": np.arange(60_000).astype(str)}), np.zeros(60_000))


def test_a_column_may_not_change_its_kind(table):
    X, y = table
    with pytest.raises(InputError, match='"day" held dates in training, but now holds numbers'):
        MARSRegressor().fit(X, y).predict(X.assign(day=3))


@pytest.mark.parametrize(
    "convert", [pd.Categorical, pd.CategoricalIndex, lambda values: pa.array(values).dictionary_encode()]
)
def test_a_bare_categorical_of_numbers_is_a_category(convert):
    assert SimpleLinearRegression().fit(convert([3, 4, 5] * 2), [0, 7, 1] * 2).coef_ == pytest.approx([7, 1])


def test_a_categorical_may_mix_numbers_and_text():
    doors = pd.Series([2, 4, "more"] * 2, dtype="category", name="doors")
    assert str(SimpleLinearRegression().fit(doors, [0, 7, 1] * 2).terms_) == "[[doors = 4], [doors = more]]"


def test_durations_count_in_days():
    waits = [datetime.timedelta(hours=12 * k) for k in range(5)]
    assert SimpleLinearRegression().fit(waits, Y5).coef_ == pytest.approx([2])
