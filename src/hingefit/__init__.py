"""Regression models that people can read: least squares and MARS."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `hingefit --help` imports no numerical library.
_HOMES = {
    "Batches": "data.batches",
    "compare": "estimators.comparison",
    "validate": "estimators.validation",
    "InputError": "errors",
    "load": "estimators.base",
    "MARSRegressor": "estimators.mars",
    "MARSRegressorCV": "estimators.tuned",
    "MARSClassifierCV": "estimators.tuned",
    "BaggedMARSRegressor": "estimators.tuned",
    "MARSClassifier": "estimators.mars",
    "MultipleLinearRegression": "estimators.least_squares",
    "PolynomialRegression": "estimators.polynomial",
    "PolynomialRegressionCV": "estimators.polynomial",
    "r2_score": "metrics",
    "rank_predictors": "estimators.least_squares",
    "SimpleLinearRegression": "estimators.least_squares",
    "TimeFolds": "data.folds",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hingefit' has no attribute {name!r}")
    return getattr(import_module(f"hingefit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
