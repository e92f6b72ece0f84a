"""The reweighting loop that fits any loss on given terms: Newton's method, one Gram pass for each step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.rows import Rows, Shard
from hingefit.linear.gram import shard_gram
from hingefit.linear.losses import Loss
from hingefit.linear.penalised import bounded_step
from hingefit.model.basis import BLOCK, Basis, combine, evaluate
from hingefit.model.model import inverse_link

MAX_STEPS, MAX_RETREATS = 100, 24
RUNAWAY = 0.1  # a last step that still moves a logarithm by this much has not converged
MAD_TO_SD = 1.4826
LEAST_CURVATURE = 1e-12  # a row that is fitted to certainty still gets a finite working target


class Derivatives(NamedTuple):
    """Of half the deviance, by the coefficients in the order of `coef.ravel()`."""

    deviance: float
    gradient: Floats  # downhill
    hessian: Floats
    gram: Floats  # of the terms, weighted by the curvature; for one output, the Hessian itself
    noise: float  # Σ w · slope²
    curvature: float  # Σ w · curvature


class Fit(NamedTuple):
    coef: Floats  # (terms, outputs)
    deviance: float
    shrinkage: float = 0.0  # what the ridge adds to it
    dispersion: float = 1.0  # what a useless term takes from the deviance, on average
    curvature: float = 1.0  # Σ w · curvature
    converged: bool = True
    gram: Floats = np.empty((0, 0))  # as in `Derivatives`


def minimise(rows: Rows, basis: Basis, loss: Loss, coef: Floats, ridge: Floats, bounds: Floats, slack: float) -> Fit:
    """Minimises deviance + Σ ridge · coef² from `coef`, with bounds · coef ≥ 0 where there is one output.

    Stops when a step would gain less than `slack` times the dispersion.
    """
    shape, point = coef.shape, coef.ravel()
    ridge = np.repeat(ridge, shape[1])
    best, step, fit, retreats = np.inf, np.zeros(len(point)), Fit(coef, np.inf, converged=False), 0
    for number in range(MAX_STEPS):
        trial = point + step
        found = rows.reduce(_derivatives, basis, loss, trial.reshape(shape))
        value = found.deviance + float(ridge @ trial**2)
        if not value <= best + 1e-12 * abs(best):
            step, retreats = step / 4, retreats + 1
            if retreats > MAX_RETREATS:  # the loss is convex, so only rounding can hide a way down
                return fit._replace(converged=bool(np.isfinite(best)))
            continue
        point, dispersion, retreats = trial, loss.dispersion or found.noise / found.curvature / shape[1], 0
        matrix, gradient = found.hessian + np.diag(ridge), found.gradient - ridge * point
        step = bounded_step(matrix, gradient, point, bounds)
        gain = float(step @ (2 * gradient - matrix @ step))
        fit = Fit(
            point.reshape(shape), found.deviance, value - found.deviance, dispersion, found.curvature, False, found.gram
        )
        if number == 0 and len(bounds) and (bounds @ point).min() < 0:
            continue  # a start outside the bounds is no standard for the steps that follow it
        best = value
        rounding = 1e-26 * float(point @ matrix @ point) if loss.link == "identity" else 1e-15 * found.curvature
        if gain <= slack * dispersion + 1e-14 * value + rounding:
            if loss.robust:  # its curvature can change too abruptly to take a step on trust
                return fit._replace(converged=True)
            shrinkage = float(ridge @ (point + step) ** 2)
            # Where the best sums are infinite, as for separable classes, the gains dwindle but the steps do not.
            watched = slack < 1e-6 and loss.link != "identity"
            converged = not watched or rows.reduce(_largest, basis, step.reshape(shape), merge=max) < RUNAWAY
            coef, deviance = (point + step).reshape(shape), max(value - gain - shrinkage, 0.0)
            return Fit(coef, deviance, shrinkage, dispersion, found.curvature, converged, found.gram)
    return fit


def working(shard: Shard, basis: Basis, loss: Loss, coef: Floats, floor: float) -> Shard:
    """The least-squares problem whose solution is the next step. No row's curvature is taken below `floor`."""
    slope, curvature = loss.slopes(shard.y, combine(basis, coef, shard.x))
    curvature = np.full(len(curvature), floor) if loss.robust else np.maximum(curvature, floor)
    return shard._replace(y=slope / curvature * (shard.w > 0), w=shard.w * curvature)


def rescaled(rows: Rows, basis: Basis, loss: Loss, coef: Floats, least: float) -> Loss:
    """The loss at the scale of this fit's residuals, from the median size of those that are not zero."""
    sizes = rows.map(_residual_sizes, basis, coef).tallies(1, 256)[0]
    return replace(loss, scale=max(MAD_TO_SD * sizes.quantile(0.5) if len(sizes.values) else 0.0, least))


def _largest(shard: Shard, basis: Basis, coef: Floats) -> float:
    return float(np.abs(combine(basis, coef, shard.x) * (shard.w > 0)).max(initial=0))


def _residual_sizes(shard: Shard, basis: Basis, coef: Floats) -> Shard:
    sizes = np.abs(shard.y - combine(basis, coef, shard.x))
    return shard._replace(x=np.where((sizes > 0) & (shard.w > 0), sizes, np.nan))


def _derivatives(shard: Shard, basis: Basis, loss: Loss, coef: Floats) -> Derivatives:
    eta, terms = combine(basis, coef, shard.x) * (shard.w > 0), len(coef)
    slope, curvature = loss.slopes(shard.y, eta)
    curvature = np.maximum(curvature, LEAST_CURVATURE * curvature.max(initial=1e-100))
    gram = shard_gram(shard._replace(y=slope / curvature, w=shard.w * curvature), basis)
    hessian = gram[:terms, :terms]
    if loss.link == "softmax":
        # Adding one number to every class changes nothing, so that direction is given a curvature of its own.
        hessian = _softmax_hessian(shard, basis, inverse_link(loss.link, eta)) + np.kron(
            hessian, np.ones((len(eta),) * 2)
        )
    deviance, noise = float(loss.deviance(shard.y, eta) @ shard.w), np.square(slope).sum(axis=0) @ shard.w
    return Derivatives(deviance, gram[:terms, terms:].ravel(), hessian, gram[:terms, :terms].copy(), noise, gram[0, 0])


def _softmax_hessian(shard: Shard, basis: Basis, shares: Floats) -> Floats:
    """Σ w · b bᵀ ⊗ (diag p − p pᵀ)."""
    terms, classes = len(basis.starts) - 1, len(shares)
    hessian = np.zeros((terms * classes, terms * classes))
    for start in range(0, len(shard.w), 4 * BLOCK):
        stop = min(start + 4 * BLOCK, len(shard.w))
        values = evaluate(basis, shard.x, start, stop) * np.sqrt(shard.w[start:stop])
        spread = (values[:, None] * shares[:, start:stop]).reshape(terms * classes, -1)
        hessian -= spread @ spread.T
        within = spread @ values.T
        for k in range(classes):
            hessian[k::classes, k::classes] += within[k::classes]
    return hessian
