"""A file, a folder of files or standard input, as one run of rows under one set of names."""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.cells import Cells, Part, is_text, one_ahead
from hingefit.cli.tables.delimited import open_delimited
from hingefit.cli.tables.names import folded, listing, quoted, tidy_name
from hingefit.cli.tables.options import MAX_CELL, ReadOptions
from hingefit.errors import InputError

FOLDER_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".pq")
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Source:
    """The cells of one or more files. Columns are matched by name, and take the first file's order."""

    def __init__(self, parts: list[Part], label: str) -> None:
        self.label = label
        self.sep = parts[0].sep
        self.notes = [note for part in parts for note in part.notes]
        self.header = [tidy_name(name) for name in parts[0].header]
        self.names = _names(parts[0])
        self._parts = [(part, _positions(part, parts[0])) for part in parts]

    def types(self, j: int) -> set[pa.DataType]:
        """The types in which the files store a column."""
        return {part.types[at] for part, positions in self._parts if (at := positions[j]) is not None}

    def cells(self) -> Iterator[Cells]:
        """All rows that are not empty, a batch at a time."""
        for part, positions in self._parts:
            for cells in one_ahead(part.read()):
                nothing = pa.nulls(len(cells.numbers), pa.string())
                cells = cells._replace(columns=[nothing if at is None else cells.columns[at] for at in positions])
                self._check_lengths(cells)
                if len((cells := cells.without_empty_rows()).numbers):
                    yield cells

    def _check_lengths(self, cells: Cells) -> None:
        for name, column in zip(self.names, cells.columns, strict=True):
            if (
                is_text(column)
                and column.nbytes > MAX_CELL
                and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL
            ):
                row = pc.index(pc.greater(pc.utf8_length(column), MAX_CELL), True).as_py()
                if row >= 0:
                    raise InputError(
                        f"Column {quoted(name)} has a cell longer than the limit of {MAX_CELL:,} characters "
                        f"in {cells.where(row)}."
                    )


@contextmanager
def open_source(path: Path, options: ReadOptions) -> Iterator[Source]:
    """The path's cells. `-` is standard input, which like any pipe is copied aside so that it can be read twice."""
    stdin = str(path) == "-"
    label = "standard input" if stdin else quoted(path)
    if not (stdin or path.exists()):
        raise InputError(f"There is no file {label}.")
    if stdin or not (path.is_file() or path.is_dir()):
        with tempfile.TemporaryDirectory(prefix="hingefit-") as folder:
            copy = Path(folder, "input")
            with nullcontext(sys.stdin.buffer) if stdin else path.open("rb") as pipe, copy.open("wb") as file:
                shutil.copyfileobj(pipe, file)
            yield Source([_open_file(copy, label, options)], label)
    elif path.is_dir():
        yield _open_folder(path, options)
    else:
        yield Source([_open_file(path, label, options)], label)


def _open_file(path: Path, label: str, options: ReadOptions) -> Part:
    """A file's first bytes tell its format, whatever its name."""
    with path.open("rb") as file:
        signature = file.read(5)
    if signature.startswith(WORKBOOK_SIGNATURES):
        from hingefit.cli.tables.workbook import open_workbook

        return open_workbook(path, label, options)
    if options.sheet is not None:
        raise InputError(f"--sheet is for workbooks, and {label} is not one.")
    if signature.startswith(b"PAR1") and signature[4:] < b" " and signature[4:] not in b"\t\r\n":
        from hingefit.cli.tables.parquet import open_parquet

        return open_parquet(path, label)
    return open_delimited(path, label, options)


def _open_folder(folder: Path, options: ReadOptions) -> Source:
    """The tables in and below a folder, but for hidden files and markers such as Spark's _SUCCESS."""
    parts, others = [], []
    for file in sorted(folder.rglob("*")):
        inner = file.relative_to(folder)
        if not file.is_file() or any(step.startswith((".", "_")) for step in inner.parts):
            continue
        if file.name.lower().endswith(FOLDER_ENDINGS):
            parts.append(_with_folder_columns(_open_file(file, quoted(file), options), inner))
        else:
            others.append(str(inner))
    if not parts:
        raise InputError(f"The folder {quoted(folder)} holds no CSV, TSV or Parquet file.")
    source = Source(parts, quoted(folder))
    if others:
        source.notes.append(f"Passed over what is not named as CSV, TSV or Parquet: {listing(others)}.")
    return source


def _with_folder_columns(part: Part, path: Path) -> Part:
    """A partitioned table keeps some columns in the names of its folders, as in `year=2020`."""
    steps = (unquote(step).split("=", 1) for step in path.parent.parts if "=" in step)
    extra = {name: value for name, value in steps if name not in part.header}
    values = [pa.scalar(None if v == "__HIVE_DEFAULT_PARTITION__" else v, pa.string()) for v in extra.values()]

    def read() -> Iterator[Cells]:
        for cells in map(Cells.without_empty_rows, part.read()):
            yield cells._replace(columns=cells.columns + [pa.repeat(value, len(cells.numbers)) for value in values])

    return part._replace(header=[*part.header, *extra], types=[*part.types, *(v.type for v in values)], read=read)


def _names(part: Part) -> list[str]:
    """A name for each column, where an unnamed one is called by its position."""
    names = [tidy_name(name) or f"column{j}" for j, name in enumerate(part.header, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{part.label} has more than one column called {listing(twice)}. Rename them, "
            "or pass --skip or --no-header if that row is not the header."
        )
    return names


def _positions(part: Part, first: Part) -> list[int | None]:
    """Where each of the first file's columns is in another. Only an unnamed column may be absent."""
    names, wanted = _names(part), _names(first)
    position = {folded(name): j for j, name in enumerate(names)} | {name: j for j, name in enumerate(names)}
    positions = [position.get(name, position.get(folded(name))) for name in wanted]
    odd = [name for name, at, given in zip(wanted, positions, first.header, strict=True) if at is None and given]
    odd += [names[j] for j in sorted(set(range(len(names))) - set(positions)) if part.header[j]]
    if odd:
        raise InputError(f"{first.label} and {part.label} differ in their columns: only one has {listing(odd)}.")
    return positions
