"""The training data of one fit: checked, encoded and cut into shards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit.data.batches import Batches
from hingefit.data.column import Column, Floats, Ints, Level, quoted
from hingefit.data.frame import Frame, check_alignment, find_column, read_frame
from hingefit.data.lazy import is_dask
from hingefit.data.rows import LocalRows, Rows, Shard, split
from hingefit.data.threads import Threads
from hingefit.data.vector import Vector, as_category, recode, sort_levels, used_levels
from hingefit.errors import InputError

MAX_CLASSES = 100


class Reading(NamedTuple):
    """How an estimator wants its data read."""

    gaps: bool = False  # whether predictors may have them
    categorical: Sequence[str | int] = ()
    frequency: bool = False  # whether weights count rows
    classify: bool = False
    allow_vector: bool = False  # whether X may be one-dimensional
    n_jobs: int | None = None


class Dataset(NamedTuple):
    columns: tuple[Column, ...]  # names, kinds and levels; ranges and fills are for the fit to find
    named: bool  # whether the names are the user's
    targets: tuple[str, ...]
    classes: tuple[Level, ...]  # when classifying: y has an indicator for each, or only for the second of two
    rows: Rows  # of positive weight; precision weights are scaled to a mean of one
    size: int  # how many rows that is
    n: float  # how many observations they stand for
    kept: Ints | None  # their positions in the input, if some were left out


@contextmanager
def open_dataset(X: Any, y: Any, weights: Any, reading: Reading) -> Iterator[Dataset]:
    """The data of a fit, usable inside the block. Gaps and infinities are refused when a pass first meets them."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    with Threads(reading.n_jobs) as threads:
        if isinstance(X, Batches) or is_dask(X):
            from hingefit.data.large import open_large

            with open_large(X, y, weights, reading, threads) as dataset:
                yield dataset
            return
        part = read_part(X, y, weights, reading)
        if not part.size:
            raise InputError("All weights are zero, so no rows are left to fit.")
        outline = part.outline()
        rows = LocalRows(part.loaders(outline), threads)
        yield Dataset(*outline[:4], rows, outline.size, outline.n, part.kept)


class Outline(NamedTuple):
    """What must be known of all rows before any can be encoded. It begins as `Dataset` does."""

    columns: tuple[Column, ...]
    named: bool
    targets: tuple[str, ...]
    classes: tuple[Level, ...]
    size: int
    n: float
    heaviest: float  # weight
    weight: float  # of all rows, in units of the heaviest, so that it cannot overflow


class Part(NamedTuple):
    """The inputs of a fit as they were read: all of their rows, or one partition."""

    x: Frame
    y: Frame
    w: Floats | None
    kept: Ints | None  # the rows of positive weight, unless all are
    reading: Reading

    @property
    def size(self) -> int:
        return self.x.height if self.kept is None else len(self.kept)

    def outline(self) -> Outline:
        x, y, w, kept, reading = self
        columns = describe_columns(x, reading.categorical, kept)
        targets = tuple(y.names or (["y"] if y.width == 1 else [f"y{k}" for k in range(y.width)]))
        classes = find_classes(y, targets[0], kept) if reading.classify else ()
        n = float(w.sum()) if w is not None and reading.frequency else self.size
        heaviest = 1.0 if w is None else float(w.max())
        weight = self.size if w is None else float((w / heaviest).sum())
        return Outline(columns, x.names is not None, targets, classes, self.size, n, heaviest, weight)

    def loaders(self, whole: Outline) -> list[Callable[[], Shard]]:
        """For each shard of these rows, a function that copies it out, encoded as the whole table is."""
        # Where gaps are not allowed, a category loses their level, the last, so that they are refused as in a number.
        columns = [replace(c, levels=c.levels[:-1]) if c.gaps and not self.reading.gaps else c for c in whole.columns]
        x, y, w = self.x.encode(columns), encode_target(self.y, whole.targets, whole.classes), self.w
        if w is not None and not self.reading.frequency:
            w = w / whole.heaviest
            w *= whole.size / whole.weight
        source = Source(x, y, w, self.kept, whole.columns, whole.targets, self.reading)
        return [partial(source.load, rows) for rows in split(self.size, x.width)]


def read_part(X: Any, y: Any, weights: Any, reading: Reading) -> Part:
    check_alignment(X=X, y=y, sample_weight=weights)
    frame = read_frame(X, allow_vector=reading.allow_vector)
    target = read_frame(y, "y", allow_vector=True)
    if target.height != frame.height:
        raise InputError(f"X and y have inconsistent numbers of samples: {frame.height} and {target.height} rows.")
    w = None if weights is None else read_weights(weights, frame.height)
    return Part(frame, target, w, None if w is None or w.all() else np.flatnonzero(w), reading)


