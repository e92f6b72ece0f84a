"""Cross-validation folds, as weights over one encoded table."""

from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit
from sklearn.utils import _safe_indexing

from hingefit.data.column import Ints
from hingefit.data.containers import as_table
from hingefit.data.dataset import Dataset
from hingefit.data.frame import check_alignment, read_frame
from hingefit.data.rows import Rows, Shard
from hingefit.data.vector import Vector
from hingefit.errors import InputError

MAX_FOLDS = 1000
WINDOW = 4096  # rows are shuffled within windows, so that a shard finds its folds without the rest of the table


class Shuffled(NamedTuple):
    """Deals `size` rows at random into `folds` folds, whose sizes differ by at most one."""

    size: int
    folds: int
    seed: int

    def __call__(self, part: slice) -> Ints:
        starts = range(part.start // WINDOW * WINDOW, part.stop, WINDOW)
        dealt = [s + np.random.default_rng([self.seed, s]).permutation(min(WINDOW, self.size - s)) for s in starts]
        return np.concatenate(dealt)[part.start - starts[0] : part.stop - starts[0]] % self.folds


class Fold(NamedTuple):
    """Tests on the rows labelled `label` and trains on the rest, unless `trained` says how often each row trains."""

    labels: Shuffled | NDArray[Any]
    label: int
    trained: NDArray[Any] | None = None

    def train(self, rows: Rows) -> Rows:
        return rows.map(self.select, False)

    def test(self, rows: Rows) -> Rows:
        return rows.map(self.select, True)

    def select(self, shard: Shard, testing: bool) -> Shard:
        """The shard with no weight on the rows outside the test set, or outside the training set."""
        times = self.times(slice(shard.start, shard.start + len(shard.w)), testing)
        return shard._replace(w=shard.w * times, counts=shard.counts * times)

    def times(self, part: slice, testing: bool) -> NDArray[Any]:
        """How often each of these rows is in the test set, or in the training set."""
        if self.trained is not None and not testing:
            return self.trained[part]
        labels = self.labels(part) if isinstance(self.labels, Shuffled) else self.labels[part]
        chosen: NDArray[np.bool_] = (labels == self.label) == testing
        return chosen


class TimeFolds(BaseCrossValidator):  # type: ignore[misc]
    """Validates on later rows than it trains on, and never splits equal times.

    Pass the times, as numbers or dates, as `groups`; without them the rows are taken to be in time order. The rows are
    cut into `n_splits` + 1 periods of about equal size, and each but the first is predicted from all before it.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012  scikit-learn reads this name

    def __init__(self, n_splits: int = 5) -> None:
        self.n_splits = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        if not isinstance(self.n_splits, Integral) or self.n_splits < 1:
            raise InputError(f"n_splits must be a whole number, at least 1, but is {self.n_splits!r}.")
        times = np.arange(len(X)) if groups is None else read_times(groups, len(X), None).values
        _, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
        if len(counts) <= self.n_splits:
            raise InputError(
                f"{self.n_splits} folds in time order need {self.n_splits + 1} distinct times, "
                f"but there are only {len(counts)}."
            )
        steps = np.arange(1, self.n_splits + 1)
        cuts = counts.cumsum().searchsorted(steps * len(moment) / (self.n_splits + 1)) + 1
        # Every period keeps at least one time, however many rows share another.
        cuts = np.minimum(np.maximum.accumulate(cuts - steps), len(counts) - self.n_splits - 1) + steps
        period = cuts.searchsorted(moment, side="right")
        for k in steps:
            yield np.flatnonzero(period < k), np.flatnonzero(period == k)


def make_folds(
    cv: Any, dataset: Dataset, X: Any, y: Any, groups: Any = None, *, default: int = 5, repeats: int = 1, seed: int = 0
) -> list[Fold]:
    """The folds that `cv` asks for: None, a number, a scikit-learn splitter, or pairs of (train, test) indexes.

    None and a number give seeded random folds, of whole groups if there are `groups`, drawn `repeats` times over.
    """
    check_alignment(X=X, y=y, groups=groups)
    if cv is None or isinstance(cv, Integral):
        return _random_folds(cv, dataset, y, groups, default, range(seed, seed + repeats))
    kept = dataset.kept  # before y is looked at, since data that is not in memory refuses here
    if isinstance(cv, PredefinedSplit):  # its indexes count the rows of zero weight too
        cv = cv.split()
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f"cv must be a number of folds, a splitter or pairs of (train, test) indexes, but is {cv!r}.")
    if not hasattr(cv, "split"):
        return _listed_folds(cv, len(y), kept)
    inputs = [part if kept is None or part is None else _safe_indexing(part, kept) for part in (as_table(X), y, groups)]
    try:
        return _listed_folds(cv.split(*inputs), dataset.size, None)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"cv cannot split these rows: {error}") from None


def _random_folds(cv: Any, dataset: Dataset, y: Any, groups: Any, default: int, seeds: range) -> list[Fold]:
    if cv is not None and not 2 <= cv <= MAX_FOLDS:
        raise InputError(f"cv must be from 2 to {MAX_FOLDS} folds, but is {cv!r}.")
    units, unit = dataset.size, "sample"
    if groups is not None:
        kept = dataset.kept  # first, since data that is not in memory refuses here
        values = read_groups(groups, len(y), kept).values
        _, first, member, sizes = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
        units, unit = len(sizes), "group"
    count = int(cv or max(2, min(default, units)))
    if units < count:
        raise InputError(f"{count} folds need at least {count} {unit}s, but the data has {units} {unit}(s).")
    folds = []
    for seed in seeds:
        labels = Shuffled(units, count, seed) if groups is None else _deal(sizes, first, count, seed)[member]
        folds += [Fold(labels, label) for label in range(count)]
    return folds


def _deal(sizes: Ints, first: Ints, count: int, seed: int) -> NDArray[np.int16]:
    """A fold for each group. Each round deals the largest groups left, one to a fold, whatever their names."""
    rng, order = np.random.default_rng(seed), np.argsort(first)
    order = rng.permutation(order)
    order = order[np.argsort(-sizes[order], kind="stable")]
    rounds = rng.permuted(np.tile(np.arange(count, dtype=np.int16), (len(sizes) // count + 1, 1)), axis=1)
    labels = np.empty(len(sizes), np.int16)
    labels[order] = rounds.ravel()[: len(sizes)]
    return labels


def _listed_folds(pairs: Iterable[Any], height: int, kept: Ints | None) -> list[Fold]:
    folds = []
    for number, pair in enumerate(islice(pairs, MAX_FOLDS + 1)):
        if number == MAX_FOLDS:
            raise InputError(f"cv gives more than {MAX_FOLDS} folds, which is the limit.")
        try:
            train, test = (_times_listed(indexes, height, kept) for indexes in pair)
        except (IndexError, TypeError, ValueError):
            raise InputError(f"Fold {number} of cv is not a pair of (train, test) indexes of {height} rows.") from None
        if not train.any():
            raise InputError(f"Fold {number} of cv has no rows to train on.")
        if test.any():
            folds.append(Fold(test > 0, 1, train))
    if not folds:
        raise InputError("cv gives no fold with rows to test on. A generator can be used for one fit only.")
    return folds


def _times_listed(indexes: Any, height: int, kept: Ints | None) -> NDArray[Any]:
    times = np.bincount(np.arange(height)[np.asarray(indexes) if len(indexes) else []], minlength=height)
    return (times if kept is None else times[kept]).astype(np.min_scalar_type(times.max()))


def read_groups(groups: Any, height: int, kept: Ints | None, what: str = "groups") -> Vector:
    """A value for each of the `kept` among so many rows."""
    frame = read_frame(groups, what, allow_vector=True)
    if (frame.height, frame.width) != (height, 1):
        raise InputError(f"{what} must hold one value for each of the {height} rows.")
    vector = frame.vector(0) if kept is None else frame.vector(0).take(kept)
    gaps = np.array([v is None for v in vector.levels])[vector.values] if vector.levels else np.isnan(vector.values)
    if gaps.any():
        row = gaps.argmax() if kept is None else kept[gaps.argmax()]
        raise InputError(f"{what} has a gap in row {row} (counting from 0). Correct it or leave the row out.")
    return vector


def read_times(time: Any, height: int, kept: Ints | None) -> Vector:
    times = read_groups(time, height, kept, "time")
    if times.kind == "category":
        raise InputError("time must hold numbers or dates, but holds text.")
    return times
