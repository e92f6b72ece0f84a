"""Every export, run by its real consumer, gives what the model gives."""

import numpy as np
import pytest
from export import consumers
from export.cases import CASES, decoded, encoded_rows, expected

from hingefit.data.column import Column
from hingefit.model.model import Model
from hingefit.model.terms import Levels


def job(name):
    model, level = CASES[name]
    return model, decoded(model, encoded_rows(model)), level


def check(name, found):
    model, level = CASES[name]
    consumers.assert_same(found, expected(model, encoded_rows(model), level), model.classes)


@pytest.fixture(params=CASES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    return consumers.in_libreoffice({name: job(name) for name in CASES}, tmp_path_factory.mktemp("office"))


@pytest.mark.parametrize("consumer", [consumers.in_python, consumers.in_duckdb, consumers.in_sqlite, consumers.in_onnx])
def test_library(name, consumer):
    check(name, consumer(*job(name)))


def test_postgres(name, postgres):
    check(name, consumers.in_database(postgres, "postgres", *job(name)))


def test_gcc(name, tmp_path):
    check(name, consumers.in_c(*job(name), tmp_path))


def test_libreoffice(name, recalculated):
    check(name, recalculated[name])


@pytest.mark.parametrize("consumer", ["python", "duckdb", "sqlite", "onnx", "c", "libreoffice"])
def test_truth_values_in_any_spelling_and_empty_text(consumer, tmp_path):
    column = Column("b", "category", ("False", "True", None), fill=0, gaps=True)
    model = Model((column,), ((), (Levels(0, (1,)),), (Levels(0, (2,)),)), np.array([[1.0], [2], [4]]), named=True)
    cases = [("True", 3), ("TRUE", 3), ("true", 3), ("1", 3), ("FALSE", 1), ("0", 1), ("maybe", 1), (None, 5)]
    if consumer in ("python", "sqlite", "libreoffice"):
        cases += [("", 5), (True, 3)]
    rows = [{"b": cell} for cell, _ in cases]
    if consumer == "libreoffice":
        found = consumers.in_libreoffice({"b": (model, rows, None)}, tmp_path)["b"]
    else:
        found = getattr(consumers, f"in_{consumer}")(model, rows, None, *([tmp_path] if consumer == "c" else []))
    assert found == [[value] for _, value in cases]
