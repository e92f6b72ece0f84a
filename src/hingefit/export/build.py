"""Turns a model into an expression tree. This is the one place where exports learn what a model means."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Column, Floats, Level, label, quoted
from hingefit.errors import InputError
from hingefit.export.tree import Among, Input, Label, Missing, Node, Program, Step, add, call, times
from hingefit.model.model import ConformalIntervals, Model, NormalIntervals
from hingefit.model.terms import Factor, Gap, Hinge, Levels, Power

MAX_LEVERAGE_NUMBERS = 250_000  # least-squares intervals grow with the square of the terms; this is about 700 terms
# The command line reads all of these as the levels "True" and "False", so its users' tables hold them.
SPELLINGS: dict[Level, tuple[str, ...]] = {"True": ("TRUE", "true", "1"), "False": ("FALSE", "false", "0"), None: ()}


def program(model: Model, level: float | None = None, *, for_people: bool = False) -> Program:
    """The model's predictions and, with a `level`, the ends of their intervals. People need no other spellings."""
    sheet = _Sheet(model.columns, for_people)
    formula = _Formula(sheet, model)
    about = f"Predicts {', '.join(map(quoted, model.targets))}"
    if model.link in ("logit", "softmax"):
        outputs = _classes(formula)
    elif level is None:
        outputs = list(map(Step, _titles("prediction", model), formula.means()))
    else:
        outputs = _with_intervals(formula, level)
        about += f", with a {level * 100:g}% prediction interval"
    if not sheet.inputs:  # a constant reads the first column all the same, so that a row is never empty
        sheet.read(0, model.columns[0].fill or 0.0)
    inputs = [sheet.inputs[key] for key in sorted(sheet.inputs, key=lambda key: key[0])]
    return Program(about + ".", inputs, list(sheet.steps.values()), outputs)


class _Sheet:
    """The inputs and steps so far. Asking twice for the same one gives the same object."""

    def __init__(self, columns: Sequence[Column], for_people: bool) -> None:
        self.columns, self._for_people = columns, for_people
        self.inputs: dict[tuple[int, float | None], Input] = {}
        self.steps: dict[Node, Step] = {}

    def read(self, position: int, fill: float | None) -> Input:
        column = self.columns[position]
        column = replace(column, fill=fill, levels=(*column.levels, *self._spellings(position)))
        return self.inputs.setdefault((position, fill), Input(column))

    def among(self, read: Input, factor: Levels) -> Among:
        start = len(self.columns[factor.column].levels)
        meanings = self._spellings(factor.column).values()
        return Among(read, (*factor.codes, *(start + k for k, code in enumerate(meanings) if code in factor.codes)))

    def _spellings(self, position: int) -> dict[str, int]:
        """For a column of truth values, the levels to add, each with the code of the level that it means."""
        levels = self.columns[position].levels
        if self._for_people or not all(level in SPELLINGS for level in levels):
            return {}
        return {spelling: code for code, level in enumerate(levels) for spelling in SPELLINGS[level]}

    def name(self, title: str, value: Node) -> Node:
        if isinstance(value, float | Input | Step):
            return value
        return self.steps.setdefault(value, Step(title, value))


class _Formula:
    """One model's expressions. The columns of a model of the spread end with the `predictions` that it is about."""

    def __init__(self, sheet: _Sheet, model: Model, predictions: Sequence[Node] = ()) -> None:
        self.sheet, self.model, self.predictions = sheet, model, predictions

    def term(self, index: int, weight: float = 1.0) -> Node:
        return times(weight, *map(self._factor, self.model.terms[index]))

    def scores(self, titles: Sequence[str]) -> list[Node]:
        """For each output, the guarded sum before the link."""
        model, guard, scores = self.model, self.model.guard, []
        for k, title in enumerate(titles):
            free: list[Node] = []
            guarded: list[Node] = []
            for index in np.flatnonzero(model.coef[:, k]).tolist():
                covered = guard and guard.covers(model.terms[index])
                (guarded if covered else free).append(self.term(index, model.coef[index, k]))
            if guard:
                total = self.sheet.name(f"guarded terms of {title}", add(*guarded))
                free.append(_clamp(total, guard.low[k], guard.high[k]))
            scores.append(add(*free))
        return scores

    def means(self, titles: Sequence[str] = ()) -> list[Node]:
        """For each output of a regression, the prediction."""
        model, titles = self.model, titles or _titles("prediction", self.model)
        means = self.scores(titles)
        if model.link == "log":
            means = [call("exp", self.sheet.name(f"log {t}", mean)) for t, mean in zip(titles, means, strict=True)]
        if model.exposure is not None:
            means = [times(1, self.sheet.read(model.exposure, None), mean) for mean in means]
        return means

    def _factor(self, factor: Factor) -> Node:
        column, given = self.model.columns[factor.column], len(self.sheet.columns)
        value: Node
        if factor.column >= given:
            value = self.predictions[factor.column - given]
        else:
            value = self.sheet.read(factor.column, column.fill)
        if isinstance(factor, Gap | Levels):
            if not isinstance(value, Input):
                return 0.0  # a prediction is never missing
            return Missing(value) if isinstance(factor, Gap) else self.sheet.among(value, factor)
        if self.model.guard and factor.column in self.model.guard.held:
            value = self.sheet.name(f"{column.name} held", _clamp(value, *self.model.guard.held[factor.column]))
        return self._power(factor, column, value) if isinstance(factor, Power) else self._hinge(factor, column, value)

    def _power(self, factor: Power, column: Column, value: Node) -> Node:
        title = f"{column.name} {'centred' if factor.scale == 1 else 'scaled'}"
        base = self.sheet.name(title, times(factor.scale, add(value, -float(factor.centre))))
        return base if factor.power == 1 else call("power", base, float(factor.power))

    def _hinge(self, factor: Hinge, column: Column, value: Node) -> Node:
        knot, before, after = float(factor.knot), float(factor.before), float(factor.after)
        past = add(value, -knot) if factor.sign > 0 else add(knot, times(-1, value))
        side = ("before", "after") if column.kind == "date" else ("below", "above")
        title = f"{column.name} {side[factor.sign > 0]} {column.show(knot)}"
        if not after:
            hinge = call("max", 0.0, past)
            return self.sheet.name(title, hinge) if column.kind == "date" else hinge  # its knot is unreadable as days
        # The cubic ends at `after`, where the straight part takes over, so their sum needs no branch.
        bend = self.sheet.name(f"bend of {title}", _clamp(times(1 / (before + after), add(past, before)), 0, 1))
        cubic = times(1, bend, bend, add(2 * after - before, times(before - after, bend)))
        return self.sheet.name(title, add(cubic, call("max", 0.0, add(past, -after))))


