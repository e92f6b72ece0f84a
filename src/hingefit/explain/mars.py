"""The summary of a MARS fit: how well it fits, its equation, each column's segments, and the interactions."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from hingefit.explain.anova import group_name, groups, in_terms, ranked
from hingefit.explain.document import Document, Heading, Lines, Part, Table, Text, number, r_squared
from hingefit.explain.segments import segments
from hingefit.explain.tuning import CAVEAT, tuning_score
from hingefit.explain.words import loss_name, output_names, percent, scale_name, scale_note, size, target_names
from hingefit.model.model import Model
from hingefit.model.record import STOP_REASONS, MARSRecord
from hingefit.model.terms import Hinge, knots_by_column, name_term
from hingefit.wording import counted

SCREEN = 50  # lines
# What a short summary shows at most.
WHOLE_EQUATION, FIRST_TERMS, TERM_TEXT, SEGMENTS, INTERACTIONS, OUTPUTS = 16, 5, 100, 4, 4, 4


def summarize(model: Model, record: MARSRecord, full: bool = False, quantile: float | None = None) -> Document:
    if record.loss == "quantile" and quantile is not None:
        record = replace(record, loss=f"{quantile:g} quantile")
    head: list[Part] = [Heading(_title(model, record)), Table([], _quality(model, record), "<<")]
    if not record.converged:
        head.append(Text("The fit did not converge, so its coefficients are inexact."))
    head += [equation(model, full)] if full or record.members == 1 else []
    if not in_terms(model):
        return Document(*head, Text("No column improved on the constant."))
    interactions = _interactions(model, record, full)
    notes = " ".join(_notes(model, record, full))
    room = SCREEN - repr(Document(*head, *interactions, Text(notes))).count("\n") - 4
    return Document(*head, _effects(model, record, None if full else room), *interactions, Text(notes))


def _title(model: Model, record: MARSRecord) -> str:
    name = "Bagged MARS" if record.members > 1 else "MARS"
    return f"{name} for {target_names(model)}, on {counted(record.n, 'row')}"


def _quality(model: Model, record: MARSRecord) -> list[list[str]]:
    """Pairs of a label and a phrase."""
    tuning, deviance = record.tuning, f" (the share of deviance explained, under the {loss_name(record.loss)})"
    rows = [["R²", f"{r_squared(record.r2)} on the training rows{deviance * (record.loss != 'squared_error')}"]]
    if tuning:
        held_out, whose = counted(tuning.rows, "row"), "one model; " * (record.members > 1)
        phrase = f"{r_squared(tuning.r2)} on {held_out} ({whose}{CAVEAT})"
        rows.append(["held-out R²", phrase if tuning_score(record) else f"unknown: too few rows ({tuning.rows})"])
    terms, columns = size(model)
    extent = f"{counted(terms, 'term')} {columns}" + f", of degree {max(map(len, model.terms))}" * bool(terms)
    if record.members > 1:
        return [*rows, ["size", f"{extent}, merged from {record.members} models"]]
    ridge = f", ridge {number(record.alpha, 3)}" * bool(record.alpha)
    pruning = "no pruning" if record.penalty < 0 else f"penalty {number(record.penalty, 3)}"
    grown = record.forward[-1].size - 1 if record.forward else len(model.terms) - 1
    stop = f"stopped at {counted(grown, 'term')}: {STOP_REASONS[record.stop_reason]}"
    return [*rows, ["GCV", f"{number(record.gcv, 4)} ({pruning}{ridge})"], ["size", extent], ["search", stop]]


def equation(model: Model, full: bool) -> Part:
    shown = len(model.terms) if full or len(model.terms) <= WHOLE_EQUATION else FIRST_TERMS
    names = [name_term(term, model.columns).text for term in model.terms[:shown]]
    names = names if full else list(map(_shortened, names))
    more = [f"… and {counted(len(model.terms) - shown, 'more term')}"] * (shown < len(model.terms))
    if model.coef.shape[1] > 1:
        outputs = output_names(model)[: None if full else OUTPUTS]
        rows = [[name, *map(number, coef[: len(outputs)])] for name, coef in zip(names, model.coef, strict=False)]
        return Table(["term", *outputs], rows + [[text] + [""] * len(outputs) for text in more])
    sizes = [number(abs(coef)) for coef in model.coef[:shown, 0]]
    lines = [f"{scale_name(model)} = {number(model.coef[0, 0])}"]
    for k in range(1, shown):
        lines.append(f"  {'-' if model.coef[k, 0] < 0 else '+'} {sizes[k]:{max(map(len, sizes[1:]))}} * {names[k]}")
    return Lines(lines + [f"  {text}" for text in more])


def _shortened(name: str) -> str:
    """A set of many levels can run to pages."""
    return name if len(name) <= TERM_TEXT else f"{name[: TERM_TEXT // 2]} … {name[-TERM_TEXT // 2 + 3 :]}"


def _effects(model: Model, record: MARSRecord, room: int | None) -> Table:
    """Within `room` lines, or whole."""
    outputs, order = output_names(model)[: OUTPUTS if room is not None else None], ranked(model, record.importances)
    most = None if room is None else SEGMENTS + 2 * (record.members == 1)
    rows: list[list[str]] = []
    for at, j in enumerate(order):
        column, found = model.columns[j], segments(model, j, record.counts.get(j), record.n, most)
        if room is not None and at and len(rows) + len(found) > room - (at + 1 < len(order)):
            rest = percent(record.importances[order[at:]].sum())
            rows.append([f"… and {len(order) - at:,} more", rest, *[""] * (len(outputs) + 2)])
            break
        if not any(segment.effect.any() for segment in found):
            rows.append(
                [column.name, percent(record.importances[j]), "only in interactions", *[""] * (len(outputs) + 1)]
            )
            continue
        for k, segment in enumerate(found):
            lead = ["", ""] if k else [column.name, percent(record.importances[j])]
            effects = [number(e, 4) if segment.kind == "range" else _step(e) for e in segment.effect[: len(outputs)]]
            rows.append([*lead, segment.show(column, room is None), *effects, f"{segment.rows:,.0f}"])
    slopes = ["slope"] if len(outputs) == 1 else [f"slope: {outputs[0]}", *outputs[1:]]
    return Table(["column", "importance", "range", *slopes, "rows"], rows, "<><")


def _step(effect: float) -> str:
    return f"step {effect:+.4g}" if effect else "base"


def _interactions(model: Model, record: MARSRecord, full: bool) -> list[Part]:
    found = [(group, members) for group, members in groups(model).items() if len(group) > 1]
    found.sort(key=lambda item: -np.prod(record.importances[list(item[0])]))
    shown = found if full or len(found) <= INTERACTIONS else found[: INTERACTIONS - 1]
    rows = [[group_name(model, group), f"{len(members):,}"] for group, members in shown]
    if rest := found[len(shown) :]:
        rows.append([f"… and {len(rest):,} more", f"{sum(len(members) for _, members in rest):,}"])
    return [Table(["interaction", "terms"], rows)] if rows else []


def _notes(model: Model, record: MARSRecord, full: bool) -> Iterator[str]:
    kinds = {model.columns[j].kind for j in in_terms(model)}
    yield "A slope is the change for one unit" + (", or one day." if "date" in kinds else ".")
    if any(len(term) > 1 for term in model.terms):
        yield "Slopes in an interaction hold where the other columns are at their median or commonest level."
    if "category" in kinds or any(model.columns[j].gaps for j in in_terms(model)):
        yield "A step is from the commonest level or the median."
    if note := scale_note(model):
        yield note
    curved = any(isinstance(factor, Hinge) and factor.after for term in model.terms for factor in term)
    many = any(len(knots) > SEGMENTS + 1 for knots in knots_by_column(model.terms).values())
    if curved or (not full and (many or record.members > 1)):
        yield "Where an effect bends within a range, its mean slope is given."
    if not full and model.coef.shape[1] > OUTPUTS:
        yield f"Only {OUTPUTS} of {model.coef.shape[1]} outputs are shown."
    if not full and (len(model.terms) > WHOLE_EQUATION or model.coef.shape[1] > OUTPUTS):
        yield "The full summary (full=True, or --full) has every term."
