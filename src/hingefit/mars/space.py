"""The table as the search sees it: ranges, medians, candidate knots and bin codes, found once for all fits on it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Column, Floats, quoted
from hingefit.data.rows import Rows, Shard
from hingefit.data.tally import Tally
from hingefit.errors import InputError
from hingefit.mars.grid import CATEGORY, GAP, Axis, Grid, bin_codes, choose_knots, level_axis, make_grid, number_axis
from hingefit.mars.settings import Settings
from hingefit.model.terms import Term, knots_by_column

# The coarse grid need only find the right stretch of a column. Between these limits it has √n knots.
FEWEST_KNOTS, MOST_KNOTS = 12, 48
FINE_KNOTS = 8192  # order statistics, among which a winning knot is placed
MANY_LEVELS = 256  # a category with more is split only on its own, as each parent would store levels × terms numbers
MAX_DECADES = 140  # the square of a term must stay within floating point
SIGNIFICANCE = 0.05  # Friedman's chance that a run of noise is taken for a knot


class Space(NamedTuple):
    rows: Rows  # with bin codes
    columns: tuple[Column, ...]  # with ranges and fills
    tallies: list[Tally]
    axes: list[Axis]  # those that any parent may use, then the categories of many levels
    shared: int  # how many the former are
    grid: Grid  # of them all
    min_span: float
    end_span: float

    def counts(self, terms: Sequence[Term]) -> dict[int, Floats]:
        """What `MARSRecord.counts` holds for a model of these terms."""
        knots, found = knots_by_column(terms), {}
        for j in {factor.column for term in terms for factor in term}:
            tally = self.tallies[j]
            if levels := len(self.columns[j].levels):
                found[j] = np.bincount(tally.values.astype(int), tally.counts, levels).astype(float)
            else:
                found[j] = np.array([*map(tally.rank, knots.get(j, ())), tally.ranks.item(-1)])
        return found


def build_space(rows: Rows, columns: Sequence[Column], n: float, settings: Settings) -> Space:
    rows, width = rows.keep(), len(columns)
    tallies = rows.tallies(width, max(FINE_KNOTS, *(len(column.levels) for column in columns)))
    columns = tuple(_measured(column, tally, settings) for column, tally in zip(columns, tallies, strict=True))
    # Counting only the columns that vary, so that a constant one changes nothing.
    searched = [j for j in range(width) if j not in settings.excluded and len(tallies[j].values) + columns[j].gaps > 1]
    p = max(1, len(searched))
    end_span = settings.end_span or math.floor(3 - math.log2(SIGNIFICANCE / p))
    min_span = settings.min_span or max(1, math.floor(-math.log2(-math.log1p(-SIGNIFICANCE) / (p * n)) / 2.5))
    bins = int(min(MOST_KNOTS, max(FEWEST_KNOTS, math.sqrt(n))))
    axes: list[Axis] = []
    solitary: list[Axis] = []
    for j in searched:
        column, (values, ranks, _) = columns[j], tallies[j]
        fill = column.fill or 0.0
        if column.kind == "category":
            axis = level_axis(j, CATEGORY, fill, len(column.levels))
            (solitary if len(column.levels) > MANY_LEVELS else axes).append(axis)
            continue
        if len(values) > 1:
            axes.append(number_axis(j, fill, values, choose_knots(ranks, bins, float(end_span))))
        if column.gaps:
            axes.append(level_axis(j, GAP, fill, 2))
    grid = make_grid(axes + solitary)
    rows = rows.map(_with_codes, grid).keep()
    return Space(rows, columns, tallies, axes + solitary, len(axes), grid, float(min_span), float(end_span))


def _with_codes(shard: Shard, grid: Grid) -> Shard:
    return shard._replace(codes=bin_codes(grid, shard.x))


def _measured(column: Column, tally: Tally, settings: Settings) -> Column:
    values: Floats = tally.values
    if not len(values):
        return replace(column, fill=0.0, gaps=True)
    if column.kind == "category":
        return replace(column, fill=float(values[tally.counts.argmax()]))
    low, high = float(values[0]), float(values[-1])
    if low < high and abs(math.log10(high - low)) * settings.max_degree > MAX_DECADES:
        raise InputError(
            f"Column {quoted(column.name)} runs from {low:g} to {high:g}, so its products overflow. Change its units."
        )
    return replace(column, low=low, high=high, fill=tally.quantile(0.5), gaps=tally.gaps > 0)
