"""What all estimators share: checking parameters and columns, applying the model, saving and loading."""

import copy
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from numbers import Integral, Real
from os import PathLike
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

import hingefit
from hingefit.data import lazy
from hingefit.data.column import Floats, quoted
from hingefit.data.frame import Frame, read_frame
from hingefit.errors import InputError
from hingefit.files import replacing
from hingefit.model.apply import apply
from hingefit.model.model import ConformalIntervals, Model
from hingefit.model.storage import from_plain, read_document, to_plain, write_document

ROW_METHODS = {"predict", "predict_proba", "predict_interval", "decision_function", "transform"}


class Estimator(BaseEstimator):
    """A fit stores two things: `model_`, which predicts, and `record_`, which says how the fit went.

    Every other fitted attribute is a property over those two, so that a loaded estimator is whole.
    """

    model_: Model
    _record_type: ClassVar[Any]
    _allow_vector: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ROW_METHODS & vars(cls).keys():
            setattr(cls, name, _lazy_on_dask(vars(cls)[name]))

    @property
    def n_features_in_(self) -> int:
        return len(self._model.columns)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if not self._model.named:
            raise AttributeError("The training data had no column names.")
        return np.array([column.name for column in self._model.columns], dtype=object)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the fitted model as JSON, for `hingefit.load`. Parameters that are not plain data are left out."""
        write_document(path, to_document(self))

    def export(
        self,
        format: str,
        path: str | PathLike[str] | None = None,
        *,
        dialect: str | None = None,
        interval: float | None = None,
        digits: int | None = None,
    ) -> str | bytes:
        """The model as "python", "sql", "c" or "latex" text, or as "excel" or "onnx" bytes. Also writes it to `path`.

        `dialect` is SQL's, "duckdb" unless given. `interval`, such as 0.9, adds the ends of a prediction interval.
        `digits` rounds the numbers in LaTeX.
        """
        from hingefit.export import export

        if interval is not None:
            check_level(self._model, interval)
        content = export(self._model, format, dialect=dialect, interval=interval, digits=digits)
        if path is not None:
            with replacing(path) as scratch:
                scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        return content

    @property
    def _model(self) -> Model:
        self._check_fitted()
        return self.model_

    def _check_fitted(self) -> None:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _apply(self, X: Any, work: Callable[[Floats], Floats]) -> Floats:
        """`work` over the rows of X, which come first in the result."""
        return apply(self._model, self._frame(X), work, getattr(self, "n_jobs", None))

    def _predict(self, X: Any) -> Floats:
        """One prediction a row, or a column for each of several targets."""
        predicted = self._apply(X, self._model.predict)
        return predicted[:, 0] if predicted.shape[1] == 1 else predicted

    def _predict_interval(self, X: Any, level: float, *, of_mean: bool = False) -> Floats:
        """Of shape (rows, 2), or (rows, targets, 2) for several targets."""
        model = self._model
        check_level(model, level)
        ends = self._apply(X, lambda x: model.interval(x, level, of_mean=of_mean))
        return ends[:, 0] if ends.shape[1] == 1 else ends

    def _frame(self, X: Any) -> Frame:
        frame = read_frame(X, allow_vector=self._allow_vector)
        self._check_columns(frame.names, frame.width)
        return frame

    def _check_columns(self, names: list[str] | None, width: int) -> None:
        """Against training, in scikit-learn's words."""
        model, name = self._model, type(self).__name__
        if model.named and names:
            _check_names(names, [column.name for column in model.columns])
        elif model.named:
            warnings.warn(
                f"X does not have valid feature names, but {name} was fitted with feature names", stacklevel=6
            )
        elif names:
            warnings.warn(f"X has feature names, but {name} was fitted without feature names", stacklevel=6)
        if width != len(model.columns):
            raise InputError(f"X has {width} features, but {name} is expecting {len(model.columns)} features as input.")


def load(path: str | PathLike[str]) -> Any:
    """The fitted estimator that `save` wrote to `path`."""
    return from_document(read_document(path), path)


