"""A Parquet file as cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hingefit.cli.tables.cells import Cells, Part
from hingefit.cli.tables.header import check_width
from hingefit.errors import InputError

BATCH_CELLS = 1 << 21


def open_parquet(path: Path, label: str) -> Part:
    """The file's columns. Text of every Arrow type becomes plain strings."""

    @contextmanager
    def opened() -> Iterator[pq.ParquetFile]:
        try:
            with pa.OSFile(bytes(path)) as file:
                yield pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{label} is a damaged or unfinished Parquet file: {error}") from error

    with opened() as file:
        schema = file.schema_arrow
    check_width(len(schema), label)
    types = [_plain(field.type) for field in schema]

    def read() -> Iterator[Cells]:
        done = 0
        with opened() as file:
            for batch in file.iter_batches(BATCH_CELLS // max(len(types), 1)):
                columns = [column.cast(to) for column, to in zip(batch.columns, types, strict=True)]
                yield Cells(columns, done + 1 + np.arange(len(batch)), label)
                done += len(batch)

    return Part(label, schema.names, types, read)


def _plain(stored: pa.DataType) -> pa.DataType:
    stored = stored.value_type if pa.types.is_dictionary(stored) else stored
    return pa.string() if stored in (pa.large_string(), pa.string_view(), pa.null()) else stored
