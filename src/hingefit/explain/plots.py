"""Pictures of effects: one column, two columns, and one column by three methods."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.explain.canvas import (
    BLUE,
    DOTS,
    FAINT,
    GREEN,
    GREY,
    INK,
    ORANGE,
    dots,
    legend,
    name,
    name_each,
    placed,
    text,
)
from hingefit.explain.effects import Effect, surface
from hingefit.explain.sample import Sample
from hingefit.explain.words import scale_name
from hingefit.model.record import MARSRecord
from hingefit.model.terms import Gap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVELS = 12  # shown of a category; a number with no more values than this has a cell for each in a heat map
STRIP = 0.12  # of the height, for the density of the data
CELLS, COARSE = 48, 12  # along each side of a heat map, and of the map of where it has data
COMPARED_ROWS = 20_000
UPRIGHT: dict[str, Any] = {"rotation": 90, "va": "center", "fontsize": "small", "color": GREEN}


def effect(ax: "Axes", e: Effect, output: int, least_span: float = 0.0) -> "Axes":
    """A `least_span` for the effect's axis keeps a slight effect from looking as large as the others."""
    draw = _levels if e.column.kind == "category" else _curve
    draw(ax, e, output, least_span)
    return ax


def _levels(ax: "Axes", e: Effect, output: int, least_span: float) -> None:
    shown = shown_levels(e, output)
    heights, margins = e.heights[shown, output], e.margins[shown, output]
    ax.errorbar(heights, range(len(shown)), xerr=margins, fmt="o", color=BLUE, elinewidth=1.5)
    name_each(ax.yaxis, [e.column.show(code) for code in shown])
    ax.set(ylim=(len(shown) - 0.5, -0.5), xlim=_limits(heights, margins, least_span))
    left_out = f" ({LEVELS} of {len(e.grid):,} levels)" * (len(e.grid) > LEVELS)
    ax.set_ylabel(text(e.column.name + left_out, 38), color=INK)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.grid(axis="y", color=FAINT)
    name(ax.xaxis, _effect_name(e, output))


def _curve(ax: "Axes", e: Effect, output: int, least_span: float) -> None:
    heights, margins = e.heights[:, output], e.margins[:, output]
    x, on = placed(e.column, e.grid), slice(len(e.grid))
    ax.axhline(0, color=FAINT, zorder=0)
    ax.fill_between(x, (heights - margins)[on], (heights + margins)[on], color=BLUE, alpha=0.16, linewidth=0)
    ax.plot(x, heights[on], color=BLUE, linewidth=2)
    knots = e.knots
    ends = placed(e.column, np.reshape([(point.low, point.high) for point in e.breakpoints], (-1, 2)))
    ax.hlines(heights[knots], ends[:, 0], ends[:, 1], color=ORANGE, linewidth=1.2)
    for knot, point in zip(knots, e.breakpoints, strict=True):
        face = "white" if point.share < 0.5 else ORANGE
        ax.plot(x[knot], heights[knot], "o", color=ORANGE, markerfacecolor=face, markersize=5.5)
    if e.column.gaps:
        aside = x[-1] + 0.1 * (np.ptp(x) or 1)
        ax.errorbar(aside, heights[-1], margins[-1], fmt="s", color=GREEN, markersize=5, elinewidth=1.2)
        ax.annotate("missing", (aside, heights[-1]), (5, 0), textcoords="offset points", **UPRIGHT)
    _density(ax, e)
    low, high = _limits(heights, margins, least_span)
    ax.set_ylim(low - (high - low) * STRIP / (1 - STRIP), high)
    name(ax.xaxis, e.column.name, e.column)
    name(ax.yaxis, _effect_name(e, output))


def _effect_name(e: Effect, output: int) -> str:
    return f"Effect on {scale_name(e.sample.model, output)}"


def shown_levels(e: Effect, output: int) -> Ints:
    """The levels that move the most rows furthest, the highest effect first."""
    common = np.lexsort((-e.rows, -e.rows * e.heights[:, output] ** 2))[:LEVELS]
    return common[np.argsort(-e.heights[common, output], kind="stable")]


def _limits(heights: Floats, margins: Floats, least_span: float) -> tuple[float, float]:
    """Room for the band, unless a wild end of it would flatten the curve."""
    reach = np.minimum(np.nan_to_num(margins), max(np.ptp(heights), least_span, 2 * np.median(np.nan_to_num(margins))))
    low, high = (heights - reach).min(), (heights + reach).max()
    half = 0.55 * (max(high - low, least_span) or 1)
    return (low + high) / 2 - half, (low + high) / 2 + half


def _density(ax: "Axes", e: Effect) -> None:
    rows, edges = np.histogram(e.sample.x[e.j], 50, (e.column.low, e.column.high), weights=e.sample.counts)
    heights = np.where(rows, 0.008 + (STRIP - 0.008) * rows / (rows.max() or 1), 0)  # a lone row stays in sight
    outline = placed(e.column, edges), np.append(heights, 0)
    ax.fill_between(*outline, step="post", transform=ax.get_xaxis_transform(), color=GREY, alpha=0.35, linewidth=0)


class Side(NamedTuple):
    """One side of a heat map."""

    values: Floats  # at which the cells are evaluated
    edges: Floats  # of the cells, on the axis
    rows: Floats  # where each row lies on the axis
    labels: list[str]  # of the cells, unless the side is continuous

    def near(self) -> Floats:
        """The (cells, rows) flags of the rows that lie in or close to each cell."""
        reach = 0.5 if self.labels else np.ptp(self.edges) / COARSE
        return (abs((self.edges[:-1] + self.edges[1:])[:, None] / 2 - self.rows) <= reach).astype(float)


