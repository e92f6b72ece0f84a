"""What all plots share: colours, axes in the user's terms, and text that stays text.

Matplotlib is imported only when something is drawn.
"""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hingefit.data.column import Column, Floats, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, INK, GREY, FAINT = "#1f5fa8", "#d9730d", "#2a9d78", "#22303f", "#7c8896", "#e6eaef"
DOTS = 1200  # rows in a scatter plot


def axes(ax: "Axes | None") -> "Axes":
    """The user's axes, or new ones from pyplot, with less ink on them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, length=3)
    ax.set_axisbelow(True)
    return ax


def text(words: str, width: int = 60) -> str:
    """Whole, on as many lines as it takes, and never read as mathematics."""
    return textwrap.fill(printable(words), width).replace("$", r"\$")


def name(axis: Any, words: str, column: Column | None = None) -> None:
    """Labels an axis, and gives it a few plain numbers or real dates."""
    from matplotlib import dates, ticker

    axis.set_label_text(text(words, 56 if axis.axis_name == "x" else 44), color=INK)
    if column and column.kind == "date":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        whole = bool(column and column.low % 1 == column.high % 1 == 0 and column.high - column.low > 2)
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(lambda value, _: _tick(value, axis.get_majorticklocs()))


def name_each(axis: Any, labels: Sequence[str], width: int = 26) -> None:
    """Labels the whole numbers of an axis, from zero."""
    axis.set_ticks(range(len(labels)), [text(label, width) for label in labels])
    axis.set_tick_params(length=0)


def placed(column: Column, values: Any) -> Any:
    """Where values lie on an axis. Matplotlib counts days too, but from an epoch that users can change."""
    if column.kind != "date":
        return values
    from matplotlib import dates

    return np.add(values, dates.date2num(np.datetime64(0, "D")))  # type: ignore[no-untyped-call]


def dots(ax: "Axes", x: Floats, y: Floats, colour: str = BLUE, strength: float = 1.0) -> None:
    alpha = strength * np.clip(9 / max(len(x), 1) ** 0.5, 0.25, 0.8)
    ax.plot(x, y, "o", color=colour, markersize=3 if len(x) > 300 else 4, markeredgewidth=0, alpha=alpha)


def legend(ax: "Axes", where: Any = "best") -> None:
    ax.legend(loc=where, fontsize="small", labelcolor=INK, framealpha=0.85, edgecolor="none")


def _tick(value: float, ticks: Floats) -> str:
    """With as many digits as the ticks need, and with thousands separated once they are too large to be years."""
    step, largest = np.ptp(ticks) / max(1, len(ticks) - 1) or 1.0, abs(ticks).max(initial=0)
    place = int(np.floor(np.log10(step) + 1e-6))
    value = round(float(value), -place) + 0.0
    if -6 < place < 9:
        return f"{value:{',' if largest >= 1e4 else ''}.{max(0, -place)}f}".replace("-", "−")
    return f"{value:.{15 if place < 0 else int(np.log10(largest)) - place + 1}g}".replace("-", "−")
