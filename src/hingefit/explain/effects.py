"""What a column does to the prediction on real rows, before the link, in a model and in its resamples.

A column in no interaction has one curve, the sum of its terms. In an interaction its slope differs from row to row, so
the curve follows the mean slope of the rows near each value (Apley and Zhu's accumulated local effect). That never asks
the model about rows unlike the data. Levels are compared over all rows. Effects average zero over the rows.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from hingefit.data.column import Floats, Ints
from hingefit.explain.anova import groups, split
from hingefit.explain.sample import Sample
from hingefit.explain.segments import corners
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord
from hingefit.model.terms import Hinge, Power, knots_by_column

PROBES = 4000  # rows over which the other columns are averaged
POINTS, BINS = 80, 20  # of a curve, and the stretches of it within which those averages are taken
MERGED_SEGMENTS = 5  # a bagged model has hundreds of slight bends, which this many pieces stand for
NEAR = 0.1  # a resample has a knot if it has one within this share of the rows
WILD = 2.0  # times the deviation that nine resamples in ten stay within: over three standard deviations
FEWEST_ROWS = 5  # resampling cannot tell the spread of fewer


class Bootstrap(NamedTuple):
    models: Sequence[Model] = ()
    units: int = 0  # how many rows, groups or periods each was drawn from
    level: float = 0.9
    method: str = ""  # in words, or why there are no resamples

    def margin(self, deviations: Floats) -> Floats:
        """Half the interval, from each resample's distance to the estimate. NaN where there are too few.

        Measuring from the estimate, not from their own mean, widens it around a wiggle that few resamples have.
        """
        if len(deviations) < 2:
            return np.full(deviations.shape[1:], np.nan)
        critical = special.stdtrit(min(len(deviations), self.units) - 1, (1 + self.level) / 2)
        # One wild refit must not set the width of an interval that claims to hold only most of them.
        reach = WILD * np.quantile(abs(deviations), max(self.level, 0.9), axis=0)
        spread = np.sqrt(np.mean(np.minimum(abs(deviations), reach) ** 2, axis=0))
        margin: Floats = critical * np.sqrt(self.units / (self.units - 1)) * spread
        return margin


class Breakpoint(NamedTuple):
    value: float
    low: float
    high: float
    share: float  # of the resamples that have it


class Effect:
    """`values` are a grid or all levels, then NaN if there are gaps. `heights` and `margins` are (values, outputs)."""

    def __init__(self, sample: Sample, j: int, bootstrap: Bootstrap) -> None:
        model = sample.model
        self.sample, self.j, self.column, self.bootstrap = sample, j, model.columns[j], bootstrap
        self._x, self._w = _probes(sample, PROBES)
        self._own_knots = np.array(knots_by_column(model.terms).get(j, []))
        if self.column.kind == "category":
            self.grid = self.values = np.arange(float(len(self.column.levels)))
            codes = np.nan_to_num(sample.x[j], nan=self.column.fill or 0).astype(int)
            self.rows, mass = (np.bincount(codes, w, len(self.grid)).astype(float) for w in (sample.counts, sample.w))
            sparse = self.rows < FEWEST_ROWS
        else:
            self._lay_grid()
            self.rows, mass = self._shared(sample.counts), self._shared(sample.w)
            sparse = np.isnan(self.values) & (self.rows < FEWEST_ROWS)
        curves = np.array([self._curve(each) for each in (model, *bootstrap.models)])
        curves -= np.average(curves, axis=1, weights=mass, keepdims=True)
        self.heights, self._draws = curves[0], curves[1:]
        self.margins = np.where(sparse[:, None], np.nan, bootstrap.margin(self._draws - self.heights))

    @cached_property
    def knots(self) -> Ints:
        """Their positions in the grid."""
        edges = np.unique([0, *self.grid.searchsorted(self._own_knots), len(self.grid) - 1])
        if len(edges) > 2 and isinstance(self.sample.record, MARSRecord) and self.sample.record.members > 1:
            edges = edges[corners(self.grid[edges], self.heights[edges], MERGED_SEGMENTS)]
        return edges[1:-1]

    @cached_property
    def edges(self) -> Ints:
        """The positions of the segments' ends: the knots, or in a polynomial the quartiles."""
        inner = self.knots
        if not len(inner) and is_curved(self.sample.model, self.j):
            ranks = self.rows[: len(self.grid)].cumsum()
            inner = ranks.searchsorted(ranks[-1] * np.array([0.25, 0.5, 0.75]))
        return np.unique([0, *inner, len(self.grid) - 1])

    def spread(self, output: int) -> float:
        """The standard deviation of the effect over the rows."""
        return float(np.sqrt(np.average(self.heights[:, output] ** 2, weights=self.rows)))

    def slopes(self) -> tuple[Floats, Floats, Floats]:
        """For each segment, the (segments, outputs) mean slopes, their margins, and the rows."""
        ends, values = self.grid[self.edges], self.sample.x[self.j]
        slopes, draws = (
            np.diff(h[..., self.edges, :], axis=-2) / np.diff(ends)[:, None] for h in (self.heights, self._draws)
        )
        known = ~np.isnan(values)
        rows = np.bincount(ends[1:-1].searchsorted(values[known]), self.sample.counts[known], len(slopes))
        flat = abs(slopes) * np.diff(ends)[:, None] <= 1e-9 * np.ptp(self.heights, axis=0)
        return np.where(flat, 0, slopes), self.bootstrap.margin(draws - slopes), rows[: len(slopes)].astype(float)

    @cached_property
    def breakpoints(self) -> list[Breakpoint]:
        """A resample's match for a knot is its sharpest bend the same way, among its knots nearest to that one."""
        knots = self.grid[self.knots]
        if not (len(knots) and self.bootstrap.models):
            return [Breakpoint(knot, np.nan, np.nan, np.nan) for knot in knots]
        places, bends = self._bends(self.sample.model)
        owners = self._distances(places, knots).argmin(axis=1)
        wanted = np.array([bends[owners == k].sum(axis=0) for k in range(len(knots))])
        matches: list[list[float]] = [[] for _ in knots]
        for model in self.bootstrap.models:
            places, bends = self._bends(model)
            apart = self._distances(places, knots)
            agreement = (bends @ wanted.T) * (apart <= np.minimum(NEAR, apart.min(axis=1, keepdims=True)))
            for k in np.flatnonzero((agreement > 0).any(axis=0)):
                matches[k].append(places[agreement[:, k].argmax()])
        found = []
        for knot, seen in zip(knots, matches, strict=True):
            margin = float(self.bootstrap.margin(np.array(seen) - knot)) if len(seen) >= FEWEST_ROWS else np.nan
            low, high = np.clip([knot - margin, knot + margin], self.column.low, self.column.high)
            found.append(Breakpoint(knot, low, high, len(seen) / len(self.bootstrap.models)))
        return found

    def _lay_grid(self) -> None:
        column, values = self.column, np.clip(self._x[self.j], self.column.low, self.column.high)
        gap = np.isnan(values)
        cuts = np.unique(np.quantile(values[~gap], np.linspace(0, 1, BINS + 1), method="lower") if any(~gap) else [])
        fixed = [*cuts, *self._own_knots, column.low if column.fill is None else column.fill]
        self.grid = np.unique(np.append(np.linspace(column.low, column.high, POINTS), fixed))
        self.values = np.append(self.grid, [np.nan] * column.gaps)
        self._bin = cuts[1:-1].searchsorted(self.grid[1:])
        inside = (cuts[:-1, None] <= values) & (values <= cuts[1:, None]) if len(cuts) > 1 else np.ones((1, len(gap)))
        members = np.vstack([inside, gap | (not gap.any())]) * self._w
        self._members = members / members.sum(axis=1, keepdims=True)  # of each bin, and then of the gaps

    def _shared(self, weights: Floats) -> Floats:
        """Shares each row's weight between the two values around it."""
        values, last = self.sample.x[self.j], len(self.values) - 1
        at = np.interp(values, self.grid, np.arange(len(self.grid)))
        at[np.isnan(values)] = last if self.column.gaps else self.grid.searchsorted(self.column.fill or 0)
        below = at.astype(int)
        shares = np.bincount(below, weights * (below + 1 - at), last + 2)
        return (shares + np.bincount(below + 1, weights * (at - below), last + 2))[:-1].astype(float)

    def _curve(self, model: Model) -> Floats:
        parts = split(model, self.j)
        own = parts.own_values(self.j, self.values)
        rest = parts.rest_values(self._x) if any(parts.rest) else None
        if rest is None or self.column.kind == "category":
            return own.T @ (parts.coef if rest is None else parts.coef * (rest @ self._w)[:, None])
        means = rest @ self._members.T
        rises = (np.diff(own[:, : len(self.grid)]) * means[:, self._bin]).T @ parts.coef
        curve = np.vstack([np.zeros(rises.shape[1]), rises.cumsum(axis=0)])
        if not self.column.gaps:
            return curve
        fill = self.grid.searchsorted(self.column.fill or 0)
        return np.vstack([curve, curve[fill] + ((own[:, -1] - own[:, fill]) * means[:, -1]) @ parts.coef])

    def _bends(self, model: Model) -> tuple[Floats, Floats]:
        """A model's knots, and the change of slope at each, for each output on some of the rows."""
        parts = split(model, self.j)
        x = np.ascontiguousarray(self._x[:, :: max(1, len(self._w) // 500)])
        at = np.array([own.knot if isinstance(own, Hinge) else np.nan for (own,) in parts.own])
        knots, rest = np.unique(at[~np.isnan(at)]), parts.rest_values(x)
        coef = parts.coef / np.where(spread := self.sample.linear.std(axis=1), spread, 1)
        bends = [coef[at == knot].T @ rest[at == knot] for knot in knots]
        return knots, np.reshape(bends, (len(knots), coef.shape[1] * x.shape[1]))

    def _distances(self, places: Floats, knots: Floats) -> Floats:
        """The (places, knots) shares of the rows between the two."""
        rows = self.rows[: len(self.grid)]
        ranks = (rows.cumsum() - rows / 2) / rows.sum()
        apart: Floats = abs(np.interp(places, self.grid, ranks)[:, None] - np.interp(knots, self.grid, ranks))
        return apart


def is_curved(model: Model, j: int) -> bool:
    """Whether the column's effect bends between its knots."""
    factors = [f for term in model.terms for f in term if f.column == j]
    return any(f.after if isinstance(f, Hinge) else isinstance(f, Power) and f.power > 1 for f in factors)


def pairs(sample: Sample, output: int) -> list[tuple[int, int]]:
    """The pairs of columns that share a term, by how far their joint effect is from the sum of two curves."""
    model, strengths = sample.model, {}
    x, w = _probes(sample, PROBES // 4)
    for a, b in sorted({pair for group in groups(model) for pair in combinations(group, 2)}):
        parts = split(model, a, b)
        both = [k for k, own in enumerate(parts.own) if len(own) > 1]
        parts = parts._replace(own=[parts.own[k] for k in both], rest=[parts.rest[k] for k in both])
        first, second = (own - (own @ w)[:, None] for own in (parts.own_values(j, x[j]) for j in (a, b)))
        joint = (parts.coef[both, output] * (parts.rest_values(x) @ w)) @ (first * second)
        strengths[a, b] = w @ (joint - w @ joint) ** 2
    return sorted(strengths, key=lambda pair: -strengths[pair])


def surface(sample: Sample, a: int, b: int, across: Floats, up: Floats, output: int) -> Floats:
    """The (up, across) joint effect of two columns, averaged over the others."""
    parts = split(sample.model, a, b)
    x, w = _probes(sample, PROBES // 4)
    coef = parts.coef[:, output] * (parts.rest_values(x) @ w)
    mean = coef @ (parts.own_values(a, x[a]) * parts.own_values(b, x[b])) @ w
    heights: Floats = (parts.own_values(b, up).T * coef) @ parts.own_values(a, across) - mean
    return heights


def _probes(sample: Sample, most: int) -> tuple[Floats, Floats]:
    """Some rows, and their weights as shares of one."""
    rows = sample.some(most)
    return sample.x.take(rows, axis=1), sample.w[rows] / sample.w[rows].sum()
