"""The summary of a least-squares fit."""

from collections.abc import Iterator

import numpy as np

from hingefit.data.column import quoted
from hingefit.explain.document import Document, Heading, Part, Table, Text, number, r_squared
from hingefit.linear import inference
from hingefit.linear.influence import normal_intervals
from hingefit.linear.record import Record, Search
from hingefit.model.model import Model
from hingefit.model.terms import Levels
from hingefit.wording import counted, first_few

MOST_NAMED = 20


def summarize(model: Model, record: Record, level: float = 0.95) -> Document:
    """For each target the coefficients and the quality of the fit, and then what a reader needs to know about them."""
    names = [term.text for term in inference.named_terms(model)]
    c, s = inference.coefficients(model, record, level), inference.statistics(model, record)
    intervals, share = normal_intervals(model), f"{level * 100:g}%"
    header = ["term", "coefficient", "HC3 error" if record.robust else "std. error", "t", "p"]
    header += [f"{share} low", f"{share} high", "VIF"]
    parts: list[Part] = []
    for k, target in enumerate(model.targets):
        rows = []
        for t, name in enumerate(names):
            cells = [number(c.coef[t, k]), number(c.stderr[t, k], 4), number(c.t[t, k], 3), _p(c.p[t, k])]
            cells += [number(c.low[t, k], 4), number(c.high[t, k], 4), _vif(c.vif[t, k])]
            rows.append([name, "0", "dropped", *[""] * 5] if t in record.aliased else [name, *cells])
        slopes = len(intervals.root) - inference.has_intercept(model)
        quality = [
            ["R²", f"{r_squared(s.r2[k])}, adjusted {r_squared(s.adjusted_r2[k])}"],
            ["residual error", f"{number(s.sigma[k], 4)} on {counted(intervals.freedom, 'degree')} of freedom"],
            ["F", f"{number(s.f[k], 4)} for {counted(slopes, 'term')}, p {_p(s.f_p[k])}"],
            ["AIC, BIC", f"{number(s.aic[k], 7)}, {number(s.bic[k], 7)}"],
        ]
        heading = Heading(f"Least squares for {target}, on {counted(record.n, 'row')}")
        parts += [heading, Table(header, rows), Table([], quality, "<<")]
    if record.search:
        parts.append(Text(_search(model, record.search)))
    return Document(*parts, *map(Text, _notes(model, record, names)))


def _search(model: Model, search: Search) -> str:
    degrees = [f"{c.name} {d}" for c, d in zip(model.columns, search.degrees[0], strict=True) if not c.levels]
    method = f"{search.folds}-fold cross-validation" if search.folds > 1 else "one set of held-out rows"
    return (
        f"Degrees chosen among {counted(search.tried, 'candidate')} by {method}: "
        f"{', '.join(degrees) or 'none'}. Held-out R² {r_squared(search.r2[0])}. "
        "The p-values and intervals do not allow for this choice."
    )


def _notes(model: Model, record: Record, names: list[str]) -> Iterator[str]:
    dummies = {(f.column, f.codes[0]) for term in model.terms for f in term if isinstance(f, Levels)}
    categories = [model.columns[j] for j in sorted({j for j, _ in dummies}) if (j, 0) not in dummies]
    if categories:
        baselines = [f"{column.name} = {column.show(0)}" for column in categories]
        yield f"Baseline levels: {first_few(baselines, MOST_NAMED)}."
    if any(model.columns[j].kind == "date" for j in model.used):
        yield "Dates count in days."
    if record.aliased:
        dropped = first_few([names[t] for t in record.aliased], MOST_NAMED)
        yield f"Dropped as constant, or as a combination of earlier terms: {dropped}."
    if not inference.has_intercept(model):
        yield "Without an intercept, R² and F compare the fit with zero, not with the mean."
    if not normal_intervals(model).freedom:
        yield "There are no more rows than coefficients, so nothing is left to estimate the error from: it is NaN."
        return
    for target, residual, total in zip(model.targets, record.residual, record.total, strict=True):
        if not total:
            yield f"{quoted(target)} is constant, so R², F and the likelihood are undefined (NaN)."
        elif not residual:
            yield f"The fit of {quoted(target)} is exact, so the errors are zero and AIC and BIC are undefined (NaN)."
    if len(normal_intervals(model).root) == inference.has_intercept(model):
        yield "No term is left to test, so F is undefined (NaN)."
    if record.robust and np.isnan(np.delete(record.robust.stderr, record.aliased, axis=0)).any():
        yield "HC3 errors are NaN for terms that rest on a row of leverage one, such as the only row of a level."


def _p(value: float) -> str:
    return "<1e-99" if value < 1e-99 else number(value, 2)


def _vif(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.1f}" if value < 1e4 else number(value, 2)
