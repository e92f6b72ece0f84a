"""Models saved in format version 1 open whole, and predict what they did then. Never write those files again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hingefit

FOLDER = Path(__file__).parent / "version_1"
SAVED = {line.pop("model"): line for line in map(json.loads, (FOLDER / "predictions.jsonl").read_text().splitlines())}


@pytest.mark.parametrize("name", SAVED)
def test_a_released_model_opens(name):
    model, rows = hingefit.load(FOLDER / f"{name}.json"), pd.read_csv(FOLDER / "rows.csv", parse_dates=["built"])
    for method, expected in SAVED[name].items():
        found = getattr(model, method)(rows[model.feature_names_in_])
        if found.dtype == float:
            assert found == pytest.approx(np.array(expected), rel=1e-12)
        else:
            assert list(found) == expected
    assert model.model_.targets[0] in str(model.summary())
    assert "def predict" in model.export("python")


def test_every_kind_of_estimator_is_among_them():
    estimators = {name for name in hingefit.__all__ if hasattr(getattr(hingefit, name), "save")}
    assert {type(hingefit.load(FOLDER / f"{name}.json")).__name__ for name in SAVED} == estimators