def to_document(estimator: Estimator) -> dict[str, Any]:
    """What a model file holds."""
    model = estimator._model
    parameters = {name: value for name, value in estimator.get_params(deep=False).items() if _is_plain(value)}
    for name, value in parameters.items():
        if isinstance(value, Mapping):  # JSON's keys are text, so a column's position would come back as a name
            parameters[name] = {k if isinstance(k, str) else model.columns[k].name: v for k, v in value.items()}
    kind = next(cls.__name__ for cls in type(estimator).__mro__ if cls.__name__ in hingefit.__all__)
    return {"estimator": kind, "parameters": parameters, "model": model, "record": estimator.record_}


def from_document(document: dict[str, Any], path: str | PathLike[str]) -> Any:
    """The estimator in what was read from the model file at `path`."""
    try:
        kind = getattr(hingefit, document["estimator"]) if document["estimator"] in hingefit.__all__ else None
        if not (isinstance(kind, type) and issubclass(kind, Estimator)):
            raise ValueError(f"it names the unknown estimator {quoted(document['estimator'])}")
        estimator = kind(**document["parameters"])
        estimator.model_ = from_plain(document["model"], Model)
        estimator.record_ = from_plain(document["record"], kind._record_type)
        estimator.model_.check()
    except (KeyError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{quoted(path)} is not a valid model file: {error}.") from None
    return estimator


def listed(columns: Any) -> list[Any]:
    """A parameter that gives no column, one, or several."""
    if isinstance(columns, Iterable) and not isinstance(columns, str):
        return list(columns)
    return [] if columns is None else [columns]


def draw_seed(random_state: Any) -> int:
    try:
        return int(check_random_state(random_state).randint(2**30))
    except ValueError:
        raise InputError(f"random_state must be None, a seed or a RandomState, but is {random_state!r}.") from None


def check_level(model: Model, level: float) -> None:
    """Refuses a level at which the model has no intervals."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"The interval's level must lie between 0 and 1, such as 0.9, but is {level!r}.")
    if model.intervals is None:
        raise InputError("This model has no intervals. Least-squares, cross-validated and bagged regressors have them.")
    if isinstance(model.intervals, ConformalIntervals) and level > model.intervals.highest_level + 1e-12:
        raise InputError(
            f"Too few rows were held out for a level of {level:g}. "
            f"The highest that they support is {np.floor(model.intervals.highest_level * 1e4) / 1e4:g}."
        )


def check_number(name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False) -> None:
    """Refuses a parameter outside [low, high]."""
    # The built-in types come first, as a test against an abstract class is slow.
    is_number = isinstance(value, (int, Integral) if whole else (float, int, Real)) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        span = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number, {span}, but is {value!r}.")


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if not (isinstance(value, str | int | None) or np.isscalar(value)) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}.")


def _lazy_on_dask(method: Callable[..., Any]) -> Callable[..., Any]:
    """Given a Dask collection, the method returns one that applies it to each partition."""

    @wraps(method)
    def call(self: Estimator, X: Any, *args: Any, **options: Any) -> Any:
        if not lazy.is_dask(X):
            return method(self, X, *args, **options)
        self._check_columns(*lazy.header(X))
        fitted = copy.copy(self)  # a later fit must not change what is yet to be computed
        if hasattr(fitted, "n_jobs"):
            fitted.n_jobs = 1  # Dask's threads fill the cores
        work = partial(_call, fitted, method.__name__, args, options)
        return lazy.map_rows(work, X, np.asarray(work(lazy.example_row(self._model.columns, self._model.named))))

    return call


def _call(estimator: Estimator, method: str, args: tuple[Any, ...], options: dict[str, Any], X: Any) -> Any:
    return getattr(estimator, method)(X, *args, **options)


def _check_names(given: list[str], expected: list[str]) -> None:
    if given == expected:
        return
    unseen, missing = sorted(set(given) - set(expected)), sorted(set(expected) - set(given))
    message = "The feature names should match those that were passed during fit.\n"
    for heading, names in [("unseen at fit time", unseen), ("seen at fit time, yet now missing", missing)]:
        if names:
            listed = names[:5] + ["..."] * (len(names) > 5)
            message += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in listed)
    raise InputError(
        message if unseen or missing else message + "Feature names must be in the same order as they were in fit.\n"
    )


def _is_plain(value: Any) -> bool:
    try:
        to_plain(value)
    except (AttributeError, TypeError):
        return False
    return True
