"""Tells the libraries' containers apart, and brings the rarer ones to the usual forms."""

import re
import sys
from typing import Any

# Arrow makes such a column of a pandas index that is not 0, 1, 2, ..., as after dropping or sorting rows.
STORED_INDEX = re.compile(r"__index_level_\d+__")


def is_a(data: Any, module: str, *kinds: str) -> bool:
    """Whether `data` is of one of the module's classes. Asked without importing it."""
    loaded = sys.modules.get(module)
    return any(isinstance(data, getattr(loaded, kind, ())) for kind in kinds)


def as_table(data: Any) -> Any:
    """In memory, as a frame or a series where NumPy would lose names or categories, and without a stored index."""
    if is_a(data, "dask.base", "DaskMethodsMixin"):
        return data.compute()
    if is_a(data, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([data])
    if is_a(data, "pandas", "Categorical", "CategoricalIndex"):
        return sys.modules["pandas"].Series(data)
    if is_a(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_a(data, "pyarrow", "RecordBatch"):
        data = sys.modules["pyarrow"].table(data)
    if is_a(data, "pyarrow", "Table"):
        return _without_index(data, data.column_names)
    return _without_index(data, data.columns) if is_a(data, "polars", "DataFrame") else data


def _without_index(table: Any, names: list[str]) -> Any:
    stored = list(filter(STORED_INDEX.fullmatch, names))
    return table.drop(stored) if stored else table
