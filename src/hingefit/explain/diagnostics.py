"""Pictures of the fit as a whole: importances, the choice of size, and what the model gets wrong."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from hingefit.data.column import Floats, Ints, label
from hingefit.explain.canvas import BLUE, DOTS, FAINT, GREEN, GREY, INK, ORANGE, dots, legend, name, name_each, placed
from hingefit.explain.sample import Sample
from hingefit.explain.words import output_names, percent
from hingefit.linear.record import Record
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BARS, CLASSES_SHOWN = 12, 12


def importances(ax: "Axes", model: Model, shares: Floats, ranked: list[int]) -> "Axes":
    labels, widths = [model.columns[j].name for j in ranked[:BARS]], shares[ranked[:BARS]].tolist()
    if rest := ranked[BARS:]:
        labels, widths = [*labels, f"{len(rest):,} more"], [*widths, shares[rest].sum()]
    bars = ax.barh(range(len(widths)), widths, 0.68, color=[BLUE] * BARS + [GREY])
    ax.bar_label(bars, [percent(width) for width in widths], padding=3, color=INK, fontsize="small")
    name_each(ax.yaxis, labels, 30)
    ax.set(xticks=[], xlim=(0, 1.12 * (max(widths, default=0) or 1)), ylim=(max(len(widths), 4) - 0.5, -0.6))
    ax.set_xlabel("Share of what only one column explains", color=INK)
    ax.spines["bottom"].set_visible(False)
    return ax


def has_selection(record: MARSRecord | Record) -> bool:
    return isinstance(record, MARSRecord) or record.search is not None


def selection(ax: "Axes", model: Model, record: MARSRecord | Record) -> "Axes":
    """Each error is a share of the constant's, which puts all of them on one scale."""
    errors: list[Floats] = []

    def draw(terms: Floats, error: Floats, style: str, colour: str, words: str, alpha: float = 1.0) -> None:
        errors.append(error)
        ax.plot(terms, error, style, color=colour, label=words, markersize=3.5, alpha=alpha)

    size = len(model.terms) - 1
    if isinstance(record, Record):
        assert record.search
        sizes = np.array(record.search.terms, float)
        draw(sizes - sizes[0] + size, 1 - np.array(record.search.r2), "o", ORANGE, "Held out")
    elif path := record.pruning:
        draw(np.array(path.sizes) - 1.0, 1 - path.r2, "-", GREY, "Training")
        draw(np.array(path.sizes) - 1.0, path.gcv * (1 - path.r2[0]) / (path.gcv[0] or 1), "-", BLUE, "GCV")
        size = path.sizes[path.chosen] - 1
    if isinstance(record, MARSRecord) and (tuning := record.tuning):
        scale, best = (1 - tuning.r2) / (tuning.loss[tuning.chosen] or 1), tuning.degree[tuning.chosen]
        others = iter([GREEN, "#8a63b8", "#b8567a"] * 4)
        for degree in sorted(set(tuning.degree)):
            at = (np.array(tuning.degree) == degree) & (tuning.alpha == tuning.alpha[tuning.chosen])
            colour, alpha = (ORANGE, 1.0) if degree == best else (next(others), 0.6)
            draw(tuning.size[at] - 1, tuning.loss[at] * scale, "o-", colour, f"Held out, degree {degree}", alpha)
        size = size if record.pruning else tuning.size[tuning.chosen] - 1
    ax.axvline(size, color=INK, linewidth=0.8, linestyle=":", label="Chosen")
    name(ax.xaxis, "Terms")
    name(ax.yaxis, "Error, as a share of the constant's")
    ax.locator_params(axis="x", integer=True)
    ax.yaxis.set_major_formatter(_as_percent)
    # The choice is made among the low errors, which the first few terms would press flat.
    finite = [each[np.isfinite(each)] for each in errors if np.isfinite(each).any()]
    if finite and (low := min(map(min, finite))) > 0:
        high = min(max(2 * low, low + 2.5 * (max(map(min, finite)) - low)), max(map(max, finite)))
        ax.set_ylim(low - 0.05 * (high - low) - 1e-3 * low, high + 0.3 * (high - low) + 1e-3 * low)
    ax.grid(axis="y", color=FAINT)
    legend(ax, "upper right")
    return ax


def residuals(ax: "Axes", sample: Sample, output: int) -> "Axes":
    _residuals_along(ax, sample, output, sample.predicted[output])
    name(ax.xaxis, f"Predicted {sample.model.targets[output]}")
    return ax


def order(ax: "Axes", sample: Sample, output: int) -> "Axes":
    if sample.times is None:
        _residuals_along(ax, sample, output, np.arange(len(sample.w), dtype=float))
        name(ax.xaxis, "Row")
    else:
        column, values = sample.times
        _residuals_along(ax, sample, output, placed(column, values))
        name(ax.xaxis, column.name, column)
    return ax


