"""Every export, run by its real consumer, gives what the model gives."""

import pytest
from export import consumers
from export.cases import CASES, decoded, encoded_rows, expected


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