def interaction(ax: "Axes", sample: Sample, a: int, b: int, output: int) -> "Axes":
    """Cells far from every row stay blank: the model knows nothing there."""
    model, rows = sample.model, sample.some(5000)
    sides = {j: _side(sample, j, other, rows) for j, other in ((a, b), (b, a))}
    if sides[a].labels and (not sides[b].labels or len(sides[a].labels) > len(sides[b].labels)):
        a, b = b, a  # levels read better down the side
    across, up = sides[a], sides[b]
    near = up.near() @ across.near().T
    heights = np.ma.masked_where(near == 0, surface(sample, a, b, across.values, up.values, output))
    # The colours span the effects of nearly all rows, not those of a thinly peopled corner.
    reach = np.quantile(abs(heights.data), 0.99, weights=near + 1e-9, method="inverted_cdf") or 1.0
    extent = (across.edges[0], across.edges[-1], up.edges[0], up.edges[-1])
    image = ax.imshow(heights, "RdBu_r", aspect="auto", interpolation="none", origin="lower", extent=extent)
    image.set_clim(-1.2 * reach, 1.2 * reach)
    if up.labels and model.columns[b].kind == "category":
        ax.invert_yaxis()
    rng = np.random.default_rng(0)
    shown = rng.permutation(len(rows))[: DOTS // 3]
    x, y = (side.rows[shown] + bool(side.labels) * rng.uniform(-0.3, 0.3, len(shown)) for side in (across, up))
    ax.plot(x, y, "o", color=INK, markersize=1.6, markeredgewidth=0, alpha=0.45, scalex=False, scaley=False)
    for axis, side, column in (ax.xaxis, across, model.columns[a]), (ax.yaxis, up, model.columns[b]):
        name(axis, column.name, column)
        if side.labels:
            name_each(axis, side.labels, 18)
    if sum(map(len, across.labels)) > 36:
        for tick in ax.get_xticklabels():
            tick.set(rotation=40, ha="right", rotation_mode="anchor")
    bar = ax.figure.colorbar(image, ax=ax, fraction=0.06, pad=0.03, extend="both")
    bar.ax.spines["outline"].set_visible(False)
    name(bar.ax.yaxis, f"Joint effect on {scale_name(model, output)}")
    return ax


def _side(sample: Sample, j: int, other: int, rows: Ints) -> Side:
    column, values = sample.model.columns[j], sample.x[j, rows]
    shared = [f for term in sample.model.terms if any(f.column == other for f in term) for f in term if f.column == j]
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if (column.low == column.high and not column.levels) or (shared and all(isinstance(f, Gap) for f in shared)):
        codes, labels = np.array([column.fill or column.low, np.nan]), ["known", "missing"]
        return Side(codes, np.arange(-0.5, 2, dtype=float), np.isnan(values) * 1.0, labels)
    if len(codes) and (column.levels or len(codes) <= LEVELS):
        codes = codes[np.sort(np.argsort(-counts, kind="stable")[:LEVELS])]
        at = values[:, None] == codes
        places = np.where(at.any(axis=1), at.argmax(axis=1), np.nan)
        return Side(codes, np.arange(-0.5, len(codes), dtype=float), places, [column.show(code, 4) for code in codes])
    edges = np.linspace(column.low, column.high, CELLS + 1)
    return Side((edges[:-1] + edges[1:]) / 2, placed(column, edges), placed(column, values), [])


def comparison(ax: "Axes", e: Effect, output: int) -> "Axes":
    """The points are the column's effect plus the residual. With one predictor they are the data, about their mean."""
    from sklearn.tree import DecisionTreeRegressor

    sample, column, curve = e.sample, e.column, e.heights[: len(e.grid), output]
    rows = sample.some(COMPARED_ROWS)
    rows = rows[~np.isnan(sample.x[e.j, rows])]
    x, (residuals, w) = sample.x[e.j, rows], (part[rows] for part in sample.working(output))
    shown = np.random.default_rng(0).permutation(len(x))[:DOTS]
    if len(rows):
        y = np.interp(x, e.grid, curve) + residuals - np.average(residuals, weights=w)
        dots(ax, placed(column, x[shown]), y[shown], GREY, 0.8)
        unit, fine = (x - column.low) / (column.high - column.low), np.linspace(0, 1, 400)  # trees work in float32
        # Two leaves for each segment give the tree about as many numbers to choose as the curve has.
        leaves = max(4, 2 * len(e.knots) + 2)
        tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_weight_fraction_leaf=0.02, random_state=0)
        steps = tree.fit(unit[:, None], y, w).predict(fine[:, None])
        line = np.linalg.lstsq(np.sqrt(w)[:, None] * np.vander(unit, 2), np.sqrt(w) * y)[0]
        along = placed(column, column.low + fine * (column.high - column.low))
        ax.plot(along, np.polyval(line, fine), color=GREEN, linestyle="--", label="Straight line")
        ax.plot(along, steps, color=ORANGE, drawstyle="steps-mid", label=f"CART, {tree.get_n_leaves()} leaves")
        if sample.model.link != "identity":  # a surprising row has a huge residual on the link's scale
            ax.set_ylim(_limits(np.append(curve, np.quantile(y, [0.05, 0.95])), np.zeros(1), 0))
    label = "MARS" if isinstance(sample.record, MARSRecord) else "This model"
    ax.plot(placed(column, e.grid), curve, color=BLUE, linewidth=2.2, label=label)
    name(ax.xaxis, column.name, column)
    name(ax.yaxis, _effect_name(e, output))
    legend(ax, "upper left" if curve[-1] > curve[0] else "upper right")
    return ax
