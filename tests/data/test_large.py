"""Fits from Dask collections and from streams of batches, against the same fits in memory."""

import errno
import gc
import os
import tempfile
import time
import warnings
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from pytest import approx  # noqa: PT013
from sklearn.base import clone
from sklearn.model_selection import KFold

import hingefit as hf
from hingefit.data import cluster, parts, spill
from hingefit.data.batches import Batches
from hingefit.data.dataset import Reading, open_dataset

FEATURES = ["a", "b", "kind", "day"]
CUTS = [0, 0, 1, 700, 700, 1500, 2200, 2990, 3000]  # with empty and tiny partitions


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), CUTS[-1]
    a, b, kind = rng.normal(size=n), rng.uniform(size=n), np.sort(rng.choice(list("pqrs"), n))
    y = 3 * np.maximum(a - 0.3, 0) * b + 2 * (kind == "r") + rng.normal(scale=0.2, size=n)
    w = rng.integers(0, 4, n).astype(float)
    w[1500:2200] = 0
    day = np.datetime64("2020-01-01", "us") + rng.integers(0, 900, n).astype("timedelta64[D]")
    label = np.select([kind == "s", y > 1], ["last", "high"], "low")
    return pd.DataFrame({"a": a, "b": b, "kind": kind, "day": day, "y": y, "w": w, "label": label})