def observed(ax: "Axes", sample: Sample, output: int) -> "Axes":
    rows, target = _with_extremes(sample, output), sample.model.targets[output]
    dots(ax, sample.predicted[output, rows], sample.y[output, rows])
    ends = sample.predicted[output].min(), sample.predicted[output].max()
    ax.plot(ends, ends, color=ORANGE, linewidth=1.3)
    name(ax.xaxis, f"Predicted {target}")
    name(ax.yaxis, f"Observed {target}")
    return ax


def quantiles(ax: "Axes", sample: Sample, output: int) -> "Axes":
    ordered = np.sort(sample.residuals(output))
    normal = special.ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    shown = np.unique(normal.searchsorted(np.linspace(normal[0], normal[-1], 300)).clip(max=len(ordered) - 1))
    dots(ax, normal[shown], ordered[shown])
    low, middle, high = np.quantile(ordered, special.ndtr([-1, 0, 1]))
    ax.plot(normal[[0, -1]], middle + normal[[0, -1]] * (high - low) / 2, color=ORANGE, linewidth=1.3)
    name(ax.xaxis, "Normal quantile")
    name(ax.yaxis, _residual_name(sample))
    return ax


def calibration(ax: "Axes", sample: Sample, output: int) -> "Axes":
    shares, which = sample.predicted[output], f"{sample.model.targets[0]} = {output_names(sample.model)[output]}"
    _, bins = np.unique(np.minimum(shares * 10, 9).astype(int), return_inverse=True)
    x, y = (np.bincount(bins, sample.w * values) / np.bincount(bins, sample.w) for values in (shares, sample.y[output]))
    # Wilson's interval of 90%, which stays honest for a bin of few rows.
    spread = special.ndtri(0.95) ** 2 / np.bincount(bins, sample.counts)
    middle, half = (y + spread / 2) / (1 + spread), np.sqrt(spread * (y * (1 - y) + spread / 4)) / (1 + spread)
    ax.plot([0, 1], [0, 1], color=ORANGE, linewidth=1.3)
    ax.vlines(x, middle - half, middle + half, color=BLUE, alpha=0.4)
    ax.plot(x, y, "o", color=BLUE, markersize=5)
    for axis, words in (ax.xaxis, f"Predicted chance of {which}"), (ax.yaxis, "Observed share"):
        name(axis, words)
        axis.set_major_formatter(_as_percent)
    return ax


def confusion(ax: "Axes", sample: Sample, output: int) -> "Axes":
    """Of the commonest classes. The shade is the share of the observed class."""
    counts = np.zeros((len(sample.model.classes),) * 2)
    np.add.at(counts, (sample.classes(sample.y), sample.classes(sample.predicted)), sample.counts)
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:CLASSES_SHOWN])
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))[np.ix_(shown, shown)]
    ax.imshow(shares, "Blues", vmin=0, vmax=1.15, aspect="auto", interpolation="none")
    for (row, column), share in np.ndenumerate(shares):
        count, colour = f"{counts[shown[row], shown[column]]:,.0f}", "white" if share > 0.6 else INK
        ax.text(column, row, count, ha="center", va="center", color=colour, size="small" if len(shown) > 5 else None)
    for axis, words in (ax.xaxis, "Predicted"), (ax.yaxis, "Observed"):
        name(axis, f"{words} {sample.model.targets[0]}")
        name_each(axis, [label(sample.model.classes[k]) for k in shown], 60 // max(len(shown), 3))
    ax.spines[:].set_visible(False)
    return ax


def _residuals_along(ax: "Axes", sample: Sample, output: int, x: Floats) -> None:
    """With their running mean, which a good model keeps near zero. Under the quantile loss it need only be level."""
    values, rows = sample.residuals(output), _with_extremes(sample, output)
    dots(ax, x[rows], values[rows])
    ax.axhline(0, color=GREY, linewidth=0.8)
    parts = np.array_split(np.argsort(x, kind="stable"), int(np.clip(len(x) ** 0.5 / 2, 1, 20)))
    means = np.array([np.average([x[part], values[part]], 1, sample.w[part]) for part in parts])
    ax.plot(*means.T, color=ORANGE, linewidth=1.6)
    name(ax.yaxis, _residual_name(sample))


def _with_extremes(sample: Sample, output: int) -> Ints:
    """Some rows, and always those with the largest residuals."""
    return np.union1d(sample.some(DOTS), np.argsort(abs(sample.residuals(output)))[-10:])


def _as_percent(share: float, _: float) -> str:
    return f"{100 * share:.4g}%"


def _residual_name(sample: Sample) -> str:
    return "Deviance residual" if sample.model.link == "log" else "Residual"


NUMBERS = {"residuals": residuals, "observed": observed, "quantiles": quantiles, "order": order}
CLASSES = {"calibration": calibration, "confusion": confusion}
