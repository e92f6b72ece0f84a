"""A table encoded once and held in memory, so that any model can be fitted to some rows and tested on the others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hingefit.data.batches import Batches
from hingefit.data.column import Column, Floats, Ints, Level
from hingefit.data.dataset import Reading, open_dataset
from hingefit.data.folds import Fold, TimeFolds, make_folds, read_groups
from hingefit.data.frame import check_alignment, read_frame
from hingefit.data.lazy import is_dask
from hingefit.data.rows import Shard
from hingefit.data.vector import Vector
from hingefit.errors import InputError

FOLDS = 5
FEWEST_ROWS = 4  # to train on, so that a model can still tune itself on two folds
PERIOD_ROWS = 10  # by default, time is cut into no shorter periods, unless there are only two


@dataclass(frozen=True)
class Examples:
    """Rows of positive weight."""

    x: Floats  # (rows, columns), encoded as `Column` says, with NaN for a gap
    y: NDArray[Any]  # (rows, targets), or the (rows,) indexes into `classes`
    w: Floats
    columns: tuple[Column, ...]
    classes: tuple[Level, ...]
    time: NDArray[Any] | None
    groups: NDArray[Any] | None

    @property
    def categorical(self) -> list[int]:
        return [j for j, column in enumerate(self.columns) if column.kind == "category"]

    @property
    def table(self) -> NDArray[Any]:
        """`x` with the columns' names, by which an estimator's parameters may refer to them."""
        fields = {"names": [column.name for column in self.columns], "formats": [float] * len(self.columns)}
        return np.ascontiguousarray(self.x).view(np.dtype(fields))[:, 0]  # type: ignore[call-overload]

    def weighted(self, w: Floats) -> "Examples":
        """The rows to which `w` gives weight."""
        kept = w > 0
        time, groups = (None if values is None else values[kept] for values in (self.time, self.groups))
        return replace(self, x=self.x[kept], y=self.y[kept], w=w[kept], time=time, groups=groups)

    def only(self, column: int) -> "Examples":
        return replace(self, x=self.x[:, [column]], columns=(self.columns[column],))

    def split(self, fold: Fold) -> tuple["Examples", "Examples"]:
        """The rows to train on and to test on."""
        shard = Shard(self.x.T, self.y.T, self.w, self.w, 0)
        return self.weighted(fold.select(shard, False).w), self.weighted(fold.select(shard, True).w)

    def filled(self, train: "Examples") -> "Examples":
        """For models without rules of their own, MARS's rules for what `train` lacks.

        A gap takes the median, and adds a column that marks it. A new level becomes the commonest.
        """
        x, marks, columns = self.x.copy(), [], list(self.columns)
        for j, column in enumerate(self.columns):
            known = train.x[~np.isnan(train.x[:, j]), j]
            if column.kind == "category":
                x[~np.isin(x[:, j], known), j] = np.bincount(known.astype(int), train.w).argmax()
                continue
            gaps = np.isnan(x[:, j])
            x[gaps, j] = np.median(known) if len(known) else 0
            if 0 < len(known) < len(train.x):
                marks.append(gaps)
                columns.append(Column(f"missing({column.name}) #{len(columns)}", "category"))
        return replace(self, x=np.column_stack([x, *marks]), columns=tuple(columns))


def read_examples(
    X: Any, y: Any, weights: Any, reading: Reading, cv: Any, groups: Any, time: Any
) -> tuple[Examples, list[Fold]]:
    """The rows, and their folds: in time order given `time`, of whole groups given `groups`, and else at random."""
    if isinstance(X, Batches) or is_dask(X):
        raise InputError("Validation needs the rows in memory. Give it a sample of them.")
    groups, time = groups_or_time(cv, X, groups, time)
    with open_dataset(X, y, weights, reading) as dataset:
        shards = dataset.rows.reduce(lambda shard: [shard])
        x, targets, w = (np.concatenate([shard[k] for shard in shards], axis=-1).T for k in range(3))
        if dataset.classes:
            targets = targets[:, 0].astype(int) if targets.shape[1] == 1 else targets.argmax(axis=1)
        height = dataset.size if dataset.kept is None else read_frame(y, "y", allow_vector=True).height
        members = None if groups is None else read_groups(groups, height, dataset.kept).values
        times = None if time is None else read_times(time, height, dataset.kept).values
        if times is not None and len(np.unique(times)) < 2:
            raise InputError("All rows have the same time, so there are no later rows to hold out.")
        if members is not None and len(np.unique(members)) < 2:
            raise InputError("All rows are in a single group, so no group can be held out.")
        if times is not None and (cv is None or isinstance(cv, int)):
            cv = time_folds(times) if cv is None else TimeFolds(cv)
        folds = make_folds(cv, dataset, X, y, groups if time is None else time, default=FOLDS)
    examples = Examples(x, targets, w, dataset.columns, dataset.classes, times, members)
    if (fewest := min(len(examples.split(fold)[0].w) for fold in folds)) < FEWEST_ROWS:
        raise InputError(
            f"There are too few rows to hold some out: a fold trains on {fewest}, and needs {FEWEST_ROWS}."
        )
    return examples, folds


def time_folds(times: NDArray[Any]) -> TimeFolds:
    """Five folds, or fewer where there are few rows or distinct times."""
    return TimeFolds(max(1, min(FOLDS, len(np.unique(times)) - 1, len(times) // PERIOD_ROWS - 1)))


def tuning_folds(time: Any = None, groups: Any = None) -> tuple[TimeFolds | None, Any]:
    """The `cv` and `groups` by which an estimator's tuning respects times or groups, if there are several."""
    if (given := groups if time is None else time) is None:
        return None, None
    values = read_groups(given, len(given), None).values
    if len(np.unique(values)) < 2:
        return None, None
    return None if time is None else time_folds(values), given


def groups_or_time(cv: Any, X: Any, groups: Any, time: Any) -> tuple[Any, Any]:
    """At most one of the two. Under `TimeFolds` the groups are times, as in an estimator's `fit`."""
    if time is not None and groups is not None:
        raise InputError("Give groups or time, not both.")
    check_alignment(X=X, groups=groups, time=time)
    if isinstance(cv, TimeFolds) and time is None:
        return None, np.arange(len(X)) if groups is None else groups
    return groups, time


def read_times(time: Any, height: int, kept: Ints | None) -> Vector:
    """Numbers or dates, for the `kept` of so many rows."""
    times = read_groups(time, height, kept, "time")
    if times.kind == "category":
        raise InputError("time must hold numbers or dates, but holds text.")
    return times
