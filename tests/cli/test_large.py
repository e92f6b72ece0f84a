"""`fit` past its memory budget and on a cluster, against the same command in memory."""

import sys

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import hingefit
from hingefit.cli.resources import memory_budget
from hingefit.cli.tables import excerpt, parquet

TINY = ("--memory-limit", "1kB")
ROWS = 2000


@pytest.fixture(autouse=True)
def _in_many_batches(monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1500)
    monkeypatch.setattr(excerpt, "SAMPLED", 100)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b, kind = rng.uniform(1, 9, ROWS), rng.normal(size=ROWS), np.sort(rng.choice(list("pqr"), ROWS))
    y = np.abs(a - 4) + 3 * (kind == "r") + rng.normal(scale=0.3, size=ROWS)
    day = np.datetime64("2020-01-01", "us") + rng.integers(0, 900, ROWS).astype("timedelta64[D]")
    found = pd.DataFrame({"a": a, "b": b, "kind": kind, "day": day, "w": rng.integers(0, 4, ROWS) / 2, "y": y})
    found.loc[300:900, "y"] = found.loc[::50, "b"] = None
    return found


def same_fit(cli, table, data, options, elsewhere):
    runs = [
        cli("fit", data, "-t", "y", "--json", "-o", f"{len(more)}.json", *options, *more) for more in ((), elsewhere)
    ]
    expected, found = runs
    assert found.pop("r2") == pytest.approx(expected.pop("r2"))
    assert found.pop("ranking", {}) == pytest.approx(expected.pop("ranking", {}))
    for rows, scores in found.pop("held_out").items():  # the others need all rows in memory
        assert scores == pytest.approx(expected["held_out"][rows])
    del expected["held_out"]
    assert found == expected
    rows = table.dropna()[list(found["columns"])]
    assert hingefit.load("2.json").predict(rows) == pytest.approx(hingefit.load("0.json").predict(rows))


@pytest.mark.parametrize(
    "options",
    [
        "--select gcv --max-degree 1 --weights w",
        "--model linear --weights w --weight-kind frequency",
        "--model linear --feature a",
        "--model simple",
        "--model polynomial",
    ],
)
def test_same_fit_from_scratch_files(cli, table, options):
    table.to_parquet("t.parquet")
    same_fit(cli, table, "t.parquet", options.split(), TINY)


def test_folder_of_csv_files(cli, table, save):
    for k in range(4):
        save(table[500 * k : 500 * k + 500].to_csv(index=False), f"parts/{k}.csv")
    same_fit(cli, table, "parts", ["--model", "linear"], TINY)
    assert "uses scratch files" in cli("fit", "parts", "-t", "y", "--model", "linear", *TINY).stderr
    assert "scratch" not in cli("fit", "parts", "-t", "y", "--model", "linear").stderr


@pytest.mark.parametrize(
    ("column", "rows", "value", "said"),
    [
        ("a", [777, 1201, 1202], -999, "-999 in 3 rows"),
        ("a", [1, 1999], 9999, "9999 in 2 rows"),
        ("day", [1003, 1777], np.datetime64("1900-01-01"), "1900-01-01 in 2 rows"),
        ("a", [ROWS - 1], None, "a row of totals: row 2000"),
        ("w", [1234], -1, "negative value -1.0 in row 1235"),
        ("y", range(1, ROWS), np.nan, "at least 2 rows"),
    ],
)
def test_same_refusal_as_in_memory(cli, table, column, rows, value, said):
    table.loc[rows, column] = table[column][:-1].sum() if value is None else value
    table.to_parquet("t.parquet")
    expected, found = (cli("fit", "t.parquet", "-t", "y", "--weights", "w", *more, status=2) for more in ((), TINY))
    assert said in found.stderr
    assert found.stderr.splitlines()[-1] == expected.stderr.splitlines()[-1]


@pytest.mark.parametrize("cell", ["-200", "l2.5"])
def test_a_code_or_a_stray_word_in_text_is_named(cli, table, cell):
    table.assign(a=table.a.astype(str).mask(table.index % 700 == 5, cell)).to_csv("t.csv", index=False)
    expected, found = (cli("fit", "t.csv", "-t", "y", *more, status=2).stderr for more in ((), TINY))
    assert f"--na={cell}" in found
    assert found == expected


def test_round_extreme_near_the_other_values_is_no_code(cli, table):
    table.loc[[5, 1500], "a"], table.loc[1001, "a"] = 100, 97.5
    table.to_parquet("t.parquet")
    same_fit(cli, table, "t.parquet", ["--model", "linear"], TINY)


def test_sizes(cli, cars):
    assert list(map(memory_budget, ["1GB", "1.5 g", "512MiB", "2kb"])) == [10**9, 15 * 10**8, 2**29, 2000]
    assert "a size such as" in cli("fit", cars, "-t", "mpg", "--memory-limit", "4", status=2).stderr


def test_scheduler(cli, table):
    table.to_parquet("t.parquet")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        same_fit(cli, table, "t.parquet", ["--model", "linear"], ("--scheduler", cluster.scheduler_address))
        assert cluster.scheduler.n_tasks > 0


def test_scheduler_without_dask(cli, cars, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert (
        'pip install "dask[dataframe,distributed]"'
        in cli("fit", cars, "-t", "mpg", "--scheduler", "unused", status=2).stderr
    )


def test_interrupt_inside_a_kernel_ends_quietly(cli, cars, monkeypatch):
    def interrupted(*_, **__):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(hingefit.MARSRegressorCV, "fit", interrupted)
    cli("fit", cars, "-t", "mpg", *TINY, status=130)
