"""The report: one HTML file with no script and no link, whose pictures are embedded SVG."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from importlib import resources
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from hingefit.data.column import printable
from hingefit.explain import diagnostics, plots
from hingefit.explain.anova import group_name
from hingefit.explain.canvas import axes
from hingefit.explain.document import Part, Table, number, r_squared
from hingefit.explain.effects import Effect, is_curved, pairs
from hingefit.explain.mars import equation
from hingefit.explain.tuning import CAVEAT, tuning_score
from hingefit.explain.words import loss_name, output_names, percent, scale_name, scale_note, size, target_names
from hingefit.files import replacing
from hingefit.model.record import MARSRecord
from hingefit.wording import counted

if TYPE_CHECKING:
    from hingefit.explain.explanation import Explanation

# What a report shows at most, which bounds its size and its cost. The first two are shared among the outputs.
EFFECTS, INTERACTIONS, OUTPUTS, TERMS = 12, 4, 6, 300
SIZE = (5.2, 3.3)  # inches
POINTS_PER_INCH = 72  # in which SVG measures text
STYLE: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "hingefit", "font.size": 9.5}
FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"
_styling = threading.Lock()  # Matplotlib's settings belong to the process


class Card(NamedTuple):
    title: str
    picture: str  # a data address
    note: str = ""
    badge: str = ""
    tables: tuple[Table, ...] = ()


class Section(NamedTuple):
    title: str
    note: str
    cards: list[Card]


def write(explanation: "Explanation", path: str | PathLike[str] | None, title: str | None) -> str:
    model, sample = explanation.model, explanation.sample
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _styling, matplotlib.rc_context(defaults | STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's browser draws the text
        sections = [section for section in _sections(explanation) if section.cards]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_visible)
    template = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        title=title or f"What predicts {target_names(model)}",
        lead=_lead(explanation),
        converged=not isinstance(sample.record, MARSRecord) or sample.record.converged,
        figures=list(_figures(explanation)),
        sections=sections,
        parts=_model_parts(explanation),
        method=list(_method(explanation)),
        fonts=FONTS,
    )
    if path is not None:
        with replacing(path) as scratch:
            scratch.write_text(page, encoding="utf-8")
    return page


def _visible(value: object) -> object:
    """Spells out control characters in users' text. Markup is a subclass of str, and was escaped already."""
    return printable(value) if type(value) is str else value


def _picture(draw: Callable[..., Any], *arguments: Any) -> str:
    figure, svg = Figure(SIZE, dpi=POINTS_PER_INCH, layout="constrained"), io.StringIO()
    FigureCanvasSVG(figure)
    draw(axes(figure.subplots()), *arguments)
    # With its layout engine still in place, saving would draw the whole figure twice.
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    styled = svg.getvalue().replace("</style>", f"text{{font-family:{FONTS} !important}}</style>", 1)
    return "data:image/svg+xml;base64," + base64.b64encode(styled.encode()).decode()


def _lead(ex: "Explanation") -> str:
    record, n = ex.sample.record, ex.sample.counts.sum()
    kind = "A least-squares model"
    if isinstance(record, MARSRecord):
        kind = f"The mean of {record.members} MARS models" if record.members > 1 else "A MARS model"
        kind += f" with the {loss_name(record.loss)}" * (record.loss not in ("squared_error", "log_loss"))
    lead = f"{kind}, fitted to {counted(record.n, 'row')}"
    lead += "." if ex.sample.is_training else f" and shown here on a different set of {counted(n, 'row')}."
    if not ex.ranked:
        return f"{lead} It is a constant: no column improved on that."
    first, *others = (ex.model.columns[j].name for j in ex.ranked[:3] if j == ex.ranked[0] or ex.importances[j] > 0.01)
    return f"{lead} It leans most on {first}" + f", then on {' and '.join(others)}" * bool(others) + "."


def _figures(ex: "Explanation") -> Iterator[tuple[str, str, str]]:
    """Each headline figure, its name and a remark."""
    model, record = ex.model, ex.sample.record
    where = "on the training rows" if ex.sample.is_training else "on these rows"
    for k, target in enumerate(model.targets[:OUTPUTS]):
        for name, score in ex.sample.scores(k).items():
            shown = _score(score) if name == "R²" else _round(score) if name in ("RMSE", "log loss") else f"{score:.1%}"
            yield shown, name + f" of {target}" * (len(model.targets) > 1), where
    if held_out := tuning_score(record):
        name = "held-out R²" if ex.sample.loss_name == "squared_error" else "held-out deviance explained"
        single = "of one model; " * (isinstance(record, MARSRecord) and record.members > 1)
        yield _score(held_out.r2), name, single + CAVEAT
    terms, columns = size(model)
    yield f"{terms:,}", "term" if terms == 1 else "terms", columns


