"""Fits beyond memory and on Dask, beside fits in memory. Usage: python benchmarks/scale.py [SCALE] [file|dask]

At a SCALE of 1 the file has 50 million rows and the cluster 10 million, which takes 10 GB of disk. The table is
Friedman's first problem, in ten columns. Each measurement has a process of its own, which first does the same work on
a small table, so that imports and compilation are not timed. Memory is that process's peak resident size, which counts
the pages of scratch files while they are mapped, but not the system's file cache.
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import friedman, in_new_process, peak_bytes

import hingefit

FEATURES = [f"x{j}" for j in range(10)]
FILE_ROWS, DASK_ROWS, MEMORY_ROWS, SMALL_ROWS = 50_000_000, 10_000_000, 1_000_000, 100_000
GROUP_ROWS = 500_000
COMMANDS = {"MARS": "--select gcv --max-degree 2 --max-terms 31", "least squares": "--model linear"}
MOST_GB, FILE_TARGET, DASK_TARGET = 1.5, 2.0, 1.5
REPEATS = 3


def make(path: Path, rows: int) -> None:
    schema = pa.schema([(name, pa.float64()) for name in [*FEATURES, "y"]])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, GROUP_ROWS):
            X, y = friedman(min(GROUP_ROWS, rows - start), seed=start)
            writer.write_table(pa.table([*X.T, y], schema=schema))


def mars():
    return hingefit.MARSRegressor(max_degree=2, max_terms=31, tol=0, n_jobs=2)


def timed(work, repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(path: Path, options: str, repeats: int) -> tuple[float, float]:
    """The seconds and the peak GB of `hingefit fit`, reading included."""
    from hingefit.cli.app import app

    def run(file: Path) -> None:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as notes:
            status = app(["fit", str(file), "--target", "y", *options.split()], standalone_mode=False)
        assert not status, notes.getvalue()

    run(path.with_name("small.parquet"))
    seconds = timed(lambda: run(path), repeats)
    return seconds, peak_bytes() / 1e9


def in_memory(path: Path) -> float:
    table = pq.read_table(path).combine_chunks().to_pandas()
    mars().fit(table[FEATURES][:SMALL_ROWS], table["y"][:SMALL_ROWS])
    return timed(lambda: mars().fit(table[FEATURES], table["y"]), REPEATS)


def on_dask(path: Path) -> tuple[float, list[tuple[str, int, int, int]]]:
    """The seconds from partitions in the workers' memory, and for each pass its name, tasks and bytes each way."""
    import dask.dataframe as dd
    from distributed import Client, wait

    from hingefit.data.cluster import ClusterRows

    passes, run = [], ClusterRows._run

    def counted(rows, task, job):
        import cloudpickle

        futures = run(rows, task, job)
        sent, back = len(cloudpickle.dumps((job, rows.changes))), len(futures[0].result()) if job else 0
        passes.append((getattr(job.args[0], "__name__", "tally") if job else "keep", len(futures), sent, back))
        return futures

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        table = dd.read_parquet(path, split_row_groups=True).persist()
        wait(table)
        ClusterRows._run = counted
        mars().fit(table[FEATURES], table["y"])
        ClusterRows._run = run
        return timed(lambda: mars().fit(table[FEATURES], table["y"]), REPEATS), passes


def from_file(folder: Path, scale: float) -> bool:
    rows, met = round(FILE_ROWS * scale), True
    for name, size in [("small", SMALL_ROWS), ("medium", MEMORY_ROWS), ("large", rows)]:
        in_new_process(make, folder / f"{name}.parquet", size)
    for name, options in COMMANDS.items():
        base, _ = in_new_process(command, folder / "medium.parquet", f"{options} --memory-limit 100GB", REPEATS)
        seconds, peak = in_new_process(command, folder / "large.parquet", f"{options} --memory-limit 1GB", 1)
        ratio = seconds / rows / (base / MEMORY_ROWS)
        print(f"{name}: {rows:,} rows under 1GB in {seconds:.1f} s, at a peak of {peak:.2f} GB (at most {MOST_GB})")
        print(f"  {ratio:.2f} times the time per row of {MEMORY_ROWS:,} rows in memory, which take {base:.2f} s")
        met &= peak <= MOST_GB and (name != "MARS" or ratio <= FILE_TARGET)
    (folder / "large.parquet").unlink()
    return met


def from_dask(folder: Path, scale: float) -> bool:
    rows, path = round(DASK_ROWS * scale), folder / "dask.parquet"
    in_new_process(make, path, rows)
    base, (seconds, passes) = in_new_process(in_memory, path), in_new_process(on_dask, path)
    print(f"MARS on {rows:,} rows: two workers {seconds:.2f} s, two threads {base:.2f} s")
    print(f"  {seconds / base:.2f} times as long (at most {DASK_TARGET}), in {len(passes)} passes")
    print(f"  {'pass':<14}{'times':>6}{'tasks':>6}{'mean sent':>11}{'mean back':>11}{'most back':>11}  bytes a task")
    for name in dict.fromkeys(name for name, *_ in passes):
        tasks, sent, back = np.array([figures for found, *figures in passes if found == name]).T
        print(f"  {name:<14}{len(sent):>6}{tasks[0]:>6}{sent.mean():>11,.0f}{back.mean():>11,.0f}{back.max():>11,}")
    return seconds / base <= DASK_TARGET


def main() -> None:
    scale, parts = float(sys.argv[1] if len(sys.argv) > 1 else 1), {"file": from_file, "dask": from_dask}
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder), scale) for name in sys.argv[2:] or parts]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
