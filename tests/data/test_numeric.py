"""Every way that a library lays out numbers gives the blocks of the plain array."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hingefit import MARSClassifier, MultipleLinearRegression
from hingefit.data.frame import read_frame


def uneven(frame):
    """Each column cut at other places, with an empty chunk and with chunks that start inside a byte of null flags."""
    table = pa.Table.from_pandas(frame)
    cuts = {name: [0, 3 + j, 3 + j, 20 + 7 * j, len(frame)] for j, name in enumerate(frame)}
    arrays = {name: table[name].chunk(0) for name in frame}
    return pa.table({n: pa.chunked_array([arrays[n][a:b] for a, b in pairwise(c)]) for n, c in cuts.items()})


LAYOUTS = {
    "pandas": lambda frame: frame,
    "pandas over rows": lambda frame: pd.DataFrame(np.array(frame, order="C"), columns=frame.columns, copy=False),
    "pandas, every other row": lambda frame: frame.loc[frame.index.repeat(2)][::2],
    "pandas, nullable": lambda frame: frame.convert_dtypes(),
    "pandas, sparse": lambda frame: frame.astype(pd.SparseDtype(float)),
    "pandas over Arrow": lambda frame: uneven(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.from_pandas,
    "Polars, 128 bits": lambda frame: pl.from_pandas(frame).cast(pl.Int128),
    "Polars in chunks": lambda frame: pl.concat([pl.from_pandas(frame[:13]), pl.from_pandas(frame[13:])]),
    "Arrow": pa.Table.from_pandas,
    "Arrow in chunks": uneven,
    "Arrow of integers": lambda frame: uneven(frame).cast(pa.schema(dict.fromkeys(frame, pa.int16()))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_blocks_are_those_of_the_array(rng, layout, gaps):
    X = np.where(rng.random((64, 3)) < gaps, np.nan, rng.integers(-99, 99, (64, 3)))
    frame = read_frame(LAYOUTS[layout](pd.DataFrame(X, columns=list("abc")).astype({"b": "float32"})))
    assert (frame.names, frame.height, frame.width) == (list("abc"), 64, 3)
    for rows in slice(None), slice(3, 20), slice(8, 16), slice(21, 64), slice(63, 64), np.array([2, 3, 27, 63]):
        block = frame.block(rows)
        np.testing.assert_array_equal(block, X[rows].T, strict=True)
        assert block.flags.c_contiguous
        assert block.flags.writeable
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(frame)).vector(1).values, X[:, 1])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_not_copied(convert):
    table = convert({"a": np.arange(9.0), "b": np.arange(9)})
    assert np.shares_memory(read_frame(table).vector(1).values, np.asarray(table["b"]))


@pytest.mark.parametrize("convert", [pd.Series, pl.Series, lambda values: pa.chunked_array([values])])
def test_whole_numbers_stay_whole_as_classes(convert):
    x = np.arange(40)
    assert MARSClassifier().fit(x[:, None], convert(x // 20 + 2**60)).classes_.tolist() == [2**60, 2**60 + 1]


def test_a_categorical_of_numbers_is_no_number():
    X = pd.DataFrame({"gears": pd.Categorical([3, 4, 5] * 3)})
    assert len(MultipleLinearRegression().fit(X, np.arange(9.0)).coef_) == 2
