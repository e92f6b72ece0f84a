"""Dask data frames and arrays: their partitions as the inputs of a fit, and predictions that wait to be computed."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Column
from hingefit.data.frame import column_names
from hingefit.errors import InputError


def is_dask(data: Any) -> bool:
    """Asked without importing Dask, which is an extra."""
    return hasattr(type(data), "__dask_graph__")


def partitions(X: Any, y: Any, weights: Any) -> list[Any]:
    """For each partition, a delayed tuple of X, y and the weights if there are any."""
    from dask.delayed import delayed

    if np.isscalar(weights):
        raise InputError("With a Dask X, sample_weight must be a Dask column, not one number.")
    X = _whole_rows(X, "X")
    others = [_cut_like(X, data, name) for name, data in [("y", y), ("sample_weight", weights)] if data is not None]
    # Optimised apart, the inputs would each run their own copy of a shuffle, and get their rows in different orders.
    if not any(map(_is_array, [X, *others])):
        options = {"meta": (None, object), "enforce_metadata": False, "transform_divisions": False}
        return list(X.map_partitions(_together, *others, align_dataframes=False, **options).to_delayed())
    blocks = [data.to_delayed(optimize_graph=False) for data in [X, *others]]
    flat = [block.ravel() if isinstance(block, np.ndarray) else block for block in blocks]
    return [delayed(_together)(*inputs) for inputs in zip(*flat, strict=True)]


def map_rows(work: Callable[[Any], Any], X: Any, example: NDArray[Any]) -> Any:
    """`work` on each partition, as an array for an array, and else on X's index. `example` is a result of `work`."""
    X, empty = _whole_rows(X, "X"), example[:0]
    run = partial(_unless_empty, work, empty)
    if not _is_array(X):
        return X.map_partitions(partial(_indexed, run), meta=_indexed(run, X._meta), enforce_metadata=False)
    import dask.array as da

    axes = "ikl"[: empty.ndim]
    new_axes = dict(zip(axes[1:], empty.shape[1:], strict=True))
    return da.blockwise(run, axes, X, "ij"[: X.ndim], new_axes=new_axes, concatenate=True, meta=empty)


def header(X: Any) -> tuple[list[str] | None, int]:
    """The names of the columns, if they have any, and how many there are."""
    if _is_array(_whole_rows(X, "X")):
        return None, 1 if X.ndim == 1 else X.shape[1]
    names = [X.name] if X.ndim == 1 else list(X.columns)
    return column_names(names), len(names)


def example_row(columns: Sequence[Column], named: bool) -> NDArray[Any]:
    """A row that a model of these columns takes, to learn the shape and type of a result without computing any."""
    cells = [
        c.levels[0] if c.levels else np.datetime64(round(c.low), "D") if c.kind == "date" else c.high for c in columns
    ]
    return np.array([tuple(cells)], [(column.name, object) for column in columns] if named else object)


def _is_array(data: Any) -> bool:
    return hasattr(type(data), "rechunk")


def _whole_rows(data: Any, name: str) -> Any:
    if not hasattr(data, "npartitions") or getattr(data, "ndim", 0) not in (1, 2):
        raise InputError(f"{name} must be a Dask data frame, series or array of one or two dimensions.")
    return data.rechunk({1: -1}) if _is_array(data) and data.ndim == 2 else data


def _cut_like(X: Any, data: Any, name: str) -> Any:
    if not is_dask(data):
        raise InputError(f"X is a Dask collection, so {name} must be one too. Take both from one Dask data frame.")
    data = _whole_rows(data, name)
    if _is_array(X) and _is_array(data) and X.shape[0] == data.shape[0]:
        return data.rechunk({0: X.chunks[0]})
    if data.npartitions != X.npartitions:
        raise InputError(
            f"X has {X.npartitions} partitions and {name} has {data.npartitions}, so their rows cannot be matched. "
            "Take both from one Dask data frame."
        )
    return data


def _together(*inputs: Any) -> tuple[Any, ...]:
    return inputs


def _unless_empty(work: Callable[[Any], Any], empty: NDArray[Any], rows: Any) -> NDArray[Any]:
    return np.asarray(work(rows)) if len(rows) else empty


def _indexed(work: Callable[[Any], NDArray[Any]], rows: Any) -> Any:
    import pandas as pd

    values = work(rows)
    if values.ndim == 1:
        return pd.Series(values, rows.index)
    return pd.DataFrame(values.reshape(len(values), math.prod(values.shape[1:])), rows.index)
