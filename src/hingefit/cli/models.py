"""From the options of `fit` to an estimator."""

import csv
import dataclasses
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import hingefit
from hingefit.cli.options import Settings
from hingefit.cli.tables.names import find, listing, quoted
from hingefit.cli.training import Training
from hingefit.errors import InputError

Find = Callable[[str], str]

ESTIMATORS = {
    "mars": "MARSRegressorCV",
    "bagged": "BaggedMARSRegressor",
    "linear": "MultipleLinearRegression",
    "simple": "SimpleLinearRegression",
}
# Options that their parameters spell otherwise.
PARAMETERS = {
    "no_intercept": "fit_intercept",
    "no_prune": "prune",
    "select": "cv",
    "force": "forced",
    "increasing": "monotonic_cst",
    "decreasing": "monotonic_cst",
    "interact": "interaction_cst",
}
UNTUNED = ("no_prune", "penalty", "tol", "min_span", "end_span")  # tuning would overrule them
IMPLIED_LOSS = {"quantile": "quantile", "exposure": "poisson"}


def choose_estimator(settings: Settings, training: Training) -> Any:
    """The estimator, unfitted. An option that the user gave sets its parameter of the same name."""
    options = dataclasses.asdict(settings) | {"exposure": training.exposure}
    given = {option: value for option, value in options.items() if option != "model" and value not in (None, ())}
    estimator, description = _estimator(settings, training, [option for option in UNTUNED if option in given])
    for option in given:
        if PARAMETERS.get(option, option) not in estimator.get_params() or (
            option == "select" and settings.model != "mars"
        ):
            raise InputError(f"{_flag(option)} does not apply to {description}.")
    for option, loss in IMPLIED_LOSS.items():
        if option in given and given.setdefault("loss", loss) != loss:
            raise InputError(f"{_flag(option)} goes with --loss {loss}, and not with {given['loss']}.")

    column = partial(find, names=list(training.kinds), owner="The fit", what="predictor")
    parameters = {PARAMETERS.get(option, option): value for option, value in given.items()}
    translated = {
        "fit_intercept": False,
        "prune": False,
        "cv": "gcv" if settings.select == "gcv" else None,
        "linear": list(map(column, settings.linear)),
        "forced": list(map(column, settings.force)),
        "max_knots": dict(_knot_cap(entry, column) for entry in settings.max_knots),
        "monotonic_cst": _directions(settings, column),
        "interaction_cst": _interactions(settings.interact, column, list(training.kinds)),
    }
    return estimator.set_params(**{name: translated.get(name, value) for name, value in parameters.items()})


def as_options(message: str) -> str:
    """A message of the library's, with options in place of its parameters. Quoted text is the user's, and stays."""
    options = {name: _flag(name) for name in ("max_terms", "max_kept", "max_degree")}
    options["monotonic_cst"] = "--increasing or --decreasing"
    return re.sub("|".join(['"[^"]*"', *options]), lambda found: options.get(found[0], found[0]), message)


def _estimator(settings: Settings, training: Training, untuned: list[str]) -> tuple[Any, str]:
    """With its description for a message."""
    model = settings.model
    if training.classify and model != "mars":
        raise InputError(f"The target {listing(training.targets)} is read as classes, which only --model mars fits.")
    description = "a classifier" if training.classify else f"--model {model}"
    if model == "mars" and untuned:
        name = "MARSClassifier" if training.classify else "MARSRegressor"
        description += f" with {_flag(untuned[0])}, which is not tuned"
    elif model == "polynomial":
        name = "PolynomialRegression" if settings.degree else "PolynomialRegressionCV"
        description += " with --degree" if settings.degree else " without --degree"
    else:
        name = "MARSClassifierCV" if training.classify else ESTIMATORS[model]
    return getattr(hingefit, name)(), description


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _knot_cap(entry: str, column: Find) -> tuple[str, int]:
    name, _, most = entry.rpartition("=")
    if not (name and most.strip().isdecimal() and len(most) < 10):
        raise InputError(f"--max-knots takes a column and a whole number, such as age=1, and not {quoted(entry)}.")
    return column(name), int(most)


def _directions(settings: Settings, column: Find) -> dict[str, int]:
    rising, falling = (list(map(column, names)) for names in (settings.increasing, settings.decreasing))
    if both := [name for name in rising if name in falling]:
        raise InputError(f"Both --increasing and --decreasing name {listing(both)}.")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)


def _interactions(entries: Sequence[str], column: Find, names: list[str]) -> list[list[str]]:
    """The library lets the columns of no group interact with each other, so each gets a group of its own."""
    groups = []
    for entry in entries:
        group = list(dict.fromkeys(map(column, next(csv.reader([" ".join(entry.split())], skipinitialspace=True)))))
        if len(group) < 2:
            raise InputError(f"--interact takes two or more columns, such as age,dose, and not {quoted(entry)}.")
        groups.append(group)
    return groups + [[name] for name in names if not any(name in group for group in groups)]
