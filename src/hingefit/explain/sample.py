"""A model beside the rows that it is explained on: its predictions, residuals and scores there."""

from functools import cached_property

import numpy as np

from hingefit.data.column import Column, Floats, Ints
from hingefit.linear.losses import Binomial, Gamma, Loss, Multinomial, Poisson, Quantile
from hingefit.linear.record import Record
from hingefit.metrics import r2_score
from hingefit.model.model import Model, inverse_link
from hingefit.model.record import MARSRecord

SAME = 1e-4  # a deviance this near to the recorded one came from the same rows


class Sample:
    """`rows` are the arrays of a `Shard`, with positive weights. `y` and `predicted` include any exposure."""

    def __init__(self, model: Model, record: MARSRecord | Record, *rows: Floats) -> None:
        self.model, self.record = model, record
        self.x, self.y, self.w, self.counts = rows
        self.times: tuple[Column, Floats] | None = None  # when each row was observed
        self.loss_name = record.loss if isinstance(record, MARSRecord) else Loss.name
        links = {"identity": Loss, "logit": Binomial, "softmax": Multinomial}
        self.loss = (Gamma if self.loss_name == Gamma.name else links.get(model.link, Poisson))()
        self.exposure = np.ones(len(self.w)) if model.exposure is None else self.x[model.exposure]
        self.linear = model.linear(self.x)
        self.predicted = inverse_link(model.link, self.linear) * self.exposure

    def some(self, most: int) -> Ints:
        """The positions of at most so many rows, the same each time."""
        return np.sort(self._shuffled[:most])

    @cached_property
    def _shuffled(self) -> Ints:
        return np.random.default_rng(0).permutation(len(self.w))

    @cached_property
    def deviances(self) -> Floats:
        """Of each row, before its weight."""
        return np.maximum(self.loss.deviance(self.y / self.exposure, self.linear), 0) * self.exposure

    def residuals(self, output: int) -> Floats:
        """Observed less predicted, or the deviance residuals under a log link, whose spread does not grow."""
        plain: Floats = self.y[output] - self.predicted[output]
        return np.sign(plain) * np.sqrt(self.deviances) if self.model.link == "log" else plain

    def working(self, output: int) -> tuple[Floats, Floats]:
        """The residuals on the link's scale, and their weights."""
        mean, link = self.predicted[output], self.model.link
        gain = np.maximum(np.ones(len(mean)) if link == "identity" else mean * (1 - mean * (link != "log")), 1e-12)
        return (self.y[output] - mean) / gain, self.w * (1 if self.loss_name == Gamma.name else gain)

    @cached_property
    def is_training(self) -> bool:
        """Whether these are the rows and weights of the fit, as far as their number, ranges and loss can tell."""
        if not np.isclose(self.counts.sum(), self.record.n, rtol=1e-9):
            return False
        for column, values in zip(self.model.columns, self.x, strict=True):
            ends = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])
            if column.kind != "category" and not np.allclose(ends, [column.low, column.high], rtol=1e-12, atol=0):
                return False
        if self.loss.name != self.loss_name:  # a robust loss rests on a scale that the record does not keep
            return True
        recorded = self.record.deviance if isinstance(self.record, MARSRecord) else np.sum(self.record.residual**2)
        rounding = 1e-12 * self.w.sum() * self.y.var(axis=1).sum() + 1e-24 * np.sum(self.y**2 @ self.w)
        return bool(np.isclose(self.w @ self.deviances, recorded, rtol=SAME, atol=rounding))

    def scores(self, output: int) -> dict[str, float]:
        """R² and RMSE, or what suits classes or a quantile."""
        if self.model.classes:
            right = self.classes(self.y) == self.classes(self.predicted)
            return {"accuracy": self.mean(right), "log loss": self.mean(self.deviances) / 2}
        y = self.y[output]
        if self.loss_name == Quantile.name:
            return {"share below the prediction": self.mean(y < self.predicted[output])}
        r2 = r2_score(y, self.predicted[output], sample_weight=self.w)
        return {"R²": r2, "RMSE": self.mean((y - self.predicted[output]) ** 2) ** 0.5}

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.w))

    @staticmethod
    def classes(shares: Floats) -> Ints:
        """The likeliest class of each row."""
        likeliest: Ints = shares.argmax(axis=0) if len(shares) > 1 else (shares[0] > 0.5).astype(int)
        return likeliest