def _classes(formula: _Formula) -> list[Step]:
    """The label, then each class's probability as 1 / (1 + the odds of the others against it)."""
    model = formula.model
    classes = model.classes or (0, 1)
    titles = [f"score {label(each)}" for each in classes] if model.link == "softmax" else ["log odds"]
    scores = list(map(formula.sheet.name, titles, formula.scores(titles)))
    if model.link == "logit":
        scores.insert(0, 0.0)
    outputs = [Step("prediction", Label(classes, tuple(scores)))]
    for k, own in enumerate(scores):
        odds = [call("odds", add(other, times(-1, own))) for other in scores[:k] + scores[k + 1 :]]
        outputs.append(Step(f"probability_{label(classes[k])}", call("reciprocal", add(1.0, *odds))))
    return outputs


def _with_intervals(formula: _Formula, level: float) -> list[Step]:
    model, name = formula.model, formula.sheet.name
    means = list(map(name, _titles("estimate", model), formula.means()))
    assert model.intervals is not None
    if isinstance(model.intervals, NormalIntervals):
        spreads, multipliers = _normal(formula, model.intervals, level)
    else:
        spreads, multipliers = _conformal(formula, model.intervals, level, means)
    if not np.isfinite(multipliers).all():
        raise InputError("This model has no residual degrees of freedom, and so no intervals to export.")
    outputs: list[Step] = []
    for k, mean in enumerate(means):
        ends = [add(mean, times(multiplier, spreads[k])) for multiplier in multipliers[:, k]]
        if model.link == "log":
            ends = [call("max", 0.0, end) for end in ends]
        outputs += map(Step, [_titles(what, model)[k] for what in ("prediction", "lower", "upper")], [mean, *ends])
    return outputs


def _normal(formula: _Formula, intervals: NormalIntervals, level: float) -> tuple[list[Node], Floats]:
    model, name = formula.model, formula.sheet.name
    if np.count_nonzero(intervals.root) > MAX_LEVERAGE_NUMBERS:
        raise InputError(
            f"The intervals of these {len(model.terms):,} terms take {np.count_nonzero(intervals.root):,} numbers, "
            f"and an export holds up to {MAX_LEVERAGE_NUMBERS:,}. Export the model without intervals."
        )
    terms = {t: name(f"term {t}", formula.term(t)) for t in np.flatnonzero(intervals.root.any(axis=0)).tolist()}
    squares = []
    for r, row in enumerate(intervals.root, start=1):
        parts = [times(row[t], terms[t]) if model.terms[t] else float(row[t]) for t in np.flatnonzero(row).tolist()]
        whitened = name(f"whitened {r}", add(*parts))
        squares.append(whitened**2 if isinstance(whitened, float) else call("power", whitened, 2.0))
    spread = name("spread", call("sqrt", add(1.0, name("leverage", add(*squares)))))
    return [spread] * len(intervals.sigma), np.outer([-1, 1], intervals.critical(level) * intervals.sigma)


def _conformal(
    formula: _Formula, intervals: ConformalIntervals, level: float, means: list[Node]
) -> tuple[list[Node], Floats]:
    name, titles = formula.sheet.name, _titles("expected error", formula.model)
    errors = map(name, titles, _Formula(formula.sheet, intervals.spread, means).means(titles))
    floored = [call("max", float(floor), error) for floor, error in zip(intervals.floor, errors, strict=True)]
    return list(map(name, _titles("spread", formula.model), floored)), intervals.multipliers(level)


def _titles(what: str, model: Model) -> list[str]:
    return [what] if len(model.targets) == 1 else [f"{what}_{target}" for target in model.targets]


def _clamp(value: Node, low: float, high: float) -> Node:
    low, high = float(low), float(high)
    if isinstance(value, float):
        return min(max(value, low), high)
    if low == -np.inf:
        return value if high == np.inf else call("min", value, high)
    return call("max", value, low) if high == np.inf else call("clamp", value, low, high)
