"""What a model knows about one predictor, and how its values are written for people."""

from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Kind = Literal["number", "category", "date"]
Level = str | bool | int | float | None  # None is the level that a gap takes

MICROSECONDS_PER_DAY = 86_400_000_000


class Column(Struct, frozen=True):
    """A predictor. Its values are floats: a date is days since 1970 in UTC, and a category an index into `levels`."""

    name: str
    kind: Kind = "number"
    levels: tuple[Level, ...] = ()
    low: float = 0.0  # the training range
    high: float = 0.0
    fill: float | None = None  # stands in for a gap or an unseen level; None refuses them
    gaps: bool = False  # whether training had any

    def show(self, value: float, digits: int = 6) -> str:
        """A value as the user would write it."""
        if self.kind == "category":
            return label(self.levels[int(value)])
        if self.kind == "number":
            # A large offset would swallow the digits that tell one value from another.
            spread = self.high - self.low
            offset = int(np.log10(abs(value) / spread)) if 0 < spread < abs(value) else 0
            return f"{value + 0.0:.{min(17, max(digits + offset, len(f'{abs(value):.0f}')))}g}"
        moment = np.datetime64(round(value * 86_400), "s")
        daily = self.high - self.low > 60 and self.low % 1 == self.high % 1 == 0
        if daily or value % 1 == 0:
            return str(np.datetime64(round(value), "D"))
        return str(moment).replace("T", " ")


def label(level: Level) -> str:
    """A level as text, by which levels of different types are matched: 4, 4.0 and "4" are one level."""
    if level is None:
        return "(missing)"
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def quoted(text: object) -> str:
    """Users' text for a message, with control characters spelled out."""
    return '"' + printable(str(text)) + '"'


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
