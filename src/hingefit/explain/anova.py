"""A model taken apart by columns: groups of terms, each row's contributions, and derivatives. All before the link."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Column, Floats
from hingefit.model.basis import UNBOUNDED, combine, evaluate, flatten
from hingefit.model.model import Model
from hingefit.model.terms import Factor, Hinge, Power, Term

Group = tuple[int, ...]  # the sorted columns of a term


def groups(model: Model) -> dict[Group, list[int]]:
    """The positions of the terms, by their columns: the constant, then single columns, then interactions."""
    found: dict[Group, list[int]] = {}
    for k, term in enumerate(model.terms):
        found.setdefault(tuple(sorted({factor.column for factor in term})), []).append(k)
    return dict(sorted(found.items(), key=lambda item: (len(item[0]), item[0])))


def group_name(model: Model, group: Group) -> str:
    return " × ".join(model.columns[j].name for j in group) or "(constant)"


def in_terms(model: Model) -> list[int]:
    """The columns that some term uses, which leaves out an exposure, and terms that were dropped as aliases."""
    return sorted({f.column for k in np.flatnonzero(model.coef.any(axis=1)) for f in model.terms[k]})


def ranked(model: Model, importances: Floats) -> list[int]:
    """Those columns, the most important first."""
    return sorted(in_terms(model), key=lambda j: -importances[j])


def contribution_names(model: Model) -> list[str]:
    names = [group_name(model, group) for group in groups(model)]
    names += ["(range guard)"] * bool(model.guard) + ["(exposure)"] * (model.exposure is not None)
    distinct: dict[str, None] = {}
    for name in names:
        while name in distinct:  # a column may be named like an interaction
            name += "'"
        distinct[name] = None
    return list(distinct)


def contributions(model: Model, x: Floats) -> Floats:
    """The (parts, outputs, rows) parts of the prediction on the link's scale, as `contribution_names` lists them."""
    guard, parts = model.guard, []
    covered = np.zeros((model.coef.shape[1], x.shape[1]))
    for group, members in groups(model).items():
        basis = flatten([model.terms[k] for k in members], model.columns, model.held)
        parts.append(combine(basis, model.coef[members], x))
        if guard and not guard.held.keys().isdisjoint(group):
            covered += parts[-1]
    if guard:
        parts.append(np.clip(covered, guard.low[:, None], guard.high[:, None]) - covered)
    if model.exposure is not None:
        with np.errstate(divide="ignore"):
            parts.append(np.log(x[[model.exposure]]))
    return np.array(parts)


class Split(NamedTuple):
    """The terms that use some columns, each as its factors in those columns times the rest."""

    model: Model
    own: list[Term]
    rest: list[Term]
    coef: Floats  # (terms, outputs)

    def own_values(self, column: int, values: Floats) -> Floats:
        """The (terms, values) factors in one of the columns."""
        x = np.empty((column + 1, len(values)))
        x[column] = values
        return self._evaluate([tuple(f for f in term if f.column == column) for term in self.own], x)

    def rest_values(self, x: Floats) -> Floats:
        """Of shape (terms, rows)."""
        return self._evaluate(self.rest, x)

    def _evaluate(self, terms: Sequence[Term], x: Floats) -> Floats:
        return evaluate(flatten(terms, self.model.columns, self.model.held), x, 0, x.shape[1])


def split(model: Model, *columns: int) -> Split:
    users = [k for k, term in enumerate(model.terms) if any(factor.column in columns for factor in term)]
    own = [tuple(f for f in model.terms[k] if f.column in columns) for k in users]
    rest = [tuple(f for f in model.terms[k] if f.column not in columns) for k in users]
    return Split(model, own, rest, model.coef[users])


def derivatives(model: Model, columns: Sequence[int], x: Floats) -> Floats:
    """The (columns, outputs, rows) slopes of `Model.linear`, to the right of a knot. NaN at a gap."""
    held = model.held
    slopes = np.zeros((len(columns), model.coef.shape[1], x.shape[1]))
    binds = contributions(model, x)[len(groups(model))] != 0 if held else False
    for slope, j in zip(slopes, columns, strict=True):
        parts, (low, high) = split(model, j), held.get(j, UNBOUNDED)
        rests = flatten(parts.rest, model.columns, held)
        for t, (own,) in enumerate(parts.own):
            rest = evaluate(rests._replace(starts=rests.starts[t : t + 2]), x, 0, x.shape[1])
            guarded = j in held or any(factor.column in held for factor in parts.rest[t])
            slope += np.where(binds & guarded, 0, parts.coef[t, :, None] * rest * _slope(own, x[j]))
        slope[:, (x[j] < low) | (x[j] >= high)] = 0
        slope[:, np.isnan(x[j])] = np.nan
    return slopes


def _slope(factor: Factor, values: Floats) -> Floats | float:
    match factor:
        case Power(centre=centre, scale=scale, power=power):
            return power * scale * ((values - centre) * scale) ** (power - 1)
        case Hinge(knot=knot, sign=sign, before=before, after=after) if before + after:
            s = np.clip((sign * (values - knot) + before) / (before + after), 0, 1)
            slope: Floats = sign * s * (4 * after - 2 * before + 3 * s * (before - after)) / (before + after)
            return slope
        case Hinge(knot=knot, sign=sign):
            return np.where((values >= knot) == (sign > 0), float(sign), 0.0)
    return 0.0


def typical_row(columns: Sequence[Column]) -> Floats:
    """The (columns, 1) medians and commonest levels. Least squares has neither: midranges and first levels."""
    middles = [0.0 if c.kind == "category" else (c.low + c.high) / 2 for c in columns]
    return np.array([[middle if c.fill is None else c.fill] for c, middle in zip(columns, middles, strict=True)])
