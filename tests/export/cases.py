"""Models made by hand to hold every kind of part, and rows that lie on, between and beyond their knots."""

import datetime

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Column
from hingefit.model.model import ConformalIntervals, Guard, Model, NormalIntervals
from hingefit.model.terms import Gap, Hinge, Levels, Power

AWKWARD = (
    *("O'Hare", 'say "hi"', "=1+1", "back\\slash\\", "two\nlines", "*", "a", "A", "007", "<r>x</r>", "é??/ */"),
    *("$x_{1}^2 & 5% #~", "{0} %s", "'); DROP TABLE t; --"),
)
COLUMNS = (
    Column('size "m²"); -- */ `$\\', low=-2, high=3, fill=0.25, gaps=True),
    Column("for", low=1.7e9, high=1.7e9 + 5000, fill=1.7e9 + 2500),
    Column("when", "date", low=18_000, high=19_000.5, fill=18_500.25, gaps=True),
    Column("=select", "category", (*AWKWARD, None), fill=1, gaps=True),
    Column("prediction", "category", (False, True), fill=0),
    Column("2 doors\n", "category", (-1, 2.5, 4.0, None), fill=2, gaps=True),
    Column("row", low=0.5, high=4),
)
TERMS = (
    (),
    (Hinge(0, 0.5, 1),),
    (Hinge(0, -0.75, -1),),
    (Gap(0),),
    (Hinge(0, 1.0, 1, 0.5, 0.75),),
    (Hinge(0, -1.0, -1, 0.25, 0.25), Levels(4, (1,))),
    (Power(1, 1.7e9 + 2500, 2.0**-12, 3),),
    (Power(1, 1.7e9, 1e-3), Levels(3, (1, 3, 5, 6, 14))),
    (Hinge(2, 18_262.0, 1), Power(0)),
    (Hinge(2, 18_700.5, -1),),
    (Gap(2),),
    *[(Levels(3, (code,)),) for code in range(len(AWKWARD) + 1)],
    (Levels(4, (0,)),),
    (Levels(5, (0, 3)),),
    (Levels(5, (2,)), Power(0, power=2)),
)
VALUES = (
    [-30, -2.5, -1.25, -1, -0.9, -0.75, 0, 0.5, 0.8, 1, 1.75, 2, 3.5, 30, np.nan],
    [1.7e9 - 9000, 1.7e9, 1.7e9 + 1234, 1.7e9 + 2500, 1.7e9 + 9000, np.nan],
    [-400, 18_000, 18_262, 18_262 + 1.5 / 86_400, 18_700.5, 19_000, 30_000, np.nan],
    [*range(len(AWKWARD) + 1), np.nan],
    [0, 1, np.nan],
    [0, 1, 2, 3, np.nan],
    [0, 0.5, 3],
)


def make(outputs=1, terms=TERMS, columns=COLUMNS, size=1.0, **parts):
    coef = np.random.default_rng(outputs).normal(size=(len(terms), outputs)) * size
    coef[[any(f.column == 2 and isinstance(f, Hinge) for f in term) for term in terms]] /= 1000
    return Model(columns, terms, coef, named=True, **parts)


def guard(outputs=1):
    return Guard({0: (-2.5, 3.5), 1: (-np.inf, 1.7e9 + 6000)}, np.full(outputs, -3.0), np.arange(outputs) + 4.0)


def normal(outputs):
    root = np.tril(np.random.default_rng(0).normal(size=(len(TERMS), len(TERMS))))[2:] / 50
    return NormalIntervals(root, np.arange(outputs) + 0.5, 17.0)


def conformal(outputs):
    columns = (replace(COLUMNS[0], fill=1.5), *COLUMNS[1:], *[Column(f"p{k}") for k in range(outputs)])
    terms = ((), (Hinge(0, 0.5, 1),), (Hinge(7, 1.0, 1),), (Power(6),), (Power(6 + outputs), Levels(4, (1,))))
    held = Guard({7: (-2.0, 6.0)}, np.full(outputs, -1.0), np.full(outputs, 2.0))
    spread = make(outputs, terms, columns, targets=("e",) * outputs, guard=held)
    quantiles = np.outer([-2.0, -0.5, 0.4, 3.0], np.arange(outputs) + 1)
    return ConformalIntervals(spread, np.full(outputs, 0.3), np.array([0.01, 0.3, 0.7, 0.99]), quantiles)


