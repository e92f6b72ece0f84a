"""Losses other than plain least squares. Each takes targets `y` and sums `eta`, both of shape (outputs, rows)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hingefit.data.column import Floats
from hingefit.model.model import Link, inverse_link

HUBER_WIDTH = 1.345  # standard deviations: 95% as efficient as least squares on normal noise
MAX_LOG = 700.0  # exp overflows soon after
TINY = 1e-300


@dataclass(frozen=True)
class Loss:
    """Squared error, and the pattern for the others."""

    scale: float = 1.0  # of the residuals, for the losses that need one

    name: ClassVar[str] = "squared_error"
    link: ClassVar[Link] = "identity"
    robust: ClassVar[bool] = False  # needs `scale`, and searches with equal weights
    dispersion: ClassVar[float | None] = None  # where it is known

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Of each row."""
        return np.square(y - eta).sum(axis=0)  # type: ignore[no-any-return]

    def validation(self, y: Floats, eta: Floats) -> Floats:
        """Of each held-out row, on a scale that is the same for every fit."""
        return self.deviance(y, eta)

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The (outputs, rows) downhill gradient of half the deviance, and its (rows,) curvature."""
        return y - eta, np.ones(y.shape[1])

    def start(self, mean: Floats) -> Floats:
        """The constant for targets of this mean."""
        return mean


class Poisson(Loss):
    name, link = "poisson", "log"

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (y * (np.log(np.maximum(y, TINY)) - eta - 1) + _exp(eta))[0]  # type: ignore[no-any-return]

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = _exp(eta)
        return y - mean, mean[0]

    def start(self, mean: Floats) -> Floats:
        return np.log(np.maximum(mean, 1e-100))


class Gamma(Poisson):
    name = "gamma"

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        excess = np.log(y[0]) - eta[0]
        return 2 * (_exp(excess) - 1 - excess)  # type: ignore[no-any-return]

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        ratio = y * _exp(-eta)
        return ratio - 1, (ratio[0] + 1) / 2  # between the observed curvature and the expected, which is one


class Binomial(Loss):
    name, dispersion = "log_loss", 1.0
    link: ClassVar[Link] = "logit"

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0) - y * eta)[0]  # type: ignore[no-any-return]

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        share = 1 / (1 + _exp(-eta))
        return y - share, (share * (1 - share))[0]

    def start(self, mean: Floats) -> Floats:
        share = np.clip(mean, 1e-9, 1 - 1e-9)
        return np.log(share / (1 - share))


class Multinomial(Binomial):
    link = "softmax"

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        eta = eta - eta.max(axis=0)
        return 2 * (np.log(np.exp(eta).sum(axis=0)) - (y * eta).sum(axis=0))  # type: ignore[no-any-return]

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The curvature is the mean over the directions that change a probability."""
        shares = inverse_link(self.link, eta)
        return y - shares, (1 - np.square(shares).sum(axis=0)) / (len(y) - 1)

    def start(self, mean: Floats) -> Floats:
        logs: Floats = np.log(np.maximum(mean, 1e-9))
        return logs - float(logs.mean())


class Huber(Loss):
    name, robust = "huber", True

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        size = np.abs(y - eta)[0]
        inner = np.minimum(size, HUBER_WIDTH * self.scale)
        return inner * (2 * size - inner)  # type: ignore[no-any-return]

    def validation(self, y: Floats, eta: Floats) -> Floats:
        return np.abs(y - eta)[0]  # type: ignore[no-any-return]

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        width, size = HUBER_WIDTH * self.scale, np.abs(y - eta)[0]
        # The tails have no curvature. A little keeps a term that lies wholly in them from leaping.
        return np.clip(y - eta, -width, width), np.where(size <= width, 1, 0.2 * width / np.maximum(size, width))


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss, with its corner rounded over `rounding` · `scale` so that Newton's method applies."""

    share: float = 0.5
    rounding: float = 0.15

    name, robust = "quantile", True

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        width = self.rounding * self.scale
        return self.validation(y, eta) + 2 * width * np.log1p(np.exp(-np.abs(y - eta)[0] / width))  # type: ignore[no-any-return]

    def validation(self, y: Floats, eta: Floats) -> Floats:
        residual = (y - eta)[0]
        return 2 * residual * (self.share - (residual < 0))  # type: ignore[no-any-return]

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        width, residual = self.rounding * self.scale, y - eta
        below = 1 / (1 + _exp(residual / width))
        return self.share - below, (below * (1 - below) / width + 0.01 / (np.abs(residual) + self.scale))[0]


def _exp(values: Floats) -> Floats:
    return np.exp(np.minimum(values, MAX_LOG / 2))  # half, so that sums and squares stay finite too
