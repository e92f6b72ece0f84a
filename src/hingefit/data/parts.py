"""Encoding a table that comes in parts: each is outlined, the outlines merge, and each is encoded by the whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hingefit.data.column import Column, Floats, quoted
from hingefit.data.dataset import Outline, Part, Reading, as_classes, category, read_part
from hingefit.data.rows import Shard
from hingefit.data.tally import Tally, merge_tallies, tally
from hingefit.data.vector import HOLDS, sort_levels
from hingefit.errors import InputError

EXACT_VALUES = 100_000  # a column with no more distinct values gets the same knots as in memory
SORTED_ROWS = 2**20  # sorted at a time: enough that merging the tallies costs little


class Piece(NamedTuple):
    """A part that has rows to fit."""

    part: Part
    place: str  # such as "partition 3"

    def sketch(self) -> "Sketch":
        with _within(self.place):
            outline = self.part.outline()
        vectors = map(self.part.x.vector, range(self.part.x.width))
        blank = [v.kind != "category" and np.isnan(v.values[0]) and np.isnan(v.values).all() for v in vectors]
        return Sketch(outline, tuple(None if is_blank else self.place for is_blank in blank))

    def shards(self, whole: Outline, start: int) -> Iterator[Shard]:
        """`start` is the position of the first row among all."""
        with _within(self.place):
            for load in self.part.loaders(whole):
                shard = load()
                yield shard._replace(start=start + shard.start)


class Sketch(NamedTuple):
    outline: Outline
    places: tuple[str | None, ...]  # where each column showed its kind. Nothing but gaps shows none.


def read_piece(inputs: Sequence[Any], reading: Reading, place: str) -> Piece | None:
    """From X, y and any weights. None if no row has weight."""
    if not any(map(len, inputs)):
        return None
    X, y, weights = (*inputs, None)[:3]
    with _within(place):
        part = read_part(X, y, weights, reading)
    return Piece(part, place) if part.size else None


def sketch(piece: Piece | None) -> Sketch | None:
    return piece.sketch() if piece else None


def merge_sketches(first: Sketch | None, second: Sketch | None) -> Sketch | None:
    if first is None or second is None:
        return first or second
    one, two = first.outline, second.outline
    names = [[*(column.name for column in outline.columns), *outline.targets] for outline in (one, two)]
    if names[0] != names[1]:
        odd = ", ".join(map(quoted, sorted(set(names[0]) ^ set(names[1]))[:12]))
        raise InputError(f"The partitions differ in their columns: {f'only some have {odd}' if odd else 'in order'}.")
    heaviest = max(one.heaviest, two.heaviest)
    outline = one._replace(
        columns=tuple(map(_merge_columns, one.columns, two.columns, first.places, second.places)),
        classes=as_classes(sort_levels(one.classes + two.classes, one.targets[0]), one.targets[0]),
        size=one.size + two.size,
        n=one.n + two.n,
        heaviest=heaviest,
        weight=sum(side.weight * (side.heaviest / heaviest) for side in (one, two)),
    )
    return Sketch(outline, tuple(a or b for a, b in zip(first.places, second.places, strict=True)))


def whole_outline(sketches: Iterable[Sketch | None]) -> Outline:
    whole = reduce(merge_sketches, sketches, None)
    if whole is None:
        raise InputError("No rows are left to fit: the data is empty, or all weights are zero.")
    return whole.outline


def tally_column(shards: Iterable[Shard], column: int) -> Tally:
    """In memory that does not grow with the rows. Exact up to `EXACT_VALUES` distinct values."""
    return reduce(join_tallies, (tally(*run, EXACT_VALUES) for run in _runs(shards, column)))


def join_tallies(first: Tally, second: Tally) -> Tally:
    return merge_tallies(first, second, EXACT_VALUES)


def thinned(whole: Tally, size: int) -> Tally:
    return tally(whole.values, whole.counts, size)._replace(gaps=whole.gaps)


def _runs(shards: Iterable[Shard], column: int) -> Iterator[tuple[Floats, Floats | None]]:
    """The column's values and counts, about `SORTED_ROWS` at a time. Counts that are all one are None."""
    values: list[Floats] = []
    counts: list[Floats] = []
    rows = 0
    for shard in shards:
        if rows >= SORTED_ROWS:
            yield _joined(values, counts)
            values, counts, rows = [], [], 0
        # Views would hold each shard's memory, and an open file for each one that is mapped.
        values.append(shard.x[column].copy())
        counts.append(shard.counts.copy())
        rows += len(shard.w)
    yield _joined(values, counts)


def _joined(values: list[Floats], counts: list[Floats]) -> tuple[Floats, Floats | None]:
    return np.concatenate(values), None if all((part == 1).all() for part in counts) else np.concatenate(counts)


def _merge_columns(one: Column, two: Column, here: str | None, there: str | None) -> Column:
    if one.kind != two.kind and here and there:
        raise InputError(
            f"Column {quoted(one.name)} holds {HOLDS[one.kind]} in {here}, but {HOLDS[two.kind]} in {there}. "
            "Give it one type throughout."
        )
    if "category" not in (one.kind, two.kind):
        return one if here else two
    return category(one.name, (one.levels or (None,)) + (two.levels or (None,)))


@contextmanager
def _within(place: str) -> Iterator[None]:
    """A message counts rows from the start of its part, so it must say which."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from None