def _score(r2: float) -> str:
    return f"{r2:.3f}" if -10 < r2 < 0.999 else r_squared(r2)


def _sections(ex: "Explanation") -> Iterator[Section]:
    outputs = range(min(OUTPUTS, len(output_names(ex.model))))
    yield Section("Overview", "", list(_overview(ex)))
    for k in outputs:
        whose = f" on {scale_name(ex.model, k)}" * (len(outputs) > 1)
        effects = [ex.effect_of(j) for j in ex.ranked[: max(3, EFFECTS // len(outputs))]]
        span = max((e.spread(k) for e in effects), default=0)
        cards = [_effect(ex, e, k, span) for e in effects]
        yield Section(f"Effects{whose}", _reading(ex, len(effects)) * (not k), cards)
        found = pairs(ex.sample, k)
        shown = found[: max(2, INTERACTIONS // len(outputs))]
        cards = [Card(group_name(ex.model, p), _picture(plots.interaction, ex.sample, *p, k)) for p in shown]
        note = "Two columns together, averaged over the others. Dots are rows, and cells far from any row are blank."
        note += f" These are the strongest {len(shown)} of {len(found):,} pairs." * (len(shown) < len(found))
        yield Section(f"Interactions{whose}", note, cards)
    yield Section("How well it fits", "", list(_checks(ex)))


def _overview(ex: "Explanation") -> Iterator[Card]:
    if len(ex.ranked) > 1:
        picture = _picture(diagnostics.importances, ex.model, ex.importances, ex.ranked)
        yield Card("Importance", picture, "Columns that can stand in for each other both score low.")
    else:
        yield from _comparison(ex)
    if ex.model.classes:
        yield Card(
            "Predicted and observed classes", _picture(diagnostics.confusion, ex.sample, 0), "Rows in each cell."
        )
    else:
        picture = _picture(diagnostics.observed, ex.sample, 0)
        yield Card("Predicted and observed", picture, "A perfect model would put every row on the line.")


def _checks(ex: "Explanation") -> Iterator[Card]:
    sample, names = ex.sample, output_names(ex.model)
    for k, name in enumerate(names[:OUTPUTS]):
        whose = f": {name}" * (len(names) > 1)
        if ex.model.classes:
            note = "Rows grouped by their predicted chance. The dots should lie near the line."
            yield Card(f"Calibration{whose}", _picture(diagnostics.calibration, sample, k), note)
        else:
            note = "The line is the running mean, which should stay level."
            yield Card(f"Residuals{whose}", _picture(diagnostics.residuals, sample, k), note)
    if len(names) == 1 and not ex.model.classes:
        note = "Dots that leave the line at its ends are larger errors than normal noise would give."
        yield Card("Shape of the errors", _picture(diagnostics.quantiles, sample, 0), note)
        if sample.times is not None:
            note = "A drift or a cycle here is something that the model misses."
            yield Card("Residuals in time", _picture(diagnostics.order, sample, 0), note)
    if diagnostics.has_selection(sample.record):
        note = "More terms always fit the training rows better. The other errors show where they stop helping."
        yield Card("Choice of size", _picture(diagnostics.selection, ex.model, sample.record), note)
    if len(ex.ranked) > 1:
        yield from _comparison(ex)


def _comparison(ex: "Explanation") -> Iterator[Card]:
    """Not for classes, whose residuals are no help to the eye."""
    if (j := ex.leading_number) is not None and not ex.model.classes:
        note = "Each dot is the column's effect plus that row's residual. The tree and the line are fitted to the dots."
        yield Card("Beside a tree and a straight line", _picture(plots.comparison, ex.effect_of(j), 0), note)


def _reading(ex: "Explanation", shown: int) -> str:
    """How to read the effects."""
    note = (
        "How the prediction moves with each column, compared with the average row. Grey bars show where the rows lie."
    )
    if ex.bootstrap.models:
        note += f" Bands and whiskers are {ex.bootstrap.level * 100:g}% intervals."
    if isinstance(ex.sample.record, MARSRecord):
        note += " Orange dots are knots, where the slope changes"
        note += "; a hollow one appears in fewer than half of the resamples" * bool(ex.bootstrap.models) + "."
    if shown < len(ex.ranked):
        note += f" These are the {shown} most important of {len(ex.ranked):,} columns."
    return f"{note} {scale_note(ex.model)}"


def _effect(ex: "Explanation", e: Effect, k: int, span: float) -> Card:
    column, notes, interval = e.column, [], f"{ex.bootstrap.level * 100:g}% interval"
    partners = {f.column for term in ex.model.terms if any(f.column == e.j for f in term) for f in term} - {e.j}
    if column.kind == "category":
        header = ["level", "effect", interval, "rows"]
        rows = [_row(column.show(c), e.heights[c, k], e.margins[c, k], e.rows[c]) for c in plots.shown_levels(e, k)]
    else:
        mean = "mean " * (bool(partners) or is_curved(ex.model, e.j))
        header = ["range", f"{mean}slope{' a day' * (column.kind == 'date')}", interval, "rows"]
        ends = [column.show(value, 4) for value in e.grid[e.edges]]
        pieces = zip(ends, ends[1:], *e.slopes(), strict=False)
        rows = [_row(f"{start} to {end}", slope[k], margin[k], count) for start, end, slope, margin, count in pieces]
        if column.gaps:
            notes.append(f"Missing in {counted(e.rows[-1], 'row')}, with an effect of {_round(e.heights[-1, k])}.")
    if names := [ex.model.columns[j].name for j in ex.ranked if j in partners]:
        notes.append(f"An average: it also depends on {', '.join(names[:4])}{' and more' * (len(names) > 4)}.")
    found: tuple[Table, ...] = (Table(header[:2] + header[3:], [row[:2] + row[3:] for row in rows]),)
    if ex.bootstrap.models:
        found = Table(header, rows), Table(["knot", interval, "in resamples"], _knots(e))
    badge = f"importance {percent(ex.importances[e.j])}"
    return Card(column.name, _picture(plots.effect, e, k, span), " ".join(notes), badge, found)


def _row(name: str, value: float, margin: float, count: float) -> list[str]:
    """With enough digits to tell the ends of the interval apart."""
    digits = int(np.clip(np.log10(abs(value) / margin + 1) + 2.5, 2, 9)) if margin > 0 else 3
    ends = " to ".join(_round(end, digits) for end in (value - margin, value + margin))
    return [name, _round(value, max(3, digits)), "" if np.isnan(margin) else ends, f"{count:,.0f}"]


def _knots(e: Effect) -> list[list[str]]:
    show, points = e.column.show, [] if e.column.kind == "category" else e.breakpoints
    return [
        [show(knot, 4), "" if np.isnan(low) else f"{show(low, 3)} to {show(high, 3)}", f"{share:.0%}"]
        for knot, low, high, share in points
    ]


def _round(value: float, digits: int = 3) -> str:
    """Without an exponent, wherever that stays short."""
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else number(value, digits)


def _model_parts(ex: "Explanation") -> list[Part]:
    record = ex.sample.record
    if not isinstance(record, MARSRecord):
        return [p._replace(rows=_cut(p.rows)) if isinstance(p, Table) else p for p in ex.summary.parts[: 4 * OUTPUTS]]
    whole = len(ex.model.terms) <= TERMS and ex.model.coef.size <= TERMS * OUTPUTS
    _, quality, *_ = ex.summary.parts
    return [quality, equation(ex.model, whole)]


def _cut(rows: Any) -> Any:
    return rows if len(rows) <= TERMS else [*rows[:TERMS], [f"… and {len(rows) - TERMS:,} more"]]


def _method(ex: "Explanation") -> Iterator[str]:
    bootstrap = ex.bootstrap
    yield bootstrap.method
    if bootstrap.models:
        yield (
            "An interval is the estimate plus and minus Student's t times the resamples' spread about it. "
            "It holds for one value at a time, not for a whole curve at once."
        )
    if bootstrap.models and isinstance(ex.sample.record, MARSRecord):
        yield (
            "A resample has a knot if it bends the same way nearby. "
            "The knot's interval comes from those resamples alone, so it says little where they are few."
        )
    if any(len(term) > 1 for term in ex.model.terms):
        yield (
            "A column in an interaction has a different slope in each row. Its curve and table give the mean slope "
            "of the rows near each value (the accumulated local effect)."
        )
    if ex.model.guard:
        yield "Beyond the training range, a guard holds some columns and the sum of their terms. The equation omits it."
    if len(output_names(ex.model)) > OUTPUTS:
        yield f"Only the first {OUTPUTS} of {len(output_names(ex.model))} outputs are shown."
    yield "Effects describe how the model predicts. They do not show that a change in a column would cause the effect."
