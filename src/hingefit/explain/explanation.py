"""A model explained on a table: effects with bootstrap intervals, as tables, plots and a report."""

from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from hingefit.data.column import Column, Floats, label, quoted
from hingefit.data.frame import find_column
from hingefit.errors import InputError
from hingefit.explain import diagnostics, plots, tables
from hingefit.explain.anova import ranked
from hingefit.explain.canvas import axes
from hingefit.explain.document import Document
from hingefit.explain.effects import Bootstrap, Effect, pairs
from hingefit.explain.sample import Sample
from hingefit.explain.words import output_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Explanation:
    """What `explain` returns. Effects and slopes are on the link's scale, and effects average zero over the rows.

    Columns are given by name or position. `output` is a target or a class, where there are several; by default the
    first. A plot draws on `ax`, or on a new pyplot figure, and returns the axes.
    """

    def __init__(self, sample: Sample, bootstrap: Bootstrap, summary: Document) -> None:
        self.sample, self.model, self.bootstrap, self.summary = sample, sample.model, bootstrap, summary
        self._effects: dict[int, Effect] = {}

    def __repr__(self) -> str:
        return f"Explanation of {', '.join(map(quoted, self.model.targets))}. {self.bootstrap.method}"

    def effect(self, column: str | int) -> tables.Columns:
        """A column's curve, or its levels: value, effect, and the low and high ends of the interval."""
        e = self.effect_of(self._column(column))
        points = zip(e.values, e.heights, e.margins, strict=True)
        rows = [(tables.natural(e.column, value), h, h - m, h + m) for value, h, m in points]
        return tables.by_output(self.model, "value effect low high", rows)

    def slopes(self) -> tables.Columns:
        """Each segment of each numeric column: start, end, its mean slope, low, high and rows."""

        def rows() -> Iterator[tuple[Any, ...]]:
            for e in self._curves():
                ends = [tables.natural(e.column, value) for value in e.grid[e.edges]]
                for start, end, slope, margin, count in zip(ends, ends[1:], *e.slopes(), strict=False):
                    yield e.column.name, start, end, slope, slope - margin, slope + margin, count

        return tables.by_output(self.model, "column start end slope low high rows", rows())

    def knots(self) -> tables.Columns:
        """Each knot, the low and high ends of its interval, and the share of the resamples that have it at all."""
        rows = [
            (e.column.name, *(tables.natural(e.column, value) for value in point[:3]), point.share)
            for e in self._curves()
            for point in e.breakpoints
        ]
        return tables.table("column knot low high share", rows)

    def plot_effect(self, column: str | int | None = None, ax: "Axes | None" = None, *, output: Any = None) -> "Axes":
        """A column's effect with its knots, band and the density of the data. By default the most important."""
        effect, k = self.effect_of(self._column(column)), self._output(output)
        return plots.effect(axes(ax), effect, k)

    def plot_interaction(
        self, a: str | int | None = None, b: str | int | None = None, ax: "Axes | None" = None, *, output: Any = None
    ) -> "Axes":
        """The joint effect of two columns as a heat map. By default the strongest interaction."""
        k = self._output(output)
        given = {self._column(column) for column in (a, b) if column is not None}
        if len(given) == 2:
            return plots.interaction(axes(ax), self.sample, self._column(a), self._column(b), k)
        found = [pair for pair in pairs(self.sample, k) if given <= set(pair)]
        if not found or (a is not None and b is not None):
            raise InputError("The model has no such interaction. Name two different columns to see their joint effect.")
        return plots.interaction(axes(ax), self.sample, *found[0], k)

    def plot_comparison(
        self, column: str | int | None = None, ax: "Axes | None" = None, *, output: Any = None
    ) -> "Axes":
        """The model's curve for a numeric column, beside a CART tree and a straight line through the same points."""
        j = self.leading_number if column is None else self._column(column)
        if j is None or not _varies(self.model.columns[j]):
            raise InputError("A comparison needs a column of numbers or dates that vary.")
        k = self._output(output)
        return plots.comparison(axes(ax), self.effect_of(j), k)

    def plot_importances(self, ax: "Axes | None" = None) -> "Axes":
        """The most important columns."""
        return diagnostics.importances(axes(ax), self.model, self.importances, self.ranked)

    def plot_selection(self, ax: "Axes | None" = None) -> "Axes":
        """GCV and the error on held-out rows, against the number of terms."""
        if not diagnostics.has_selection(self.sample.record):
            raise InputError("This model's terms were given, not chosen, so there is no selection to plot.")
        return diagnostics.selection(axes(ax), self.model, self.sample.record)

    def plot_diagnostic(self, kind: str | None = None, ax: "Axes | None" = None, *, output: Any = None) -> "Axes":
        """One of "residuals", "observed", "quantiles" and "order", or for classes "calibration" and "confusion"."""
        kinds, k = diagnostics.CLASSES if self.model.classes else diagnostics.NUMBERS, self._output(output)
        if kind is not None and kind not in list(kinds):
            raise InputError(f"kind must be one of {', '.join(map(repr, kinds))}, but is {kind!r}.")
        return kinds[kind or next(iter(kinds))](axes(ax), self.sample, k)

    def report(self, path: str | PathLike[str] | None = None, *, title: str | None = None) -> str:
        """Everything as one self-contained HTML page, which is also written to `path`."""
        from hingefit.explain.report import write

        return write(self, path, title)

    @cached_property
    def importances(self) -> Floats:
        return tables.importances(self.model, self.sample.record)

    @cached_property
    def ranked(self) -> list[int]:
        """The positions of the columns in the model, the most important first."""
        return ranked(self.model, self.importances)

    @property
    def leading_number(self) -> int | None:
        """The most important column that has a curve."""
        return next((j for j in self.ranked if _varies(self.model.columns[j])), None)

    def effect_of(self, j: int) -> Effect:
        if j not in self._effects:
            self._effects[j] = Effect(self.sample, j, self.bootstrap)
        return self._effects[j]

    def _curves(self) -> Iterator[Effect]:
        return (self.effect_of(j) for j in self.ranked if self.model.columns[j].kind != "category")

    def _column(self, key: str | int | None) -> int:
        if key is not None:
            return find_column([column.name for column in self.model.columns], key, "column")
        if not self.ranked:
            raise InputError("The model is a constant, so no column has an effect.")
        return self.ranked[0]

    def _output(self, key: Any) -> int:
        names = output_names(self.model)
        if key is None:
            return 0
        if not self.model.classes:
            return find_column(names, key, "output")
        if label(key) not in names:
            raise InputError(f"output must be one of {', '.join(map(quoted, names))}, but is {key!r}.")
        return names.index(label(key))


def _varies(column: Column) -> bool:
    return column.kind != "category" and column.low < column.high
