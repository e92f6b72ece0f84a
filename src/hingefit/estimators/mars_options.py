"""Checks the MARS estimators' parameters, and turns them into a job for one dataset."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hingefit.data.column import Column, quoted
from hingefit.data.dataset import Dataset
from hingefit.data.frame import find_column
from hingefit.data.rows import Rows, Shard
from hingefit.errors import InputError
from hingefit.estimators.base import check_choice, check_number, listed
from hingefit.linear.losses import Binomial, Gamma, Huber, Loss, Multinomial, Poisson, Quantile
from hingefit.mars.fit import Job
from hingefit.mars.settings import Settings, default_penalty
from hingefit.mars.space import build_space
from hingefit.model.model import Model

CLASSIFIER_ALPHA = 0.5  # a normal prior, of variance 2, on the log odds that one standard deviation of a term adds
IDLE_STEPS = 5  # that noise could explain; without folds to reject them, later ones would stay in the model
MAX_DEGREE = 10
MAX_TERMS = 2000
MAX_COEFFICIENTS = 5000  # of a classifier, whose Newton steps solve for all classes at once
MAX_FORCED_LEVELS = 100
LOSSES = {loss.name: loss for loss in (Loss, Poisson, Gamma, Huber, Quantile)}


class Options(NamedTuple):
    """Every parameter of any MARS estimator. An estimator that lacks one gets the value here."""

    max_degree: int = 1
    max_terms: int | None = None
    max_kept: int | None = None
    penalty: float | None = None
    prune: bool = True
    tol: float | None = 0.0
    min_span: int | None = None
    end_span: int | None = None
    alpha: float = 0.0
    loss: str = "squared_error"
    quantile: float = 0.5
    exposure: Any = None
    linear: Any = None
    categorical: Any = None
    forced: Any = None
    max_knots: Any = None
    interaction_cst: Any = None
    monotonic_cst: Any = None
    smooth: bool = False
    extrapolation: Any = "auto"
    weight_kind: str = "precision"
    n_jobs: int | None = None


def check_options(parameters: dict[str, Any]) -> Options:
    options = Options._make(map(parameters.get, Options._fields, Options()))
    check_number("max_degree", options.max_degree, 1, MAX_DEGREE, whole=True)
    check_number("alpha", options.alpha, 0, 1e12)
    check_number("quantile", options.quantile, 0.001, 0.999)
    optional = [
        ("max_terms", 1, MAX_TERMS, True),
        ("max_kept", 1, np.inf, True),
        ("penalty", 0, 1e12, False),
        ("tol", 0, 1, False),
        ("min_span", 1, 1e12, True),
        ("end_span", 1, 1e12, True),
    ]
    for name, low, high, whole in optional:
        if (value := getattr(options, name)) is not None:
            check_number(name, value, low, high, whole=whole)
    check_choice("loss", options.loss, *LOSSES)
    check_choice("prune", options.prune, True, False)
    check_choice("smooth", options.smooth, True, False)
    check_choice("extrapolation", options.extrapolation, "auto", "linear", "hold")
    check_choice("weight_kind", options.weight_kind, "precision", "frequency")
    if options.exposure is not None and options.loss != "poisson":
        raise InputError('An exposure needs loss="poisson".')
    return options


def make_job(options: Options, dataset: Dataset, default_terms: int) -> Job:
    find = partial(find_column, [column.name for column in dataset.columns])
    exposure = None if options.exposure is None else find(options.exposure, "exposure")
    loss, outputs = _choose_loss(options, dataset), max(1, len(dataset.classes) * (len(dataset.classes) > 2))
    most = options.max_terms or min(default_terms, MAX_COEFFICIENTS // 5 // outputs)
    if outputs * min(most, dataset.size) > MAX_COEFFICIENTS:
        raise InputError(
            f"{most} terms for {outputs} classes pass the limit of {MAX_COEFFICIENTS} coefficients. Lower max_terms."
        )
    penalty = default_penalty(options.max_degree) if options.penalty is None else options.penalty
    settings = Settings(
        max_degree=int(options.max_degree),
        max_terms=int(min(most, max(2, dataset.n))),
        penalty=penalty if options.prune else -1.0,
        tol=options.tol,
        idle_steps=IDLE_STEPS if options.tol is None else None,
        min_span=options.min_span,
        end_span=options.end_span,
        ridge=float(options.alpha),
        max_kept=options.max_kept,
        max_knots=_knot_caps(options, find),
        forced=_forced(options, dataset.columns, find),
        excluded=() if exposure is None else (exposure,),
        interactions=_interactions(options.interaction_cst, len(dataset.columns), find),
        monotone=_monotone(options.monotonic_cst, dataset, find),
    )
    space = build_space(_checked_rows(dataset, loss, exposure), dataset.columns, dataset.n, settings)
    columns = tuple(_unfilled(column) if j == exposure else column for j, column in enumerate(space.columns))
    blank = Model(
        columns, (), np.empty((0, 0)), dataset.targets, dataset.named, loss.link, dataset.classes, exposure=exposure
    )
    return Job(space, settings, loss, float(options.alpha), blank, options.extrapolation, bool(options.smooth))


def _choose_loss(options: Options, dataset: Dataset) -> Loss:
    if len(dataset.classes) == 1:
        raise InputError(
            f"The target has only one class, {quoted(dataset.classes[0])}. A classifier needs two or more."
        )
    if dataset.classes:
        return Binomial() if len(dataset.classes) == 2 else Multinomial()
    if len(dataset.targets) > 1 and (options.loss != Loss.name or options.monotonic_cst is not None):
        raise InputError("Several targets are supported only under squared error and without monotonic_cst.")
    return Quantile(share=options.quantile) if options.loss == Quantile.name else LOSSES[options.loss]()


def _knot_caps(options: Options, find: Callable[[Any, str], int]) -> dict[int, int]:
    if not isinstance(options.max_knots, Mapping | None):
        raise InputError(f'max_knots must map columns to numbers, as in {{"age": 1}}, but is {options.max_knots!r}.')
    caps = {find(key, "max_knots"): most for key, most in (options.max_knots or {}).items()}
    for most in caps.values():
        check_number("Each value of max_knots", most, 0, whole=True)
    return caps | {find(key, "linear"): 0 for key in listed(options.linear)}


def _forced(options: Options, columns: tuple[Column, ...], find: Callable[[Any, str], int]) -> tuple[int, ...]:
    forced = tuple(sorted({find(key, "forced") for key in listed(options.forced)}))
    for column in (columns[j] for j in forced):
        if len(column.levels) > MAX_FORCED_LEVELS:
            raise InputError(f"Column {quoted(column.name)} has over {MAX_FORCED_LEVELS} levels, too many to force in.")
    needed = 1 + sum(max(1, len(columns[j].levels) - 1) for j in forced)
    for name, most in ("max_terms", options.max_terms), ("max_kept", options.max_kept):
        if most and most < needed:
            raise InputError(f"The constant and the forced columns take {needed} terms, but {name} is {most}.")
    return forced


def _interactions(given: Any, width: int, find: Callable[[Any, str], int]) -> tuple[frozenset[int], ...] | None:
    """As in scikit-learn, the columns that no group names may interact with each other."""
    if given is None:
        return None
    if isinstance(given, str) or not all(isinstance(g, Iterable) and not isinstance(g, str) for g in listed(given)):
        raise InputError(f'interaction_cst must list groups of columns, as in [["a", "b"], ["c"]], but is {given!r}.')
    groups = [frozenset(find(key, "interaction_cst") for key in group) for group in given]
    return (*groups, frozenset(range(width)).difference(*groups))


def _monotone(given: Any, dataset: Dataset, find: Callable[[Any, str], int]) -> dict[int, int]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if len(listed(given)) != len(dataset.columns):
            raise InputError(
                f"monotonic_cst must be a dict, or have a value for each of the {len(dataset.columns)} columns."
            )
        given = dict(enumerate(listed(given)))
    for direction in given.values():
        check_choice("Each value of monotonic_cst", direction, -1, 0, 1)
    found = {find(key, "monotonic_cst"): int(direction) for key, direction in given.items()}
    monotone = {j: direction for j, direction in found.items() if direction}
    for column in (dataset.columns[j] for j in monotone):
        if column.kind == "category":
            raise InputError(f"Column {quoted(column.name)} is a category, which has no order to be monotone in.")
    if monotone and len(dataset.classes) > 2:
        raise InputError("monotonic_cst is not supported with more than two classes.")
    return monotone


def _checked_rows(dataset: Dataset, loss: Loss, exposure: int | None) -> Rows:
    if not isinstance(loss, Poisson):
        return dataset.rows
    exposed = None if exposure is None else (exposure, dataset.columns[exposure])
    if exposed and exposed[1].kind != "number":
        raise InputError(f"The exposure {quoted(exposed[1].name)} must be numeric.")
    rows = dataset.rows.map(_as_rates, loss.name, dataset.targets[0], exposed).keep()
    if not rows.reduce(_target_total):
        raise InputError(
            f"The target {quoted(dataset.targets[0])} is zero in every row, so its logarithm cannot be fitted."
        )
    return rows


def _as_rates(shard: Shard, loss: str, target: str, exposure: tuple[int, Column] | None) -> Shard:
    """A count over an exposure has the same likelihood as its rate, weighted by the exposure."""
    if (least := shard.y.min(initial=1)) < 0 or (least == 0 and loss == Gamma.name):
        need = "positive" if loss == Gamma.name else "counts that are not negative"
        raise InputError(f"Under the {loss} loss the target must be {need}, but {quoted(target)} holds {least:g}.")
    if exposure is None:
        return shard
    amounts = shard.x[exposure[0]]
    if not (least := amounts.min(initial=1)) > 0:
        raise InputError(f"The exposure {quoted(exposure[1].name)} must be positive in every row, but holds {least:g}.")
    return shard._replace(y=shard.y / amounts, w=shard.w * amounts)


def _target_total(shard: Shard) -> float:
    return float(shard.y.sum())


def _unfilled(column: Column) -> Column:
    return Column(column.name, low=column.low, high=column.high)
