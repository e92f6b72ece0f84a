import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hingefit.data.tally import merge_tallies, tally


def column(seed, rows, decimals):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(size=rows).round(decimals))


@given(st.integers(0, 99), st.integers(20, 3000), st.integers(0, 6))
def test_kept_values_have_their_true_ranks(seed, rows, decimals):
    values = column(seed, rows, decimals)
    found, present = tally(values.copy(), None, 64), values[~np.isnan(values)]
    assert list(found.ranks) == [(present <= value).sum() for value in found.values]
    assert (found.values[0], found.values[-1], found.gaps) == (present.min(), present.max(), rows - len(present))
    assert found.quantile(0.5) == pytest.approx(np.median(present))


@given(st.integers(0, 99), st.integers(20, 3000), st.integers(0, 6))
def test_thinning_merged_tallies_equals_thinning_the_rows(seed, rows, decimals):
    values = column(seed, rows, decimals)
    parts = [tally(part.copy(), None, 10_000) for part in np.array_split(values, 2)]
    for merged, whole in zip(merge_tallies(*parts, 64), tally(values, None, 64), strict=True):
        assert np.array_equal(merged, whole)
