"""One whole MARS fit: grow, prune, solve and guard."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.data.rows import Rows
from hingefit.linear.losses import Loss
from hingefit.mars.cost import gcv, parameters, set_costs
from hingefit.mars.guard import Extrapolation, guarded
from hingefit.mars.polish import polish
from hingefit.mars.prune import importances
from hingefit.mars.reweighted import Reweighted
from hingefit.mars.settings import Settings
from hingefit.mars.smoothing import smoothed
from hingefit.mars.space import Space
from hingefit.mars.squared import Squared
from hingefit.model.model import Model
from hingefit.model.record import MARSRecord, Pruning


class Job(NamedTuple):
    """Everything that decides a fit."""

    space: Space
    settings: Settings
    loss: Loss
    alpha: float  # the ridge of the final fit
    blank: Model  # the columns, targets and link, without terms
    extrapolation: Extrapolation = "auto"
    smooth: bool = False
    move_knots: bool = False

    @property
    def is_least_squares(self) -> bool:
        return type(self.loss) is Loss and not self.settings.monotone

    def on(self, rows: Rows) -> "Job":
        """The same job under other weights, such as a fold's."""
        return self._replace(space=self.space._replace(rows=rows))

    def method(self) -> Squared | Reweighted:
        if self.is_least_squares:
            return Squared(self.space, self.settings)
        return Reweighted(self.space, self.settings, self.loss)


def fit_mars(job: Job, penalty: float | None = None) -> tuple[Model, MARSRecord]:
    """`penalty` chooses the size, where it is not the one that guides the search."""
    space, settings, method = job.space, job.settings, job.method()
    growth, path = method.explore()
    penalty = settings.penalty if penalty is None else penalty
    at = path.best(penalty, settings.max_kept)
    terms = path.terms[: path.sizes[at]]
    start: Floats | None = None if job.is_least_squares else path.coefs(settings.ridge, [at])[0, : len(terms)]
    if job.move_knots:
        terms, start = polish(method, terms, start, penalty, path.dispersion, job.alpha)
    if job.smooth:
        terms, start = smoothed(method, terms, start)
    fit, r2, gram = method.finish(terms, job.alpha, start)
    effective = parameters(len(terms), sum(set_costs(terms).values()), max(penalty, 0))
    r2s = np.array([1 - loss / path.total if path.total else np.nan for loss in path.losses])
    scores = np.multiply(path.scores(penalty), method.loss_unit)
    record = MARSRecord(
        n=path.n,
        loss=job.loss.name,
        r2=r2,
        deviance=float(fit.deviance),
        gcv=float(gcv(fit.deviance, effective, path.n, path.dispersion)),
        importances=importances(gram, terms, len(space.columns), fit.coef * method.scale),
        max_degree=settings.max_degree,
        penalty=float(penalty),
        alpha=float(job.alpha),
        stop_reason=growth.reason,
        converged=fit.converged,
        forward=growth.trace,
        counts=space.counts(terms),
        pruning=Pruning(tuple(path.terms), tuple(path.sizes), r2s, scores, at),
    )
    return guarded(replace(job.blank, terms=tuple(terms), coef=fit.coef), space.rows, job.extrapolation), record