@pytest.fixture(scope="module")
def workers():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as started, Client(started, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(workers):
    with dask.config.set(scheduler=workers):
        yield workers


def cut(table):
    return [table.iloc[start:stop] for start, stop in pairwise(CUTS)]


def as_dask(pieces):
    return dd.from_delayed([dask.delayed(piece) for piece in pieces], meta=pieces[-1].iloc[:0], verify_meta=False)


def as_batches(pieces, client=None):
    return Batches(lambda: (pa.RecordBatch.from_pandas(piece) for piece in pieces), client)


@pytest.fixture(params=["cluster", "local dask", "batches", "batches on a cluster"])
def spread(request):
    """Turns pandas frames into one large table."""
    client = request.getfixturevalue("client") if "cluster" in request.param else None
    return (lambda pieces: as_batches(pieces, client)) if "batches" in request.param else as_dask


def agree(model, large, table, features=FEATURES, target="y", weighted=False, method="predict"):
    fits = [clone(model).fit(data[features], data[target], data["w"] if weighted else None) for data in (large, table)]
    found, expected = (getattr(fit, method)(table[features].dropna() if weighted else table[features]) for fit in fits)
    assert found == approx(expected, abs=1e-7)
    return fits


@pytest.mark.parametrize(
    ("model", "weighted"),
    [
        (hf.MARSRegressor(max_degree=2, max_terms=9), False),
        (hf.MARSRegressor(max_terms=7, weight_kind="frequency"), True),
        (hf.PolynomialRegressionCV(max_degree=3), True),
    ],
    ids=["mars", "counts", "folds"],
)
def test_same_model_as_in_memory(spread, table, model, weighted):
    fits = agree(model, spread(cut(table)), table, weighted=weighted)
    assert fits[0].record_.n == fits[1].record_.n
    assert fits[0].model_.columns == fits[1].model_.columns


def test_plain_numbers(spread, table):
    found, expected = agree(hf.MultipleLinearRegression(), spread(cut(table)), table, ["a", "b"])
    assert found.stderr_ == approx(expected.stderr_)


@pytest.mark.parametrize("spread", ["cluster", "batches"], indirect=True)
def test_classes_that_most_partitions_lack(spread, table):
    agree(hf.MARSClassifier(max_terms=4), spread(cut(table)), table, target="label", method="predict_proba")


@pytest.mark.parametrize("spread", ["cluster", "batches"], indirect=True)
def test_tuning_and_intervals(spread, table):
    model = hf.MARSRegressorCV(max_degree=1, max_terms=5, cv=2)
    agree(model, spread(cut(table)), table, method="predict_interval")


def test_partition_of_nothing_but_gaps_takes_the_kind_of_the_others(table):
    pieces = cut(table)
    pieces[1] = pieces[1].assign(kind=np.nan, day=np.nan, a=None)
    whole = table.copy()
    whole.loc[0, ["kind", "day", "a"]] = None
    found, expected = agree(hf.MARSRegressor(max_terms=7), as_dask(pieces), whole)
    assert found.model_.columns == expected.model_.columns


def test_column_whose_type_differs_is_named(spread, table):
    pieces = cut(table)
    pieces[5] = pieces[5].assign(b="high")
    large = spread(pieces)
    with pytest.raises(hf.InputError, match=r'Column "b" holds numbers in \w+ 1, but text or levels in \w+ 5'):
        hf.MARSRegressor().fit(large[FEATURES], large["y"])


def test_bad_value_is_placed(spread, table):
    broken = table.copy()
    broken.loc[1502, "b"] = np.inf
    large = spread(cut(broken))
    with pytest.raises(hf.InputError, match=r'In \w+ 5: Column "b" has infinity in row 2 '):
        hf.MultipleLinearRegression().fit(large[FEATURES], large["y"])


def test_no_rows(spread, table):
    large = spread(cut(table.assign(w=0.0)))
    with pytest.raises(hf.InputError, match="No rows are left"):
        hf.MARSRegressor().fit(large[FEATURES], large["y"], large["w"])


def test_what_needs_all_rows_in_one_place_is_refused(table):
    large = as_dask(cut(table))
    X, y = large[FEATURES], large["y"]
    with pytest.raises(hf.InputError, match="need all rows in one process"):
        hf.PolynomialRegressionCV(cv=KFold()).fit(X, y)
    with pytest.raises(hf.InputError, match="need all rows in one process"):
        hf.MARSRegressorCV().fit(X, y, groups=large["kind"])
    with pytest.raises(hf.InputError, match="y must be one too"):
        hf.MARSRegressor().fit(X, table["y"])
    with pytest.raises(hf.InputError, match="8 partitions and y has 2"):
        hf.MARSRegressor().fit(X, y.repartition(npartitions=2))


def test_arrays_in_unlike_chunks(client, table):
    X, y = table[["a", "b"]].to_numpy(), table["y"].to_numpy()
    model = hf.MARSRegressor(max_terms=7).fit(da.from_array(X, (800, 1)), da.from_array(y, 1100))
    expected = hf.MARSRegressor(max_terms=7).fit(X, y)
    assert model.predict(da.from_array(X, (800, 1))).compute() == approx(expected.predict(X))
    assert model.transform(da.from_array(X, 800)).shape == expected.transform(X).shape


def test_rows_stay_matched_through_a_shuffle_and_a_projection(client, table, tmp_path):
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    for large in (stored, stored.shuffle("b", ignore_index=True), stored.sort_values("kind", ignore_index=True)):
        agree(hf.MultipleLinearRegression(), large, table)


def test_results_merge_in_a_tree(client, table, monkeypatch):
    monkeypatch.setattr(cluster, "BUNDLE_CELLS", 100)
    monkeypatch.setattr(cluster, "FAN_IN", 2)
    agree(hf.PolynomialRegression(), as_dask(cut(table)), table)


def test_pieces_stay_on_their_workers_up_to_a_fair_share():
    holders = [["a"], ["a"], ["b"], ["a"], ["a"], [], ["a"]]
    assert cluster.share_out([5, 5, 5, 5, 5, 5, 0], holders, {"a": 1, "b": 1}) == {"a": [0, 1, 3], "b": [2, 4, 5]}


def test_keep_holds_only_what_changed_and_frees_it(client, table):
    large, before = as_dask(cut(table)), set(client.who_has())
    with open_dataset(large[FEATURES], large["y"], None, Reading()) as dataset:
        kept = dataset.rows.map(lambda shard: shard._replace(w=2 * shard.w)).keep()
        assert kept.reduce(lambda shard: shard.w.sum()) == 2 * len(table)
        layers = client.gather(kept.layers[-1])
        assert {tuple(field is not None for field in shard[:4]) for layer in layers for shard in layer} == {
            (False, False, True, False)
        }
    del kept, dataset
    gc.collect()
    deadline = time.monotonic() + 30
    while set(client.who_has()) - before and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not set(client.who_has()) - before


@pytest.mark.parametrize("distinct", [parts.EXACT_VALUES, 10**9])
def test_tallies_across_partitions(monkeypatch, distinct):
    monkeypatch.setattr(parts, "SORTED_ROWS", 50_000)
    x = np.random.default_rng(0).integers(distinct, size=(400_000, 1)).astype(float)
    x[::7] = np.nan
    tallies = []
    for X, y in [(x, np.zeros(len(x))), (da.from_array(x, 30_000), da.zeros(len(x)))]:
        with open_dataset(X, y, None, Reading(gaps=True)) as dataset:
            tallies += dataset.rows.tallies(1, 1000)
    expected, found = tallies
    assert (found.gaps, found.counts.sum()) == (expected.gaps, expected.counts.sum())
    assert found.values[[0, -1]].tolist() == expected.values[[0, -1]].tolist()
    if distinct <= parts.EXACT_VALUES:
        assert np.array_equal(found.values, expected.values)
    assert found.counts.cumsum() == approx(np.sort(x[:, 0]).searchsorted(found.values, "right"), abs=len(x) * 1e-4)


@pytest.mark.parametrize(
    ("model", "target", "method"),
    [
        (hf.MultipleLinearRegression(), "y", "predict"),
        (hf.MultipleLinearRegression(), ["y", "w"], "predict_interval"),
        (hf.MARSRegressor(max_terms=5), "y", "transform"),
        (hf.MARSClassifier(max_terms=4), "label", "predict"),
        (hf.MARSClassifier(max_terms=4), "label", "predict_proba"),
    ],
)
def test_predictions_are_lazy(table, model, target, method):
    computed = []
    large = as_dask(cut(table[FEATURES])).map_partitions(lambda p: computed.append(1) or p, meta=table[FEATURES][:0])
    with warnings.catch_warnings(action="error"):
        result = getattr(model.fit(table[FEATURES], table[target]), method)(large)
    expected = getattr(model, method)(table[FEATURES])
    model.fit(table[FEATURES][::-7], table[target][::7])
    assert not computed
    assert result.ndim == min(2, expected.ndim)
    assert result.compute().to_numpy().ravel().tolist() == approx(expected.ravel().tolist())
    with pytest.raises(hf.InputError, match="feature names should match"):
        getattr(model, method)(large[["b", "a"]])


def test_predictions_become_a_column(client, table, tmp_path):
    model = hf.MARSRegressor(max_terms=7).fit(table[FEATURES], table["y"])
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    large = dd.read_parquet(tmp_path)
    found = large.assign(prediction=model.predict(large[FEATURES])).compute()
    assert found["prediction"].to_numpy() == approx(model.predict(found[FEATURES]))


def scratch_sizes(folder):
    """Of this process's open files in a folder, which have no names."""
    links = [f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd")]  # noqa: PTH208
    return sorted(os.stat(link).st_size for link in links if os.path.realpath(link).startswith(f"{folder}/"))  # noqa: PTH116


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


@pytest.mark.skipif(not psutil.LINUX, reason="looks into /proc")
def test_scratch_files_are_nameless_and_hold_each_array_once(table, scratch):
    large = as_batches([table])
    with pytest.raises(KeyboardInterrupt), open_dataset(large[FEATURES], large["y"], None, Reading()) as dataset:  # noqa: PT012
        kept = dataset.rows.keep().map(lambda shard: shard._replace(w=2 * shard.w)).keep()
        assert scratch_sizes(scratch) == [8 * len(table), 5 * 8 * len(table)]
        assert not list(scratch.iterdir())
        del kept
        assert scratch_sizes(scratch) == [5 * 8 * len(table)]
        raise KeyboardInterrupt
    assert not scratch_sizes(scratch)


@pytest.mark.skipif(not psutil.LINUX, reason="writes to /dev/full")
def test_full_disk(table, scratch, monkeypatch):
    monkeypatch.setattr(spill.tempfile, "TemporaryFile", lambda **_: open("/dev/full", "r+b", 0))  # noqa: PTH123, SIM115
    large = as_batches([table])
    with pytest.raises(OSError, match=r"Cannot write scratch files in .*No space left.*TMPDIR") as raised:
        hf.MARSRegressor().fit(large[FEATURES], large["y"])
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.skipif(not psutil.LINUX, reason="limits open files")
def test_many_shards_need_few_open_files(table):
    process, large = psutil.Process(), Batches(lambda: pa.Table.from_pandas(table).to_batches(15))
    limits = process.rlimit(psutil.RLIMIT_NOFILE)
    with open_dataset(large["a"], large["y"], large["w"], Reading(frequency=True)) as dataset:
        process.rlimit(psutil.RLIMIT_NOFILE, (process.num_fds() + 50, limits[1]))
        try:
            assert dataset.rows.tallies(1, 64)[0].counts.sum() == table["w"].sum()
        finally:
            process.rlimit(psutil.RLIMIT_NOFILE, limits)


def test_stream_that_cannot_be_read_again(table):
    once = iter(pa.Table.from_pandas(table).to_batches(1000))
    large = Batches(lambda: once)
    with pytest.raises(hf.InputError, match="3,000 rows when first read, and then 0"):
        hf.MARSRegressor().fit(large[FEATURES], large["y"])


def test_killed_worker_changes_nothing(client, table, monkeypatch):
    pids, passes, reduce = client.run(os.getpid), [], cluster.ClusterRows.reduce

    def killing(rows, *args, **options):
        passes.append(1)
        if len(passes) == 8:
            (holder,) = client.who_has(rows.layers[-1][:1])[rows.layers[-1][0].key]
            psutil.Process(pids[holder]).kill()
        return reduce(rows, *args, **options)

    monkeypatch.setattr(cluster.ClusterRows, "reduce", killing)
    found, expected = agree(hf.MARSRegressor(max_degree=2, max_terms=11), as_dask(cut(table)), table)
    assert len(passes) > 8
    assert list(map(str, found.terms_)) == list(map(str, expected.terms_))


def test_least_squares_names_a_gap_in_a_category(spread, table):
    large = spread(cut(table.assign(kind=table.kind.mask(table.index == 2995))))
    with pytest.raises(hf.InputError, match=r'7: Column "kind" has a gap \(NaN\) in row 5 '):
        hf.MultipleLinearRegression().fit(large[FEATURES], large["y"])


def test_batches_may_be_data_frames(table):
    agree(hf.MultipleLinearRegression(), Batches(lambda: cut(table)), table)


def test_batches_need_a_function_and_serve_no_comparison(table):
    with pytest.raises(hf.InputError, match="takes a function"):
        Batches(cut(table))
    with pytest.raises(hf.InputError, match="in memory"):
        hf.compare(as_batches([table])[FEATURES], as_batches([table])["y"])


@pytest.mark.filterwarnings("error")
def test_influence_brings_the_rows_to_the_driver(table):
    large, model = as_dask(cut(table)), hf.MultipleLinearRegression().fit(table[FEATURES], table.y)
    expected = model.influence(table[FEATURES], table.y)["cooks_distance"]
    assert model.influence(large[FEATURES], large.y)["cooks_distance"] == approx(expected)