def bagged(count):
    rng = np.random.default_rng(0)
    hinges = [Hinge(0, knot, 1) for knot in rng.uniform(-2, 3, count).tolist()]
    return make(terms=((), *[(h, Levels(4, (1,)))[: 1 + k % 2] for k, h in enumerate(hinges)]), guard=guard())


def postcodes():
    column = Column("postcode", "category", tuple(f"P{k}" for k in range(5000)), fill=0)
    return make(terms=((), (Levels(0, tuple(range(0, 5000, 2))),), (Levels(0, (1, 7)),)), columns=(column,))


STRICT = tuple(replace(column, fill=None) for column in COLUMNS)
CASES = {  # each a model, and the level of its intervals
    "plain": (make(), None),
    "guarded": (make(2, guard=guard(2), targets=("a b", 'a "b"')), None),
    "strict": (make(columns=STRICT), None),
    "constant": (make(terms=((),)), None),
    "counts": (make(size=0.01, link="log", exposure=6, guard=guard()), None),
    "logit": (make(link="logit", classes=(False, True)), None),
    "softmax": (make(3, size=30, link="softmax", classes=("=a", "b's", "c")), None),
    "numbered": (make(3, link="softmax", classes=(1, 2, 30), guard=guard(3)), None),
    "normal": (make(2, targets=("u", "v"), intervals=normal(2)), 0.9),
    "conformal": (make(2, targets=("u", "v"), guard=guard(2), intervals=conformal(2)), 0.8),
    "conformal counts": (make(size=0.001, link="log", exposure=6, intervals=conformal(1)), 0.95),
    "bagged": (bagged(3000), None),
    "postcodes": (postcodes(), None),
}


def encoded_rows(model, count=48):
    """A (columns, rows) array. The last rows are complete, but for one infinity and one gap in the exposure."""
    if len(model.columns) == 1:
        return np.array([[0, 1, 2, 7, 4998, 4999, np.nan]])
    rng = np.random.default_rng(0)
    x = np.array([rng.permutation(np.resize(values, count)) for values in VALUES])
    x[:, -12:] = np.nan_to_num(x[:, -12:], nan=1) + np.isnan(x[:, -12:]) * np.array([[0, 1.7e9, 18e3, 0, 0, 0, 0]]).T
    x[0, -1], x[6, -2] = np.inf, np.nan
    return x


def decoded(model, x):
    """The rows as a user holds them: dicts, with None for a gap."""
    return [{c.name: _decode(c, v) for c, v in zip(model.columns, row, strict=True)} for row in x.T.tolist()]


def _decode(column, value):
    if column.kind == "category" and np.isnan(value):
        return None if None not in column.levels else "new" if isinstance(column.levels[0], str) else 99
    if column.kind == "category":
        return column.levels[int(value)]
    if np.isnan(value):
        return None
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(days=value) if column.kind == "date" else value


def expected(model, x, level):
    """For each row, the list of its results, or None if the model refuses it."""
    used = model.used or [0]
    if level and isinstance(model.intervals, ConformalIntervals):
        used = used + [j for j in model.intervals.spread.used if j < len(model.columns)]
    strict = [j for j in used if model.columns[j].fill is None or j == model.exposure]
    refused = np.isinf(x[used]).any(axis=0) | np.isnan(x[strict]).any(axis=0)
    x = np.where(refused, [[column.low] for column in model.columns], x)
    results = model.predict(x)
    if level:
        results = np.array([results, *model.interval(x, level)]).transpose(1, 0, 2).reshape(-1, x.shape[1])
    if model.link == "logit":
        results = np.vstack([1 - results, results])
    rows = [[model.classes[np.argmax(row)], *row] if model.classes else row for row in results.T.tolist()]
    return [None if bad else row for bad, row in zip(refused, rows, strict=True)]
