"""A model as tables: dicts of equally long arrays, which pandas and Polars take as they are."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Column, Floats
from hingefit.explain.anova import group_name, groups, in_terms
from hingefit.explain.segments import segments
from hingefit.explain.words import output_names
from hingefit.linear.influence import normal_intervals
from hingefit.linear.record import Record
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord
from hingefit.model.terms import Term, name_term

Columns = dict[str, NDArray[Any]]


def table(names: str, rows: Iterable[Sequence[Any]]) -> Columns:
    """`names` are separated by spaces. A column of mixed types keeps them."""
    listed = list(rows)
    cells = {name: [row[k] for row in listed] for k, name in enumerate(names.split())}
    return {name: _array(v) for name, v in cells.items()}


def by_output(model: Model, names: str, rows: Iterable[Sequence[Any]]) -> Columns:
    """As `table`, where a cell may be an array with a value for each output. Several outputs get rows of their own."""
    outputs, listed = output_names(model), list(rows)
    long = [
        (output, *(cell[k] if isinstance(cell, np.ndarray) else cell for cell in row))
        for k, output in enumerate(outputs)
        for row in listed
    ]
    found = table(f"output {names}", long)
    return found if len(outputs) > 1 else {name: found[name] for name in names.split()}


def natural(column: Column, value: float) -> Any:
    """An encoded value as a number, a date or a level. None is a gap."""
    if column.kind == "number":
        return float(value)
    if np.isnan(value):
        return None
    return column.levels[int(value)] if column.levels else np.datetime64(round(value * 86_400e3), "ms").item()


def terms(model: Model) -> Columns:
    group_of = {k: group for group, members in groups(model).items() for k in members}
    rows = [
        (_text(model, term), group_name(model, group_of[k]), len(group_of[k]), model.coef[k])
        for k, term in enumerate(model.terms)
    ]
    return by_output(model, "term group degree coef", rows)


def model_segments(model: Model, record: MARSRecord | Record) -> Columns:
    def rows() -> Iterator[tuple[Any, ...]]:
        for j in in_terms(model):
            column, counts = model.columns[j], record.counts.get(j) if isinstance(record, MARSRecord) else None
            for s in segments(model, j, counts, record.n):
                ends = [natural(column, value) for value in s.values] if s.kind == "range" else [np.nan] * 2
                slope, step = (s.effect, np.nan) if s.kind == "range" else (np.nan, s.effect)
                yield column.name, s.show(column), *ends, slope, step, float(s.rows)

    return by_output(model, "column segment start end slope step rows", rows())


def forward(model: Model, record: MARSRecord) -> Columns:
    steps = enumerate(record.forward, 1)
    rows = [(k, ", ".join(_text(model, term) for term in step.terms), step.size - 1, step.r2) for k, step in steps]
    return table("step added terms r2", rows)


def pruning(model: Model, record: MARSRecord) -> Columns:
    rows = []
    if path := record.pruning:
        chosen = path.sizes[path.chosen]
        for size, larger, r2, gcv in zip(path.sizes, [*path.sizes[1:], 0], path.r2, path.gcv, strict=True):
            dropped = ", ".join(_text(model, term) for term in path.terms[size:larger])
            rows.append((size - 1, dropped, r2, gcv, size == chosen))
    return table("terms dropped r2 gcv chosen", rows[::-1])


def importances(model: Model, record: MARSRecord | Record) -> Floats:
    """For each column, the part of the fit that the terms without it cannot reproduce, as shares of one."""
    if isinstance(record, MARSRecord):
        return record.importances
    root, shares = normal_intervals(model).root, np.zeros(len(model.columns))
    lengths, coef = np.linalg.norm(root, axis=0), model.coef / np.where(record.total, record.total, 1)
    users: dict[int, list[int]] = {}
    for group, members in groups(model).items():
        for j in group:
            users.setdefault(j, []).extend(k for k in members if lengths[k])
    for j, using in users.items():
        # The shortest vector of orthonormal coordinates that gives these coefficients.
        shortest = np.linalg.lstsq((root[:, using] / lengths[using]).T, coef[using] / lengths[using, None])[0]
        shares[j] = np.square(shortest).sum()
    return shares / (shares.sum() or 1)


def _text(model: Model, term: Term) -> str:
    return name_term(term, model.columns).text


def _array(cells: list[Any]) -> NDArray[Any]:
    for kind, dtype in (int | float | np.generic, None), (str, None), (datetime | None, "datetime64[ms]"):
        if all(isinstance(cell, kind) for cell in cells):
            return np.array(cells, dtype)
    return np.array(cells, object)
