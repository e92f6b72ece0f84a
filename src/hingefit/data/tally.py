"""A column's distinct values with their counts: the source of medians and knots."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats
from hingefit.kernel import kernel

TAIL = 32  # distinct values kept whole at each end, where the spacing of a heavy tail is widest


class Tally(NamedTuple):
    """Sorted distinct values. Where some were thinned out, their rows count towards the next value kept."""

    values: Floats
    ranks: Floats  # the rows at or below each value
    gaps: float

    @property
    def counts(self) -> Floats:
        return np.diff(self.ranks, prepend=0)

    def quantile(self, share: float) -> float:
        """The least value with this share of the rows at or below it, or the midpoint where two values tie."""
        rank = share * self.ranks.item(-1)
        low = bisect_left(self.ranks.data, rank)
        high = min(low + (self.ranks.item(low) == rank), len(self.ranks) - 1)
        return float(self.values.item(low) + self.values.item(high)) / 2

    def rank(self, value: float) -> float:
        """The rows at or below a value that is not under the least."""
        return float(self.ranks.item(bisect_right(self.values.data, value) - 1))

    def around(self, value: float, rows: float) -> tuple[float, float]:
        """The nearest values that lie this many rows below and above one of them, or else the ends."""
        at, ranks = bisect_left(self.values.data, value), self.ranks.data
        low = bisect_left(ranks, (ranks[at - 1] if at else 0) - rows + 1e-9)
        high = bisect_left(ranks, ranks[at] + rows)
        return self.values.item(low), self.values.item(min(high, len(ranks) - 1))


def tally(values: Floats, counts: Floats | None, size: int) -> Tally:
    """Exact up to twice `size` distinct values, and beyond that thinned to `size` order statistics.

    An even `size` keeps the median exact. May sort `values` in place.
    """
    if counts is None:
        values.sort()
        counts = np.empty(0)
    else:
        order = np.flatnonzero(counts)
        order = order[values[order].argsort()]
        values, counts = values[order], counts[order]
    return Tally(*_thin(values, counts, size))


def merge_tallies(first: Tally, second: Tally, size: int) -> Tally:
    values, counts = np.append(first.values, second.values), np.append(first.counts, second.counts)
    order = values.argsort(kind="stable")  # which merges sorted runs in one pass
    return Tally(*_thin(values[order], counts[order], size)[:2], first.gaps + second.gaps)


@kernel
def _thin(values: Floats, counts: Floats, size: int) -> tuple[Floats, Floats, float]:
    """`values` are sorted, with NaN last. Empty `counts` are all one."""
    end, gaps = len(values), 0.0
    while end and values[end - 1] != values[end - 1]:
        end -= 1
        gaps += counts[end] if len(counts) else 1.0
    distinct, total, later = min(end, 1), 0.0 if len(counts) else float(end), values[1:end]
    for i in range(len(later)):
        distinct += values[i] != later[i]
    for i in range(min(end, len(counts))):
        total += counts[i]
    thinned = distinct > 2 * size  # less would cost more than it saves
    room = size + 2 * TAIL + 4 if thinned else distinct
    kept, ranks = np.empty(room), np.empty(room)
    top, left = end - 1, TAIL  # where the upper tail begins
    while thinned and top > 0 and left:
        top -= 1
        left -= values[top] != values[top + 1]
    if distinct == end and not thinned and not len(counts):  # the usual case of a small table, in one plain loop
        for i in range(end):
            kept[i], ranks[i] = values[i] + 0.0, i + 1
        return kept, ranks, gaps
    used, i, due, rank, median = np.uint64(0), 0, 1, 0.0, False
    while i < end:
        if thinned and used >= TAIL and not (median or len(counts)):  # a rank is a position, so leap to the next one
            i = max(i, min(int(np.ceil(due * total / size)) - 1, top))
        rank = rank + counts[i] if len(counts) else i + 1.0
        i += 1
        if i < end and values[i] == values[i - 1]:
            continue
        # A value stays if its rows reach the next of `size` even steps, or it is the upper of two middle ones.
        stays = median or used < TAIL or i > top or not thinned
        while thinned and rank * size >= due * total:
            stays, due = True, due + 1
        kept[used], ranks[used], median = values[i - 1] + 0.0, rank, rank == total / 2
        used += np.uint64(stays)
    return kept[:used], ranks[:used], gaps
