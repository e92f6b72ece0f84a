import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import hingefit as hf
from hingefit.model.storage import read_document, write_document


@pytest.fixture
def table(rng):
    X = pd.DataFrame(
        {"x": rng.random(300), "nan": rng.choice(["inf", "1", "true"], 300), "code": rng.integers(0, 3, 300)}
    )
    X.loc[::9, "x"] = np.nan
    return X, (X.x.fillna(2) - 0.4).abs() * (1 + (X.nan == "1")) + (X.code == 1) + rng.normal(0, 0.1, 300)


@pytest.fixture
def saved(table, tmp_path):
    hf.MARSRegressor(2).fit(*table).save(path := tmp_path / "model.json")
    return path


@pytest.mark.parametrize(
    "model",
    [
        hf.MARSRegressor(2, categorical=["code"], smooth=True),
        hf.MARSRegressor(monotonic_cst={0: 1}, max_knots={"x": 1}, interaction_cst=[["x", "code"]]),
        hf.MARSRegressorCV(2, cv=KFold(3)),
        hf.BaggedMARSRegressor(3, max_degree=2),
        hf.MARSClassifier(2),
    ],
    ids=str,
)
def test_a_loaded_or_unpickled_model_is_whole(model, table, tmp_path):
    X, y = table
    y = pd.qcut(y, 3, labels=False) if isinstance(model, hf.MARSClassifier) else y
    model.fit(X, y).save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    for copy in hf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert type(copy) is type(model)
        assert str(copy.summary()) == str(model.summary())
        for method in "predict", "predict_proba", "predict_interval", "transform":
            if hasattr(model, method):
                assert np.array_equal(getattr(copy, method)(X), getattr(model, method)(X))
        assert str(copy.fit(X, y).terms_) == str(model.terms_) or hasattr(model, "cv")


def test_reformatting_a_file_does_no_harm(saved, table):
    expected = hf.load(saved).predict(table[0])
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=2), newline="\r\n")
    assert np.array_equal(hf.load(saved).predict(table[0]), expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "[1, 2]", "not a hingefit model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer hingefit"),
        (lambda text: text.replace('"sign": 1', '"sign": -1', 1), "edited"),
    ],
)
def test_a_damaged_file_is_named(saved, damage, message):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(hf.InputError, match=message):
        hf.load(saved)


@pytest.mark.parametrize(
    "edit",
    [
        lambda document: document["model"]["terms"][1][0].update(column=99),
        lambda document: document["model"]["coef"].pop(),
        lambda document: document["model"]["columns"][1].update(levels=[]),
        lambda document: document.update(estimator="load"),
        lambda document: document.pop("record"),
    ],
)
def test_an_inconsistent_file_with_a_good_checksum_is_refused(saved, edit):
    edit(document := read_document(saved))
    write_document(saved, document)
    with pytest.raises(hf.InputError, match="not a valid model file"):
        hf.load(saved)
