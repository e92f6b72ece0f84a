"""scikit-learn's own checks."""

import pytest
from sklearn.utils import estimator_checks as checks

import hingefit as hf

ESTIMATORS = [
    hf.MARSRegressor(),
    hf.MARSRegressor(2, weight_kind="frequency"),
    hf.MARSRegressor(loss="poisson"),
    hf.MARSClassifier(),
    hf.MARSRegressorCV(2, cv=2),
    hf.MARSClassifierCV(1, cv=2),
    hf.BaggedMARSRegressor(2, max_degree=1, cv=2),
]


def exceptions(estimator):
    if estimator.weight_kind == "frequency":
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "Precision weights and folds count a row once."}


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS[:1] + ESTIMATORS[3:], ids=str)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_output_transform_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_column_names_and_set_output(estimator, check):
    check(type(estimator).__name__, estimator)
