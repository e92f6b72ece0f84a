"""The statistics of a least-squares fit, as functions of its model and record. What is undefined is NaN."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from hingefit.data.column import Floats
from hingefit.linear.influence import normal_intervals, user_root
from hingefit.linear.powers import to_user_units, uncentred
from hingefit.linear.record import Record
from hingefit.model.model import Model
from hingefit.model.terms import NamedTerm, name_term


class Coefficients(NamedTuple):
    """Each is (terms, outputs), in the user's units."""

    coef: Floats
    stderr: Floats
    t: Floats
    p: Floats
    low: Floats
    high: Floats
    vif: Floats


class Statistics(NamedTuple):
    """Each is (outputs,)."""

    r2: Floats
    adjusted_r2: Floats
    sigma: Floats
    f: Floats
    f_p: Floats
    log_likelihood: Floats
    aic: Floats
    bic: Floats


def has_intercept(model: Model) -> bool:
    return not model.terms[0]


def named_terms(model: Model) -> list[NamedTerm]:
    """The terms that the coefficients in the user's units multiply."""
    named = [name_term(uncentred(term), model.columns) for term in model.terms]
    return [term if term.factors else term._replace(text="intercept") for term in named]


def coef(model: Model, record: Record) -> Floats:
    return to_user_units(model.terms, model.coef, record.low)


def stderr(model: Model, record: Record) -> Floats:
    if record.robust:
        return record.robust.stderr.copy()
    lengths = np.hypot.reduce(user_root(model), axis=1)
    lengths[list(record.aliased)] = np.nan
    return np.outer(lengths, normal_intervals(model).sigma)


def coefficients(model: Model, record: Record, level: float) -> Coefficients:
    intervals, estimates, errors = normal_intervals(model), coef(model, record), stderr(model, record)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimates / errors
    p, half = 2 * special.stdtr(intervals.freedom, -np.abs(t)), intervals.critical(level) * errors
    vif = np.tile(_inflation(model, record)[:, None], len(model.targets))
    return Coefficients(estimates, errors, t, p, estimates - half, estimates + half, vif)


def statistics(model: Model, record: Record) -> Statistics:
    """As in statsmodels: AIC and BIC count the coefficients, and without an intercept R² is about zero."""
    intervals, n = normal_intervals(model), record.n
    rank, freedom = len(intervals.root), intervals.freedom or np.nan
    slopes = rank - has_intercept(model) or np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = (record.residual / record.total) ** 2
        f = record.robust.f if record.robust else (1 / unexplained - 1) * freedom / slopes
        log_variance = 2 * np.log(np.where(record.residual > 0, record.residual, np.nan)) - np.log(n)
    likelihood = (record.log_weights - n * (log_variance + np.log(2 * np.pi) + 1)) / 2
    return Statistics(
        r2=1 - unexplained,
        adjusted_r2=1 - unexplained * (n - has_intercept(model)) / freedom,
        sigma=intervals.sigma,
        f=f,
        f_p=special.fdtrc(slopes, freedom, f),
        log_likelihood=likelihood,
        aic=2 * rank - 2 * likelihood,
        bic=np.log(n) * rank - 2 * likelihood,
    )


def _inflation(model: Model, record: Record) -> Floats:
    """Variance inflation factors: the diagonal of the inverse of the coefficients' correlation matrix."""
    first, vif = int(has_intercept(model)), np.full(len(model.terms), np.nan)
    kept = np.setdiff1d(np.arange(first, len(vif)), record.aliased)
    root = user_root(model)[kept, first:]  # upper triangular
    if len(kept) and np.isfinite(root).all() and root.diagonal().all():
        root /= np.hypot.reduce(root, axis=1)[:, None]
        vif[kept] = np.square(linalg.solve_triangular(root, np.eye(len(kept)))).sum(axis=0)
    return vif
