"""A table encoded once and held in memory, so that any model can be fitted to some rows and tested on the others."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hingefit.data.batches import Batches
from hingefit.data.column import Column, Floats, Level
from hingefit.data.dataset import Reading, open_dataset
from hingefit.data.folds import Fold, TimeFolds, make_folds, read_groups, read_times
from hingefit.data.frame import check_alignment
from hingefit.data.lazy import is_dask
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
        kept = np.flatnonzero(w)
        time, groups = (None if values is None else values[kept] for values in (self.time, self.groups))
        return replace(self, x=self.x.take(kept, 0), y=self.y.take(kept, 0), w=w[kept], time=time, groups=groups)

    def only(self, column: int) -> "Examples":
        return replace(self, x=self.x[:, [column]], columns=(self.columns[column],))

    def split(self, fold: Fold) -> tuple["Examples", "Examples"]:
        """The rows to train on and to test on."""
        every = slice(0, len(self.w))
        return self.weighted(self.w * fold.times(every, False)), self.weighted(self.w * fold.times(every, True))

    def filled(self, train: "Examples", *, marked: bool = True) -> "Examples":
        """For models without rules of their own, MARS's rules for what `train` lacks.

        A gap takes the median, and if `marked` adds a column that marks it. A new level becomes the commonest.
        """
        if not (self.categorical or self._gappy or train._gappy):
            return self
        x, marks, columns = self.x.copy(), [], list(self.columns)
        for j in self.categorical:
            weights = np.bincount(train.x[:, j].astype(int), train.w, len(columns[j].levels))
            x[weights[x[:, j].astype(int)] == 0, j] = weights.argmax()
        for j in sorted(self._gappy | train._gappy):
            known, gaps = train.x[~np.isnan(train.x[:, j]), j], np.isnan(x[:, j])
            x[gaps, j] = np.median(known) if len(known) else 0
            if marked and 0 < len(known) < len(train.x):
                marks.append(gaps)
                columns.append(Column(f"missing({columns[j].name}) #{len(columns)}", "category", (0.0, 1.0)))
        return replace(self, x=np.column_stack([x, *marks]), columns=tuple(columns))

    @cached_property
    def _gappy(self) -> set[int]:
        """The columns that have a gap."""
        gaps = np.isnan(self.x)
        return set(np.flatnonzero(gaps.any(axis=0)).tolist()) if gaps.any() else set()


def read_examples(
    X: Any, y: Any, weights: Any, reading: Reading, cv: Any, groups: Any, time: Any
) -> tuple[Examples, list[Fold]]:
    """The rows, and their folds: in time order given `time`, of whole groups given `groups`, and else at random."""
    check_in_memory(X, "Validation")
    with open_dataset(X, y, weights, reading) as dataset:
        groups, time = groups_or_time(cv, X, y, groups, time)
        shards = dataset.rows.reduce(lambda shard: [shard])
        x = np.concatenate([shard.x.T.copy() for shard in shards])
        targets = np.concatenate([shard.y.T for shard in shards])
        w = np.concatenate([shard.w for shard in shards])
        if dataset.classes:
            targets = targets[:, 0].astype(int) if targets.shape[1] == 1 else targets.argmax(axis=1)
        members = None if groups is None else read_groups(groups, len(y), dataset.kept).values
        times = None if time is None else read_times(time, len(y), dataset.kept).values
        if times is not None and len(np.unique(times)) < 2:
            raise InputError("All rows have the same time, so there are no later rows to hold out.")
        if members is not None and len(np.unique(members)) < 2:
            raise InputError("All rows are in a single group, so no group can be held out.")
        if times is not None and (cv is None or isinstance(cv, Integral)):
            cv = time_folds(times) if cv is None else TimeFolds(int(cv))
        folds = make_folds(cv, dataset, X, y, groups if time is None else time, default=FOLDS)
    fewest = min(np.count_nonzero(fold.times(slice(0, len(w)), False)) for fold in folds)
    if fewest < FEWEST_ROWS:
        raise InputError(
            f"There are too few rows to hold some out: a fold trains on {fewest}, and needs {FEWEST_ROWS}."
        )
    return Examples(x, targets, w, dataset.columns, dataset.classes, times, members), folds


def check_in_memory(X: Any, job: str) -> None:
    if isinstance(X, Batches) or is_dask(X):
        raise InputError(f"{job} needs the rows in memory. Give it a sample of them.")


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


def groups_or_time(cv: Any, X: Any, y: Any, groups: Any, time: Any) -> tuple[Any, Any]:
    """At most one of the two. Under `TimeFolds` the groups are times, as in an estimator's `fit`."""
    if time is not None and groups is not None:
        raise InputError("Give groups or time, not both.")
    check_alignment(X=X, y=y, groups=groups, time=time)
    if isinstance(cv, TimeFolds) and time is None:
        return None, np.arange(len(y)) if groups is None else groups
    return groups, time
