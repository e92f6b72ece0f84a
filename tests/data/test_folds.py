import pickle

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit

from hingefit import InputError, TimeFolds
from hingefit.data.dataset import Reading, open_dataset
from hingefit.data.folds import make_folds


def listed(shard):
    assert ((shard.w > 0) == (shard.counts > 0)).all()
    return shard.x[0].repeat(shard.counts.astype(int)).astype(int).tolist()


def split(height, cv=None, groups=None, weights=None, width=1, **options):
    """The input rows that each fold trains and tests on."""
    X = np.arange(float(height))[:, None].repeat(width, axis=1)
    with open_dataset(X, X[:, 0], weights, Reading()) as data:
        folds = pickle.loads(pickle.dumps(make_folds(cv, data, X, X[:, 0], groups, **options)))
        return [(f.train(data.rows).reduce(listed), f.test(data.rows).reduce(listed)) for f in folds]


@pytest.mark.parametrize("height", [2, 3, 23, 20_001])
def test_random_folds_divide_the_rows_evenly_however_they_are_sharded(height):
    folds = split(height)
    assert folds == split(height, width=30)
    assert len(folds) == min(5, height)
    assert sorted(row for _, test in folds for row in test) == list(range(height))
    assert np.ptp([len(test) for _, test in folds]) <= 1
    assert all(sorted(train + test) == list(range(height)) for train, test in folds)


def test_repeats_differ():
    assert len({tuple(test) for _, test in split(50, default=3, repeats=2)}) == 6


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)])
def test_groups_stay_whole(cv):
    groups = np.random.default_rng(0).choice(list("abcd"), 60)
    folds = split(60, cv, groups)
    assert len(folds) == (4 if cv is None else 3)
    assert all(test and not set(groups[train]) & set(groups[test]) for train, test in folds)


@pytest.mark.parametrize("cv", [None, KFold(3), TimeFolds(2)])
def test_zero_weights_are_absent_before_folds_are_drawn(cv):
    weights = np.arange(30) % 3
    kept = np.flatnonzero(weights)
    assert split(30, cv, weights=weights) == [(kept[a].tolist(), kept[b].tolist()) for a, b in split(20, cv)]


def test_given_indexes_count_the_input_rows():
    assert split(5, [([0, 1, 1, 2], [3, 4])], weights=[0, 1, 1, 0, 1]) == [([1, 1, 2], [4])]
    assert split(4, PredefinedSplit([-1, -1, 0, 0]), weights=[0, 1, 1, 1]) == [([1], [2, 3])]


@pytest.mark.parametrize("crowded", [0, 4, 9])
def test_time_folds_validate_on_later_times(crowded):
    days = np.random.default_rng(0).permutation(np.append(np.arange(10), [crowded] * 90))
    folds = split(100, TimeFolds(4), np.datetime64("2020-01-01") + days)
    assert len(folds) == 4
    assert all(days[train].max() < days[test].min() for train, test in folds)
    assert sorted(folds[-1][0] + folds[-1][1]) == list(range(100))


@pytest.mark.parametrize(
    ("height", "cv", "groups", "message"),
    [
        (1, None, None, "1 sample"),
        (3, 5, None, "at least 5 samples"),
        (3, KFold(5), None, "cannot split"),
        (3, 1, None, "from 2"),
        (3, "five", None, "must be a number of folds"),
        (3, None, ["a"] * 3, "1 group"),
        (3, None, [1, 2], "each of the 3 rows"),
        (3, None, ["a", None, "b"], "gap in row 1"),
        (3, [([0], [7])], None, "Fold 0"),
        (3, [([], [1])], None, "no rows to train"),
        (3, TimeFolds(2), [1, 1, 2], "3 distinct times"),
        (3, TimeFolds(2), list("abc"), "numbers or dates"),
    ],
)
def test_refusals(height, cv, groups, message):
    with pytest.raises(InputError, match=message):
        split(height, cv, groups)