class Source(NamedTuple):
    """Encoded inputs, from which shards are copied on demand."""

    x: Frame
    y: Frame
    w: Floats | None
    kept: Ints | None
    columns: tuple[Column, ...]
    targets: tuple[str, ...]
    reading: Reading

    def load(self, part: slice) -> Shard:
        rows = part if self.kept is None else self.kept[part]
        x, y = self.x.block(rows), self.y.block(rows)
        if not _plainly_finite(x) and (np.isinf(x).any() if self.reading.gaps else not np.isfinite(x).all()):
            refuse(x, rows, [f"Column {quoted(column.name)}" for column in self.columns], self.reading.gaps)
        if not (_plainly_finite(y) or np.isfinite(y).all()):
            refuse(y, rows, [f"The target {quoted(name)}" for name in self.targets], gaps=False)
        ones = ONES[: x.shape[1]] if x.shape[1] <= len(ONES) else np.ones(x.shape[1])
        w = ones if self.w is None else np.array(self.w[rows])
        return Shard(x, y, w, w if self.reading.frequency else ones, part.start)


ONES = np.ones(2**16)  # shared by the shards of unweighted fits


def _plainly_finite(values: Floats) -> bool:
    """A quick test with no scratch array, which huge finite values fail too."""
    return bool(np.vdot(values, values) < np.inf)


def refuse(values: Floats, rows: slice | Ints, names: Sequence[str], gaps: bool) -> None:
    """Raises for the first infinity in a (columns, rows) block, or the first gap unless `gaps` allows them."""
    row, column = np.argwhere((np.isinf(values) if gaps else ~np.isfinite(values)).T)[0]
    found = "infinity" if np.isinf(values[column, row]) else "a gap (NaN)"
    position = rows.start + row if isinstance(rows, slice) else rows[row]
    raise InputError(
        f"{names[min(column, len(names) - 1)]} has {found} in row {position} (counting from 0). "
        "Correct the value or leave the row out."
    )


def read_weights(weights: Any, height: int) -> Floats:
    frame = read_frame(
        np.full(height, weights) if np.isscalar(weights) else weights, "sample_weight", allow_vector=True
    )
    if (frame.height, frame.width) != (height, 1):
        raise InputError(f"sample_weight must hold one number for each of the {height} rows.")
    w: Floats = _numbers(frame.vector(0), "sample_weight").values.astype(np.float64, copy=False)
    if not (w.min() >= 0 and w.max() < np.inf):
        row = np.argmax(~((w >= 0) & (w < np.inf)))
        raise InputError(f"Weights must be finite and not negative, but row {row} (counting from 0) has {w[row]}.")
    return w


def describe_columns(frame: Frame, categorical: Sequence[str | int], kept: Ints | None) -> tuple[Column, ...]:
    """Each column's name, kind and levels."""
    names = [frame.name(j) for j in range(frame.width)]
    forced = {find_column(names, key, "categorical") for key in categorical}
    if frame.matrix is not None and not forced:
        return tuple(map(Column, names))
    return tuple(_describe(frame.vector(j), name, j in forced, kept) for j, name in enumerate(names))


def find_classes(target: Frame, name: str, kept: Ints | None) -> tuple[Level, ...]:
    if target.width != 1:
        raise InputError(f"A classifier takes one target, but y has {target.width} columns.")
    return as_classes(_describe(target.vector(0), name, True, kept).levels, name)


def as_classes(levels: Sequence[Level], name: str) -> tuple[Level, ...]:
    classes = tuple(level for level in levels if level is not None)
    if any(isinstance(level, float) and not level.is_integer() for level in classes):
        raise InputError(f"Unknown label type: the target {quoted(name)} is continuous. Use a regressor.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The target {quoted(name)} has {len(classes):,} classes, and the limit is {MAX_CLASSES}.")
    return classes


def encode_target(target: Frame, names: Sequence[str], classes: tuple[Level, ...]) -> Frame:
    if classes:
        codes = recode(as_category(target.vector(0), names[0]), classes)
        lanes = [1] if len(classes) == 2 else range(len(classes))
        return Frame(None, None, [Vector(np.where(np.isnan(codes), np.float32("nan"), codes == k)) for k in lanes])
    if target.matrix is not None:
        return target
    return Frame(
        None, None, [_numbers(v, f"The target {quoted(n)}") for v, n in zip(target.vectors, names, strict=True)]
    )


def _describe(vector: Vector, name: str, categorical: bool, kept: Ints | None) -> Column:
    if vector.kind != "category" and not categorical:
        return Column(name, vector.kind)
    return category(name, used_levels(as_category(vector if kept is None else vector.take(kept), name)))


def category(name: str, found: Sequence[Level]) -> Column:
    levels = sort_levels(found, name)
    return Column(name, "category", levels, 0, len(levels) - 1, gaps=None in levels)


def _numbers(vector: Vector, what: str) -> Vector:
    if vector.kind == "number":
        return vector
    if vector.kind == "date" or any(isinstance(level, str) for level in vector.levels):
        raise InputError(f"{what} must be numeric, but holds {'dates' if vector.kind == 'date' else 'text'}.")
    return Vector(np.array(vector.levels, dtype=float)[vector.values])
