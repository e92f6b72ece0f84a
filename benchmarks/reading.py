"""Reading a large CSV, beside DuckDB's own typed read of it. Usage: python benchmarks/reading.py [MEGABYTES]

The file has eight columns of decimals, one of whole numbers with gaps, one of text and one of dates. Each reader runs
in a process of its own and ends with an Arrow table, except the stream, which only shows its memory.
It reads a small file first, so that imports are not timed.
"""

import sys
import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow as pa
from common import in_new_process, peak_bytes

from hingefit.cli.options import Roles
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.table import open_table
from hingefit.cli.training import read_training

BYTES_PER_ROW = 89.5
TARGET = 2.0
REPEATS = 3


duckdb.sql("SET enable_progress_bar = false")


def make(path: Path, rows: int) -> None:
    decimals = ", ".join(f"round(random() * 1000, 4) AS x{j}" for j in range(8))
    duckdb.sql(
        f"""SELECT {decimals}, nullif((random() * 100)::INT, 7) AS count,
            ['north', 'south', 'east', 'west'][1 + i % 4] AS region, DATE '2020-01-01' + (i % 1500)::INT AS day
            FROM range({rows}) AS t(i)"""
    ).write_csv(str(path))


def with_duckdb(path: Path) -> int:
    return len(pa.table(duckdb.read_csv(str(path))))


def with_hingefit(path: Path) -> int:
    """All that `fit` does before the estimator starts."""
    with open_table(path, ReadOptions()) as table:
        return len(read_training(table, Roles(["x0"])).data)


def streamed(path: Path) -> int:
    with open_table(path, ReadOptions(), hold=0) as table:
        return sum(map(len, table.batches([table.column(name) for name in table.names])))


def measure(reader, path: Path, rows: int) -> tuple[float, float]:
    reader(path.with_name("small.csv"))
    start = time.perf_counter()
    assert reader(path) == rows
    return time.perf_counter() - start, peak_bytes() / 1e6


def main() -> None:
    rows = round(float(sys.argv[1] if len(sys.argv) > 1 else 500) * 1e6 / BYTES_PER_ROW)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        in_new_process(make, path, rows)
        in_new_process(make, path.with_name("small.csv"), 100)
        print(f"{path.stat().st_size / 1e6:.0f} MB, {rows:,} rows; best of {REPEATS}")
        readers = (with_duckdb, with_hingefit, streamed)
        runs = [[in_new_process(measure, reader, path, rows) for reader in readers] for _ in range(REPEATS)]
    best = [min(results) for results in zip(*runs, strict=True)]
    for reader, (seconds, peak) in zip(readers, best, strict=True):
        print(f"{reader.__name__:14} {seconds:6.2f} s {seconds / best[0][0]:5.2f} x DuckDB {peak:6.0f} MB peak")
    sys.exit(best[1][0] > TARGET * best[0][0])


if __name__ == "__main__":
    main()
