"""From the options of `fit` to an estimator."""

import dataclasses
from collections.abc import Callable
from typing import Any

import hingefit
from hingefit.cli.options import Settings
from hingefit.cli.tables.names import find
from hingefit.cli.training import Training
from hingefit.errors import InputError

# Options that their parameters spell otherwise.
TRANSLATED: dict[str, Callable[[Any], tuple[str, Any]]] = {
    "no_intercept": lambda _: ("fit_intercept", False),
    "select": lambda how: ("cv", "gcv" if how == "gcv" else None),
}


def choose_estimator(settings: Settings) -> Any:
    """The estimator, unfitted. An option that the user gave sets its parameter of the same name."""
    name = {
        "mars": "MARSRegressorCV",
        "bagged": "BaggedMARSRegressor",
        "linear": "MultipleLinearRegression",
        "simple": "SimpleLinearRegression",
        "polynomial": "PolynomialRegression" if settings.degree else "PolynomialRegressionCV",
    }[settings.model]
    estimator = getattr(hingefit, name)()
    for option, value in dataclasses.asdict(settings).items():
        if option == "model" or value in (None, ()):
            continue
        parameter, value = TRANSLATED[option](value) if option in TRANSLATED else (option, value)
        if parameter not in estimator.get_params() or (option == "select" and settings.model != "mars"):
            degree = f" {'with' if settings.degree else 'without'} --degree" * (settings.model == "polynomial")
            raise InputError(f"--{option.replace('_', '-')} does not apply to --model {settings.model}{degree}.")
        estimator.set_params(**{parameter: value})
    return estimator


def name_columns(estimator: Any, settings: Settings, training: Training) -> None:
    """Give the parameters that name columns the table's own spelling."""
    if settings.linear:
        estimator.set_params(linear=[find(name, list(training.kinds), "The fit") for name in settings.linear])
