"""Runs a model over a user's new rows, under the rules for gaps and unseen levels."""

import warnings
from collections.abc import Callable

import numpy as np

from hingefit.data.column import Floats, label, quoted
from hingefit.data.dataset import refuse
from hingefit.data.frame import Frame
from hingefit.data.rows import split
from hingefit.data.threads import Threads
from hingefit.data.vector import as_category
from hingefit.errors import InputError
from hingefit.model.model import Model


def apply(model: Model, frame: Frame, work: Callable[[Floats], Floats], n_jobs: int | None = None) -> Floats:
    """Joins `work(x)` over blocks of the frame's rows. Its result has rows last; the joined one has them first."""
    encoded = frame.encode(model.columns)

    def run(part: slice) -> tuple[Floats, dict[int, int]]:
        x = encoded.block(part)
        return (work(x), {}) if np.isfinite(x).all() else _with_gaps(model, x, part, work)

    parts = split(frame.height, frame.width)
    if len(parts) == 1:
        results = [run(parts[0])]
    else:
        with Threads(n_jobs) as threads:
            results = threads.map(run, parts)
    first_rows = {column: row for _, novel in reversed(results) for column, row in novel.items()}
    if first_rows:
        _report(model, frame, first_rows)
    return results[0][0].T if len(results) == 1 else np.concatenate([values for values, _ in results], axis=-1).T


def _with_gaps(model: Model, x: Floats, part: slice, work: Callable[[Floats], Floats]) -> tuple[Floats, dict[int, int]]:
    """Also gives, for each column with a value that training never had, the first such row."""
    if np.isinf(x).any():
        refuse(x, part, [f"Column {quoted(column.name)}" for column in model.columns], gaps=True)
    watched = [j for j in model.used if model.columns[j].kind == "category" or not model.columns[j].gaps]
    gaps = np.isnan(x[watched])
    return work(x), {j: part.start + int(gap.argmax()) for j, gap in zip(watched, gaps, strict=True) if gap.any()}


def _report(model: Model, frame: Frame, first_rows: dict[int, int]) -> None:
    notes = []
    for j, row in sorted(first_rows.items()):
        column, level = model.columns[j], None
        if column.kind == "category":
            cell = as_category(frame.vector(j).take([row]), column.name)
            level = cell.levels[cell.values[0]]
        found = "a gap (NaN)" if level is None else f"the level {quoted(label(level))}"
        what = f"Column {quoted(column.name)} has {found} in row {row} (counting from 0), which training did not have"
        if column.fill is None:
            raise InputError(f"{what}. This model cannot predict such a row.")
        stand_in = "commonest level" if column.kind == "category" else "median"
        notes.append(f"{what}; such rows get the training {stand_in}, {quoted(column.show(column.fill))}.")
    warnings.warn(" ".join(notes), UserWarning, stacklevel=6)
