"""A column's effect as a few straight pieces or sets of levels, from the model alone.

The other columns are held at a typical row, which matters only where the column is in an interaction.
"""

from typing import Literal, NamedTuple

import numpy as np

from hingefit.data.column import Column, Floats
from hingefit.explain.anova import split, typical_row
from hingefit.model.model import Model
from hingefit.model.terms import Gap, knots_by_column
from hingefit.wording import first_few

FLAT = 1e-9  # of an effect's range: a smaller change is rounding
CLOSE = 0.02  # of an effect's range: a bend that a shortened list may leave out
LEVEL_TEXT = 36  # characters of levels that a shortened list shows


class Segment(NamedTuple):
    kind: Literal["range", "levels", "gap"]
    values: tuple[float, ...]  # the two ends of a range, or the codes of levels
    effect: Floats  # (outputs,) a range's mean slope, or the step from the commonest level or the median
    rows: float

    def show(self, column: Column, full: bool = True) -> str:
        if self.kind == "gap":
            return "missing"
        if self.kind == "range":
            return " to ".join(column.show(value, 6 if full else 4) for value in self.values)
        labels = [column.show(code) for code in self.values]
        room = len(labels) if full else max(1, int((np.cumsum([len(s) + 2 for s in labels]) <= LEVEL_TEXT).sum()))
        return first_few(labels, room)


def segments(model: Model, j: int, counts: Floats | None, n: float, most: int | None = None) -> list[Segment]:
    """`counts` are as in `MARSRecord`. Beyond `most` segments, neighbours are joined and get their mean."""
    column, parts, typical = model.columns[j], split(model, j), typical_row(model.columns)
    coef = parts.coef * parts.rest_values(typical)

    def effect(values: Floats) -> Floats:
        at = parts.own_values(j, np.append(values, typical[j]))
        return (at[:, :-1] - at[:, -1:]).T @ coef

    if column.kind == "category":
        return _level_sets(effect(np.arange(float(len(column.levels)))), counts, most)
    knots = np.array(knots_by_column(parts.own).get(j, []))
    inside = (column.low < knots) & (knots < column.high)
    ranks = np.append(np.full(len(knots), np.nan), n) if counts is None else counts
    edges, ranks = np.r_[column.low, knots[inside], column.high], np.r_[0, ranks[:-1][inside], ranks[-1]]
    found = []
    if column.low < column.high:
        heights = effect(edges)
        kept = corners(edges, heights, most)
        rises = np.diff(heights[kept], axis=0)
        slopes = rises * (abs(rises) > FLAT * np.ptp(heights, axis=0)) / np.diff(edges[kept])[:, None]
        pieces = zip(kept[:-1], kept[1:], slopes, strict=True)
        found = [Segment("range", (edges[a], edges[b]), slope, ranks[b] - ranks[a]) for a, b, slope in pieces]
    if (Gap(j),) in parts.own:
        found.append(Segment("gap", (), effect(np.array([np.nan]))[0], n - ranks[-1]))
    return found


def corners(edges: Floats, heights: Floats, most: int | None) -> list[int]:
    """The positions at which a broken line through (edges, outputs) heights bends, ends included.

    If that makes more than `most` pieces, only the bends that matter most to the line's shape are kept.
    """
    heights = heights / np.where(spread := np.ptp(heights, axis=0), spread, 1)
    chords = heights[:-2] + (heights[2:] - heights[:-2]) * (np.diff(edges)[:-1] / (edges[2:] - edges[:-2]))[:, None]
    bends = (1 + np.flatnonzero(abs(heights[1:-1] - chords).max(axis=1) > FLAT)).tolist()
    kept = [0, len(edges) - 1]
    if most is None or len(bends) < most:
        return sorted(kept + bends)
    while len(kept) <= most:
        misses = np.max([abs(h - np.interp(edges, edges[kept], h[kept])) for h in heights.T], axis=0)
        if misses.max() < CLOSE:
            break
        kept = sorted([*kept, int(misses.argmax())])
    return kept


def _level_sets(effects: Floats, counts: Floats | None, most: int | None) -> list[Segment]:
    """Levels of equal effect go together, in rising order of effect. Within a set, the commonest come first."""
    rows = np.full(len(effects), np.nan) if counts is None else counts
    weights = np.fmax(rows, FLAT)
    distinct, member = np.unique(np.round(effects / (np.ptp(effects) or 1) / FLAT), axis=0, return_inverse=True)
    if most and len(distinct) > most:
        widest = np.argsort(-abs(np.diff(distinct, axis=0)).max(axis=1), kind="stable")[: most - 1]
        member = np.sort(widest).searchsorted(member)
    order = np.lexsort((-weights, member))
    sets = np.split(order, 1 + np.flatnonzero(np.diff(member[order])))
    return [Segment("levels", tuple(s.tolist()), np.average(effects[s], 0, weights[s]), rows[s].sum()) for s in sets]
